import fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { localStore } from 'rootguard/local-store';
import { expect, test } from 'vitest';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';
import { allow, coded, inDays, leftIn, setUp, startWorker } from './set-up.js';

const REPORT = { outputs: { 'report.md': {} } };
const actionsOf = (reaped) => reaped.map(({ id, action }) => `${id} ${action}`);

test('a run that is alive stays, however long it has been silent', async () => {
  const { dir, workspaces } = setUp();
  await startWorker('own', { dir, manifests: [{ id: 'a', keep: 0, retain: 0 }] }).next();
  const before = snapshot(dir);
  expect(await workspaces.reap(inDays(400))).toEqual([
    { id: 'a', action: 'kept', reason: expect.stringContaining('live') },
  ]);
  expect(snapshot(dir)).toEqual(before);
});

test('a run stays if it cannot be told whether its owner is alive', async () => {
  const { dir, workspaces } = setUp();
  const owner = startWorker('own', { dir, manifests: [{ id: 'a', keep: 0, retain: 0 }] });
  await owner.next();
  await owner.kill();
  fs.rmSync(join(dir, 'locks/a'));
  fs.mkdirSync(join(dir, 'locks/a'));
  expect(actionsOf(await workspaces.reap(inDays(400)))).toEqual(['a failed']);
  expect(fs.existsSync(join(dir, 'runs/a/work/late.txt'))).toBe(true);
});

test('of thirty runs that finish, throw or are killed, nothing remains after retain', async () => {
  const { dir, workspaces } = setUp();
  const manifests = (kind) =>
    Array.from({ length: 10 }, (_, i) => ({ id: `${kind}-${i}`, ...REPORT, retain: '7d' }));
  const owner = startWorker('own', { dir, manifests: manifests('killed') });
  for (const manifest of [...manifests('done'), ...manifests('thrown')]) {
    const running = workspaces.run(manifest, async (ws) => {
      await ws.root.write('outputs/report.md', 'ok');
      if (ws.id.startsWith('thrown')) throw new Error('boom');
      await ws.deliver();
    });
    await running.catch((error) => expect(error.message).toBe('boom'));
  }
  await owner.next();
  await owner.kill();
  const neighbours = {
    'notes.txt': 'n',
    'runs/mine/a': 'a',
    'runs/file': 'f',
    'store/mine/a': 'a',
  };
  plant(dir, { ...neighbours, 'runs/.staging-run-cut/inputs/a': '', 'locks/cut': '' });

  const runs = () => fs.readdirSync(join(dir, 'runs')).length - 2;
  const before = snapshot(dir);
  const planned = await workspaces.reap({ ...inDays(2), dryRun: true });
  expect(planned.filter(({ action }) => action === 'removed')).toHaveLength(11);
  expect(snapshot(dir)).toEqual(before);
  await workspaces.reap();
  expect(runs()).toBe(20);
  await workspaces.reap(inDays(2));
  expect([runs(), (await workspaces.list()).length]).toEqual([0, 30]);
  await workspaces.reap(inDays(8));
  expect(await workspaces.list()).toHaveLength(20);
  await workspaces.reap(inDays(10));
  expect(snapshot(dir)).toEqual({ ...snapshot(plant(scratch(), neighbours)), locks: {} });
});

test('keep counts from when a crash was first seen, and undelivered work stays without retain', async () => {
  const { dir, workspaces, resume } = setUp();
  const owner = startWorker('own', { dir, manifests: [{ id: 'a' }] });
  await owner.next();
  await owner.kill();
  for (const [days, action] of [
    [10, 'kept'],
    [10.9, 'kept'],
    [11.1, 'removed'],
    [9000, 'kept'],
  ])
    expect(actionsOf(await workspaces.reap(inDays(days)))).toEqual([`a ${action}`]);
  expect((await resume('a')).root.fs.readFileSync('outputs/report.md', 'utf8')).toBe('first owner');
});

test('a skipped output outlives the delivery that left it out', async () => {
  const { workspaces, create, resume } = setUp();
  const ws = await create(REPORT, { 'outputs/report.md': 'ok', 'outputs/extra': 'extra' });
  const [{ ref }] = (await ws.deliver()).artifacts;
  await workspaces.reap(inDays(2));
  expect(actionsOf(await workspaces.reap(inDays(31)))).toEqual([`${ws.id} expired`]);
  expect(await failureOf(() => workspaces.read(ref))).toMatchObject(coded('expired'));
  expect((await resume(ws.id)).root.fs.readFileSync('outputs/extra', 'utf8')).toBe('extra');
});

