import { randomBytes, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { GetObjectCommand } from '@aws-sdk/client-s3';
import { s3Store } from 'rootguard/s3';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { failureOf } from '../support/scratch.js';
import { killAtRandom } from '../workspace/crashes.js';
import { downloads } from '../workspace/downloads.js';
import { killInHistory } from '../workspace/history-crashes.js';
import { checkRandomHistories } from '../workspace/history-model.js';
import { severalMachines } from '../workspace/machines.js';
import { repositoryStory } from '../workspace/repository.js';
import { setUp } from '../workspace/set-up.js';
import { storeContract } from './contract.js';
import { all, storeFrom } from './describe.js';
import { cable, startS3 } from './s3-server.js';

let s3;
beforeAll(async () => {
  s3 = await startS3();
}, 120_000);
afterAll(() => s3?.stop());

const describeStore = (lease) => ({
  endpoint: s3.endpoint,
  bucket: s3.bucket,
  prefix: `tests/${randomUUID()}`,
  lease,
});

describe('the S3 store', () => storeContract(describeStore));
describe('downloads from S3', () => downloads(() => storeFrom(describeStore())));
describe('several machines on S3', () => severalMachines(describeStore));

test(
  'a repository is changed, checkpointed, resumed from S3 elsewhere and applied',
  () => repositoryStory(describeStore()),
  180_000,
);

test(
  'random histories on S3 restore exactly what was saved',
  () => checkRandomHistories(2, () => storeFrom(describeStore())),
  300_000,
);

test(
  'kills on S3 lose no checkpoint and leave nothing half restored',
  () => killInHistory(3, () => describeStore('300ms')),
  300_000,
);

test('old checkpoints on S3 are pruned with their objects', async () => {
  const store = await storeFrom(describeStore());
  const ws = await setUp({ store }).create({ maxCheckpoints: 2 });
  for (let turn = 0; turn < 12; turn++) {
    await ws.root.write('work/note', `${turn}`);
    await ws.checkpoint();
  }
  // Two packs, two layers, and at most four that pruned checkpoints have left.
  expect((await all(store.list(ws.id))).length).toBeLessThanOrEqual(8);
}, 120_000);

test(
  'a worker killed at 12 random moments on S3 loses nothing and leaves nothing',
  () => killAtRandom(12, () => describeStore('300ms')),
  300_000,
);

test('listings go past a page of 1,000', async () => {
  const store = await storeFrom(describeStore());
  const ids = Array.from({ length: 1030 }, (_, i) => `run-${i}`);
  for (let start = 0; start < ids.length; start += 20) {
    const writes = ids
      .slice(start, start + 20)
      .flatMap((id) => [
        store.writeRecord(id, '{}', null),
        store.put(`run-0/d/${id}`, [Buffer.from(id)], { size: id.length }),
      ]);
    await Promise.all(writes);
  }
  expect((await all(store.ids())).sort()).toEqual(ids.toSorted());
  const keys = await all(store.list('run-0'));
  expect(keys).toHaveLength(1030);
  await store.delete(keys);
  expect(await all(store.list('run-0'))).toEqual([]);
}, 180_000);

test('an artifact is a plain object, with its type, at its url', async () => {
  const { create } = setUp({ store: await storeFrom(describeStore()) });
  const ws = await create({ outputs: { 'a.json': {} } }, { 'outputs/a.json': '[1]' });
  const [{ url }] = (await ws.deliver()).artifacts;
  const [, Bucket, Key] = /^s3:\/\/([^/]+)\/(.+)$/.exec(url);
  const object = await s3.client.send(new GetObjectCommand({ Bucket, Key }));
  expect([object.ContentType, await object.Body.transformToString()]).toEqual([
    'application/json',
    '[1]',
  ]);
});

test.each([1, 10 * 2 ** 20])(
  'an outage %i bytes into a delivery keeps the outputs',
  async (bytes) => {
    const way = await cable(s3.endpoint);
    const store = await storeFrom({ ...describeStore(), endpoint: way.endpoint });
    const { workspaces, create } = setUp({ store });
    const video = randomBytes(30 * 2 ** 20);
    const ws = await create({ outputs: { '*': {} } }, { 'outputs/a': 'a', 'outputs/video': video });

    const error = await failureOf(() => ws.deliver({ verify: () => way.failAfter(bytes) }));
    expect(error).toMatchObject({
      code: 'store_unavailable',
      directory: ws.path,
      cause: expect.any(Error),
    });
    expect(error.message).toContain(ws.path);
    expect(fs.readFileSync(join(ws.path, 'outputs/video')).equals(video)).toBe(true);

    way.failAfter(Infinity);
    expect(await workspaces.get(ws.id)).toMatchObject({ status: 'running', delivery: undefined });
    const { artifacts } = await ws.deliver();
    await ws.close();
    expect((await workspaces.read(artifacts[1].ref)).equals(video)).toBe(true);
    expect(await all(store.list(ws.id))).toHaveLength(2);
  },
);

test('bad options and a missing bucket are named', async () => {
  const { client } = s3;
  expect(() => s3Store({ client, buckit: 'x' })).toThrow('Did you mean "bucket"');
  expect(() => s3Store({ bucket: 'x' })).toThrow('S3Client');
  expect(() => s3Store({ client, bucket: 'x', lease: 'soon' })).toThrow('"lease"');
  const { workspaces } = setUp({ store: s3Store({ client, bucket: 'no-such-bucket' }) });
  expect(await failureOf(() => workspaces.get('a'))).toMatchObject({ code: 'store_unavailable' });
});
