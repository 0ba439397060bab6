// What an open sandbox, its proxy and the command tools cost.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openWorkspaces } from 'rootguard';
import { createTools } from 'rootguard/tools';
import { compare, scratch } from '../measure.js';

const MB = 2 ** 20;

// Its own process, so that it does not share the proxy's thread. The path is /MEGABYTES/PER_SECOND.
const SERVER = `
const chunk = Buffer.alloc(2 ** 20, 1);
const server = require('http').createServer(async ({ url }, reply) => {
  const [size, rate] = url.split('/').slice(1).map(Number);
  reply.setHeader('content-length', size * chunk.length);
  const started = performance.now();
  for (let sent = 0; sent < size; sent++) {
    const early = started + (sent / rate) * 1000 - performance.now();
    if (early > 0) await require('timers/promises').setTimeout(early);
    if (!reply.write(chunk)) await require('events').once(reply, 'drain');
  }
  reply.end();
});
server.listen(0, '127.0.0.1', () => console.log(server.address().port));`;

async function succeeds(child) {
  const [code] = await once(child, 'close');
  if (code !== 0) throw new Error(`A command exited with ${code}.`);
}

async function* rowsFor(backend, host) {
  process.env.ROOTGUARD_SANDBOX = backend;
  const quiet = { stdio: ['ignore', 'ignore', 'inherit'] };
  const ws = await openWorkspaces({ dir: scratch('disk') }).create({});
  const shell = await ws.sandbox({ network: [host] });
  yield await compare({
    work: `A command in an open sandbox (${backend})`,
    target: 1,
    ours: () => succeeds(shell.spawn('true', [], quiet)),
    peers: { 'child_process.spawn': () => succeeds(spawn('true', [], quiet)) },
  });
  const tools = createTools(ws, { command: { sandbox: shell } });
  const runCommand = tools.find(({ name }) => name === 'run_command');
  yield await compare({
    work: `run_command, keeping its variables (${backend})`,
    ours: () => runCommand.execute({ command: 'true' }),
    peers: { 'spawn of bash': () => succeeds(spawn('bash', ['-c', 'true'])) },
  });

  const downloads = [
    ['64 MB at 1 Gbit/s, tunnelled', `64/${1e9 / 8 / MB}`, '--proxytunnel'],
    ['512 MB at the speed of loopback, tunnelled', '512/Infinity', '--proxytunnel'],
    ['512 MB at the speed of loopback, plain HTTP', '512/Infinity', '--no-proxytunnel'],
  ];
  for (const [what, path, how] of downloads) {
    const args = ['-fsS', `http://${host}/${path}`];
    yield await compare({
      work: `${what} (${backend})`,
      target: 0.833,
      rounds: 5,
      ours: () => succeeds(shell.spawn('curl', [how, ...args], quiet)),
      peers: { 'direct curl': () => succeeds(spawn('curl', ['--noproxy', '*', ...args], quiet)) },
    });
  }
  await ws.close();
}

export default async function* () {
  const server = spawn(process.execPath, ['-e', SERVER], { stdio: ['ignore', 'pipe', 'inherit'] });
  try {
    const host = `127.0.0.1:${Number(await once(server.stdout, 'data'))}`;
    for (const backend of ['namespaces', 'landlock']) yield* rowsFor(backend, host);
  } finally {
    server.kill();
  }
}