test('a link is removed and never followed', async () => {
  const outside = plant(scratch(), { 'keep.txt': 'keep' });
  const { dir, workspaces, create } = setUp();
  for (const id of ['reaped', 'removed'])
    await (await create({ id, retain: 0 }, { 'work/deps': { link: outside } })).close();
  await workspaces.remove('removed');
  await workspaces.reap(inDays(2));
  expect([leftIn(dir), snapshot(outside)]).toEqual([[], { 'keep.txt': 'keep' }]);
});

test('what cannot be checked is kept and reported, and does not stop the rest', async () => {
  const { dir, workspaces, create } = setUp();
  const damage = {
    delivery: async (ws) =>
      fs.writeFileSync(fileURLToPath((await ws.deliver()).artifacts[0].url), 'no'),
    fine: () => {},
    huge: (ws) => plant(ws.path, { 'work/a': 'x'.repeat(200) }),
    newer: () => plant(dir, { 'store/newer/run.json': '{"format":3}' }),
    record: () => plant(dir, { 'store/record/run.json': '{"format":1,"sta' }),
    state: (ws) => fs.rmSync(join(ws.path, 'state.json')),
    unknown: () => fs.rmSync(join(dir, 'store/unknown'), { recursive: true }),
  };
  for (const [id, spoil] of Object.entries(damage)) {
    const ws = await create({ id, ...REPORT, maxBytes: 100 }, { 'outputs/report.md': 'ok' });
    if (id !== 'delivery') await ws.close();
    await spoil(ws);
  }
  const expected = [
    'delivery failed',
    'fine removed',
    'huge failed',
    'newer failed',
    'record failed',
    'state failed',
    'unknown kept',
  ];
  expect(actionsOf(await workspaces.reap(inDays(2)))).toEqual(expected);
  expect(fs.readdirSync(join(dir, 'runs'))).toEqual(
    Object.keys(damage).filter((id) => id !== 'fine'),
  );
  expect((await workspaces.list({ status: 'failed' })).map(({ id }) => id)).toEqual([
    'newer',
    'record',
  ]);

  expect(await failureOf(() => workspaces.remove('newer'))).toMatchObject(
    coded('unsupported_format'),
  );
  for (const id of Object.keys(damage)) if (id !== 'newer') await workspaces.remove(id);
  expect(leftIn(dir).filter((path) => !path.includes('newer'))).toEqual([]);
});

test('a directory is left alone by another store that has a run with the same id', async () => {
  const { dir, workspaces, create, resume } = setUp();
  const old = await create({ id: 'a', retain: '7d' });
  await old.close();
  await workspaces.reap(inDays(2));
  const other = setUp({ dir, store: localStore({ dir: scratch() }) });
  await (await other.create({ id: 'a' }, { 'work/draft': 'draft' })).close();
  expect(await failureOf(() => resume('a'))).toMatchObject(coded('workspace_exists'));
  for (const action of ['expired', 'kept'])
    expect(await workspaces.reap(inDays(400))).toMatchObject([{ action }]);
  expect((await other.resume('a')).root.fs.readdirSync('work')).toEqual(['draft']);
});

test('two reapers and a resumer racing never remove a live run', async () => {
  const { dir, workspaces, create } = setUp();
  await (await create({ id: 'a', keep: 0 }, { 'work/count': '0' })).close();
  const reapers = [1, 2].map(() => startWorker('reap', { dir }));
  const seen = { kept: 0, removed: 0, failed: 0 };
  for (const { child, next } of reapers) {
    await next();
    child.on('message', ([{ action }]) => seen[action]++);
  }
  for (let count = 0; count < 10 || seen.removed < 5; count++) {
    const ws = await workspaces.resume('a', allow);
    await reapers[count % 2].next();
    expect(ws.root.fs.readFileSync('work/count', 'utf8')).toBe(String(count));
    await ws.root.write('work/count', String(count + 1));
    expect(fs.readFileSync(join(ws.path, 'work/count'), 'utf8')).toBe(String(count + 1));
    await ws.close();
  }
  await Promise.all(reapers.map(({ kill }) => kill()));
  expect(seen).toMatchObject({ failed: 0, kept: expect.toSatisfy((count) => count > 0) });
});
