// The store on MinIO, and behind a proxy that behaves as AWS, R2 and careless servers do.

import { randomBytes, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { ListMultipartUploadsCommand, ListObjectsV2Command } from '@aws-sdk/client-s3';
import { s3Store } from 'rootguard/s3';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { failureOf } from '../support/scratch.js';
import { downloads } from '../workspace/downloads.js';
import { severalMachines } from '../workspace/machines.js';
import { inDays, setUp } from '../workspace/set-up.js';
import { storeContract } from './contract.js';
import { s3Client, storeFrom } from './describe.js';
import { proxy, QUIRKS } from './s3-proxy.js';
import { startS3 } from './s3-server.js';

let s3;
beforeAll(async () => {
  s3 = await startS3('MinIO');
}, 120_000);
afterAll(() => s3?.stop());

function describeStore(lease) {
  return { endpoint: s3.endpoint, bucket: s3.bucket, prefix: `${randomUUID()}/`, lease };
}

async function behind(...quirks) {
  const { endpoint, log, close } = await proxy(s3.endpoint, ...quirks);
  onTestFinished(close);
  const description = { ...describeStore(), endpoint };
  return { description, log, store: await storeFrom(description) };
}

async function keysIn({ bucket: Bucket, prefix: Prefix }) {
  const { Contents = [] } = await s3.client.send(new ListObjectsV2Command({ Bucket, Prefix }));
  return Contents.map(({ Key }) => Key.slice(Prefix.length));
}

describe('the S3 store on MinIO', () => storeContract(describeStore));
describe('downloads from MinIO', () => downloads(() => storeFrom(describeStore())));
describe('several machines on MinIO', () => severalMachines(describeStore));
describe("the S3 store under every provider's limits at once", { concurrent: true }, () => {
  const { ignoring, noConditions, ...limits } = QUIRKS;
  let way;
  beforeAll(async () => {
    way = await proxy(s3.endpoint, ...Object.values(limits).map((make) => make()));
  });
  afterAll(() => way.close());
  storeContract(() => ({ ...describeStore(), endpoint: way.endpoint }));
});

test.each([
  ['ignores If-Match', QUIRKS.ignoring('if-match')],
  ['ignores If-None-Match', QUIRKS.ignoring('if-none-match')],
  ['does not implement', QUIRKS.noConditions()],
])('a server that %s is refused before any run starts', async (words, quirk) => {
  const { store, description } = await behind(quirk);
  const { workspaces } = setUp({ store });
  expect(await failureOf(() => workspaces.create({ id: 'a' }))).toMatchObject({
    code: 'store_unavailable',
    message: expect.stringContaining(words),
  });
  expect(await keysIn(description)).toEqual([]);
});

test('a store probes once, not to read, and again after an outage', async () => {
  let isDown = false;
  const { store, log, description } = await behind(() => (isDown ? { status: 403 } : undefined));
  const probes = () => new Set(log.map(({ key }) => key).filter((key) => key.includes('probe')));
  expect(await setUp({ store }).workspaces.list()).toEqual([]);
  expect(probes().size).toBe(0);
  isDown = true;
  await expect(store.writeRecord('a', '{}', null)).rejects.toThrow();
  isDown = false;
  await Promise.all(['a', 'b'].map((id) => store.writeRecord(id, '{}', null)));
  await store.writeRecord('c', '{}', null);
  expect(probes().size).toBe(2);
  expect(await keysIn(description)).toEqual(['a/run.json', 'b/run.json', 'c/run.json']);
});

test('at one write a second to a key, a run never has its record turned away', async () => {
  const { store, log } = await behind(QUIRKS.oneWriteASecond());
  const { workspaces, create } = setUp({ store });
  const ws = await create({ outputs: { a: {} } }, { 'outputs/a': 'A' });
  await ws.checkpoint();
  const { artifacts } = await ws.deliver();
  await ws.close();
  expect(String(await workspaces.read(artifacts[0].ref))).toBe('A');
  const refused = log.filter(({ status }) => status === 429);
  expect(refused.filter(({ key }) => !key.includes('probe'))).toEqual([]);
}, 60_000);

test.each(['WHEN_SUPPORTED', 'WHEN_REQUIRED'])(
  'parts have checksums exactly if the upload declares them: %s',
  async (requestChecksumCalculation) => {
    const { description, log } = await behind(QUIRKS.strictChecksums());
    const { endpoint, ...options } = description;
    const client = await s3Client(endpoint, { requestChecksumCalculation });
    const bytes = randomBytes(9 * 2 ** 20);
    await s3Store({ client, ...options }).put('a/d/x', [bytes], { size: bytes.length });
    const parts = log.filter(({ method, key }) => method === 'PUT' && key.endsWith('a/d/x'));
    const expected = requestChecksumCalculation === 'WHEN_SUPPORTED';
    expect(parts.map(({ headers }) => 'x-amz-checksum-crc32' in headers)).toEqual([
      expected,
      expected,
    ]);
    expect(await keysIn(description)).toEqual(['a/d/x']);
  },
);

test('a key that is too long is named, and the run delivers once the file is moved', async () => {
  const { store, description } = await behind(QUIRKS.shortKeys());
  const long = `${`${'長'.repeat(80)}/`.repeat(4)}report`;
  const { create } = setUp({ store });
  const ws = await create(
    { id: 'a', outputs: { '**': {} } },
    { 'outputs/fine': '', [`outputs/${long}`]: '' },
  );
  const error = await failureOf(() => ws.deliver());
  expect(error).toMatchObject({ code: 'limit_exceeded', message: expect.stringContaining(long) });
  expect(error.message).toMatch(/1,024 bytes.*Shorten the file's path by 17 bytes\.$/);
  expect(await keysIn(description)).toEqual(['a/run.json']);
  fs.renameSync(join(ws.path, 'outputs', long), join(ws.path, 'outputs/report'));
  expect((await ws.deliver()).artifacts).toHaveLength(2);
});

test('the reaper aborts an upload that a crash left, which MinIO lists by no prefix', async () => {
  const description = describeStore();
  const key = `a/deliveries/${'0'.repeat(20)}/video`;
  async function uploads() {
    const query = { Bucket: s3.bucket, Prefix: description.prefix + key };
    return (await s3.client.send(new ListMultipartUploadsCommand(query))).Uploads ?? [];
  }
  const { workspaces } = setUp({ store: await storeFrom(description) });
  await workspaces.run({ id: 'a', keep: '1h', retain: '1h' }, () => {});
  const crashed = await storeFrom(description);
  await new Promise((started) => {
    const never = { [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => started()) }) };
    crashed.put(key, never, { size: 20 * 2 ** 20 });
  });
  expect(await uploads()).toHaveLength(1);
  await workspaces.reap(inDays(2));
  await workspaces.reap(inDays(4));
  expect([await uploads(), await keysIn(description)]).toEqual([[], []]);
});

test.each(['../up', 'a/./b', 'x'.repeat(513)])(
  'a prefix that cannot work is refused (%#)',
  (prefix) => {
    expect(() => s3Store({ client: s3.client, bucket: 'x', prefix })).toThrow('"prefix"');
  },
);
