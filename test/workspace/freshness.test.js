import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';
import { coded, setUp } from './set-up.js';

const orderAt = (version) => ({
  data: JSON.stringify({ id: 'A1042', total: version * 10 }),
  version: String(version),
});

async function compute(root) {
  const { total } = JSON.parse(root.fs.readFileSync('inputs/order.json'));
  await root.write('outputs/report.json', JSON.stringify({ total }));
}

async function orderRun(freshness) {
  const world = setUp();
  const ws = await world.create({
    owner: 'alice',
    inputs: { 'order.json': { ...orderAt(12), freshness } },
    outputs: { 'report.json': {} },
  });
  await compute(ws.root);
  const totalOf = async ({ artifacts }) =>
    JSON.parse(await world.workspaces.read(artifacts[0].ref)).total;
  return { ...world, ws, totalOf };
}

const movedOn = { currentVersions: { 'order.json': '13' } };

test('a snapshot delivers while its source moves on, labelled with its version and time', async () => {
  const before = Date.now();
  const { ws, totalOf } = await orderRun('snapshot');
  const after = Date.now();
  const delivery = await ws.deliver(movedOn);
  const { version, pinnedAt } = delivery.inputs['order.json'];
  expect([version, await totalOf(delivery)]).toEqual(['12', 120]);
  expect(Date.parse(pinnedAt)).toSatisfy((time) => before <= time && time <= after);
});

test('the latest is refused, repinned, recomputed and delivered', async () => {
  const { ws, totalOf } = await orderRun('latest');
  expect(await failureOf(() => ws.deliver())).toMatchObject(coded('stale_input'));
  expect(await failureOf(() => ws.deliver(movedOn))).toMatchObject(
    coded('stale_input', { input: 'order.json', expected: '12', actual: '13' }),
  );
  expect(await ws.repin('order.json', orderAt(13))).toMatchObject({
    version: '13',
    freshness: 'latest',
  });
  expect(JSON.parse(ws.root.fs.readFileSync('manifest.json')).inputs['order.json'].version).toBe(
    '13',
  );
  await compute(ws.root);
  const delivery = await ws.deliver(movedOn);
  expect([delivery.inputs['order.json'].version, await totalOf(delivery)]).toEqual(['13', 130]);
});

test('a resume with unchanged hashes but withdrawn permission is refused', async () => {
  const { workspaces, ws } = await orderRun('snapshot');
  await ws.checkpoint();
  await ws.close();
  const permitted = new Set(['alice']);
  const authorize = ({ owner }) => permitted.has(owner);
  await (await workspaces.resume(ws.id, { authorize })).close();
  permitted.clear();
  const refusals = [
    { authorize },
    { authorize: () => 'yes' },
    { authorize: () => Promise.reject(new Error('down')) },
    {},
    undefined,
  ];
  for (const hasDirectory of [true, false]) {
    for (const options of refusals)
      expect(await failureOf(() => workspaces.resume(ws.id, options))).toMatchObject(
        coded('unauthorized'),
      );
    expect([fs.existsSync(ws.path), (await workspaces.get(ws.id)).status]).toEqual([
      hasDirectory,
      'suspended',
    ]);
    fs.rmSync(ws.path, { recursive: true, force: true });
  }
});

test('a repin during verify keeps the old outputs from being labelled as new', async () => {
  const { ws } = await orderRun('snapshot');
  const verify = () => ws.repin('order.json', orderAt(13));
  expect(await failureOf(() => ws.deliver({ verify }))).toMatchObject(coded('stale_input'));
});

test('a path is hashed again, without what is denied or ignored', async () => {
  const from = plant(scratch(), { 'tree/a': '1', file: '1' });
  const inputs = {
    tree: { from: join(from, 'tree'), freshness: 'latest', ignore: ['*.log'] },
    file: { from: join(from, 'file'), freshness: 'latest' },
  };
  const ws = await setUp().create({ inputs, deny: ['.env'] });
  for (const [input, path] of [
    ['tree', 'tree/a'],
    ['tree', 'tree/new'],
    ['file', 'file'],
  ]) {
    plant(from, { [path]: '2' });
    expect(await failureOf(() => ws.deliver())).toMatchObject(coded('stale_input', { input }));
    await ws.repin(input);
  }
  fs.rmSync(join(from, 'file'));
  expect(await failureOf(() => ws.deliver())).toMatchObject(coded('stale_input', { actual: null }));
  expect(await failureOf(() => ws.repin('file'))).toMatchObject(coded('ENOENT'));
  expect(await failureOf(() => ws.repin('fiel'))).toMatchObject(coded('not_found'));
  plant(from, { file: '2', 'tree/.env': '', 'tree/a.log': '' });
  await ws.deliver();
  expect(snapshot(join(ws.path, 'inputs'))).toEqual({
    tree: {},
    'tree/a': '2',
    'tree/new': '2',
    file: '2',
  });
});

test('a repin never discards unapplied changes, and applied ones are not stale', async () => {
  const from = plant(scratch(), { a: '1', b: '1' });
  const ws = await setUp().create({
    inputs: { repo: { from, editable: true, freshness: 'latest' } },
  });
  await ws.root.write('work/repo/a', 'mine');
  plant(from, { b: 'theirs' });
  expect(await failureOf(() => ws.repin('repo'))).toMatchObject(coded('invalid_state'));
  await ws.apply('repo');
  expect(await failureOf(() => ws.deliver())).toMatchObject(coded('stale_input'));
  const onProgress = () => plant(ws.path, { 'work/repo/a': 'while pinning' });
  expect(await failureOf(() => ws.repin('repo', {}, { onProgress }))).toMatchObject(
    coded('invalid_state'),
  );
  await ws.apply('repo');
  await ws.repin('repo');
  expect(snapshot(join(ws.path, 'work/repo'))).toEqual({ a: 'while pinning', b: 'theirs' });
  await ws.root.write('work/repo/b', 'mine');
  await ws.apply('repo');
  expect((await ws.deliver()).inputs.repo.freshness).toBe('latest');
});
