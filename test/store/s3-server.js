// Two real S3 servers, SeaweedFS and MinIO, on loopback. .ci/steps/61-s3.sh installs them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { CreateBucketCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { onTestFinished } from 'vitest';
import { s3Client } from './describe.js';

const cached = (path) => fileURLToPath(new URL(`../../.cache/${path}`, import.meta.url));
const PORTS = ['s3', 'master', 'volume', 'filer'].flatMap((part) => [
  `${part}.port`,
  `${part}.port.grpc`,
]);

async function listening(onConnection) {
  const server = net.createServer(onConnection).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return server;
}

function spawnSeaweedFs(dir, ports) {
  const credentials = [{ accessKey: 'test', secretKey: 'test-secret' }];
  const identities = [{ name: 'test', credentials, actions: ['Admin', 'Read', 'Write', 'List'] }];
  fs.writeFileSync(join(dir, 's3.json'), JSON.stringify({ identities }));
  const options = [
    ...PORTS.map((name, i) => `-${name}=${ports[i]}`),
    ...['-ip=127.0.0.1', `-dir=${dir}`, '-master.peers=none', '-master.telemetry=false'],
    ...['-master.volumeSizeLimitMB=1024', '-volume.max=30', '-s3.port.iceberg=0'],
    ...['-s3', '-s3.config=s3.json', '-s3.localSocket=s3.sock', '-filer.localSocket=filer.sock'],
  ];
  return spawn(cached('seaweedfs/bin/weed'), ['server', ...options], { cwd: dir, stdio: 'ignore' });
}

function spawnMinio(dir, [port]) {
  const env = {
    HOME: dir,
    MINIO_ROOT_USER: 'test',
    MINIO_ROOT_PASSWORD: 'test-secret',
    MINIO_BROWSER: 'off',
    MINIO_UPDATE: 'off',
  };
  const options = ['--quiet', `--address=127.0.0.1:${port}`, join(dir, 'data')];
  return spawn(cached('minio/bin/minio'), ['server', ...options], { env, stdio: 'ignore' });
}

export const SERVERS = { SeaweedFS: spawnSeaweedFs, MinIO: spawnMinio };

export async function startS3(name = 'SeaweedFS') {
  const dir = fs.mkdtempSync(join(tmpdir(), 'rootguard-s3-'));
  const holders = await Promise.all(PORTS.map(() => listening()));
  const ports = holders.map((server) => server.address().port);
  await Promise.all(holders.map((server) => once(server.close(), 'close')));
  const server = SERVERS[name](dir, ports);
  await once(server, 'spawn');
  const stop = async () => {
    if (server.kill('SIGKILL')) await once(server, 'exit');
    fs.rmSync(dir, { recursive: true, force: true });
  };

  const endpoint = `http://127.0.0.1:${ports[0]}`;
  const client = await s3Client(endpoint);
  const Bucket = 'runs';
  for (let tries = 1; ; tries++) {
    try {
      await client.send(new CreateBucketCommand({ Bucket })).catch(() => {});
      await client.send(new PutObjectCommand({ Bucket, Key: 'ready', Body: Buffer.alloc(9000) }));
      return { endpoint, bucket: Bucket, client, stop };
    } catch (error) {
      if (tries < 200) await sleep(250);
      else throw await stop().then(() => error);
    }
  }
}

/** A way to the server that can go down: at once, or after so many more bytes have been sent. */
export async function cable(endpoint) {
  const sockets = new Set();
  let left = Infinity;
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  const server = await listening((near) => {
    if (left <= 0) return near.destroy();
    const far = net.connect(new URL(endpoint).port, '127.0.0.1');
    for (const socket of [near, far]) sockets.add(socket.on('error', () => {}));
    near.on('data', (chunk) => {
      left -= chunk.length;
      if (left <= 0) cut();
    });
    near.pipe(far).pipe(near);
  });
  onTestFinished(() => cut(server.close()));
  return {
    endpoint: `http://127.0.0.1:${server.address().port}`,
    failAfter(bytes) {
      left = bytes;
    },
  };
}
