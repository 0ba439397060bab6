import fs from 'node:fs';
import { join } from 'node:path';
import { localStore } from 'rootguard/local-store';
import { expect, test } from 'vitest';
import { hasSandbox } from '../sandbox/running.js';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';
import { coded, inDays, leftIn, setUp, startWorker } from './set-up.js';

async function eventsOf(workspaces, id, type) {
  const events = [];
  for await (const event of workspaces.events(id))
    if (!type || event.type === type) events.push(event);
  return events;
}

const brief = (events) =>
  events.map(
    (event) =>
      `${event.type} ${event.status ?? event.path ?? event.input ?? event.label ?? event.files}`,
  );

test("a run's whole life is recorded in order, and outlives its directory", async () => {
  const { create, resume, workspaces, dir } = setUp();
  const repo = { from: plant(scratch(), { a: 'a' }), editable: true };
  const first = await create({ inputs: { repo }, outputs: { report: {} }, deny: ['.env'] });
  await first.root.write('work/repo/a', 'CONTENTS');
  await failureOf(() => first.root.fs.readFileSync('work/.env'));
  await first.root.read('work/repo/a');
  await first.checkpoint({ label: 'one' });
  expect(brief(await eventsOf(workspaces, first.id))).toHaveLength(5);
  await first.close();
  const ws = await resume(first.id);
  ws.root.sub('outputs').fs.writeFileSync('report', 'CONTENTS');
  await ws.deliver();
  await ws.apply('repo');
  await ws.close();

  expect(fs.readdirSync(join(dir, 'runs'))).toEqual([]);
  const events = await eventsOf(workspaces, ws.id);
  expect(brief(events)).toEqual([
    'status running',
    'pin repo',
    'write work/repo/a',
    'refusal work/.env',
    'checkpoint one',
    'status suspended',
    'status running',
    'write outputs/report',
    'deliver 1',
    'status delivered',
    'apply repo',
  ]);
  expect(events[3]).toMatchObject({ reason: 'denied', rule: '.env' });
  expect(events.map(({ at }) => at)).toEqual(
    events.map(({ at }) => new Date(at).toISOString()).sort(),
  );
  expect(JSON.stringify(events)).not.toContain('CONTENTS');
  expect(await failureOf(() => eventsOf(workspaces, 'other'))).toMatchObject(coded('not_found'));
});

test('removals, renames and, if asked for, reads are recorded, and the agent sees none of it', async () => {
  const { create, workspaces } = setUp();
  const ws = await create({ journal: 'reads' }, { 'work/a': 'a', 'work/d/b': 'b', 'work/e': {} });
  const { fs: guarded } = ws.root;
  guarded.readFileSync('work/a');
  guarded.renameSync('work/a', 'work/c');
  guarded.rmSync('work/d', { recursive: true });
  guarded.rmdirSync('work/e');
  expect(brief(await eventsOf(workspaces, ws.id)).slice(1)).toEqual([
    'read work/a',
    ...['a', 'c', 'd', 'e'].map((name) => `write work/${name}`),
  ]);
  expect(await failureOf(() => guarded.readdirSync('.rootguard/journal'))).toMatchObject(
    coded('EACCES'),
  );
});

test.skipIf(!hasSandbox)(
  'a command is recorded with its exit, and without its variables',
  async () => {
    const { create, workspaces } = setUp();
    const ws = await create({});
    await ws.exec('exit 3', { env: { TOKEN: 'SECRET' } });
    await ws.checkpoint();
    const events = await eventsOf(workspaces, ws.id, 'command');
    expect(events).toMatchObject([{ args: expect.arrayContaining(['exit 3']), exitCode: 3 }]);
    expect(JSON.stringify(events)).not.toContain('SECRET');
  },
);

test('a killed run has every event up to its last checkpoint, on another machine too', async () => {
  const top = scratch();
  const store = { dir: join(top, 'store'), lease: '200ms' };
  const worker = startWorker('own', {
    dir: join(top, 'a'),
    store,
    manifests: [{ id: 'r' }],
    checkpoint: true,
  });
  await worker.next();
  await worker.kill();
  const elsewhere = setUp({ dir: join(top, 'b'), store: localStore(store) });
  await expect
    .poll(async () => (await elsewhere.workspaces.get('r')).status, { timeout: 20_000 })
    .toBe('crashed');
  const before = [
    'status running',
    'write outputs/report.md',
    'checkpoint undefined',
    'status crashed',
  ];
  expect(brief(await eventsOf(elsewhere.workspaces, 'r'))).toEqual(before);
  await elsewhere.resume('r');
  expect(brief(await eventsOf(elsewhere.workspaces, 'r'))).toEqual([...before, 'status running']);
});

test('a flood is bounded, and pushes out neither other events nor those before it', async () => {
  const { create, workspaces, dir } = setUp();
  const ws = await create({ retain: '30d' });
  const long = 'name/'.repeat(2000);
  await ws.root.write('work/early', '');
  await failureOf(() => ws.root.fs.readFileSync('../first'));
  for (let round = 0; round < 7; round++) {
    for (let i = 0; i < 300; i++) await failureOf(() => ws.root.fs.readFileSync(`/${i}/${long}`));
    await ws.checkpoint();
  }
  await ws.root.write('work/late', '');
  await ws.close();

  const refusals = await eventsOf(workspaces, ws.id, 'refusal');
  expect(JSON.stringify(refusals).length).toBeLessThan(2.2e6);
  expect([refusals[0].path, refusals.at(-1).path.slice(0, 5)]).toEqual(['../first', '/299/']);
  expect(refusals.reduce((count, { dropped = 0 }) => count + dropped + 1, 0)).toBe(2101);
  expect(brief(await eventsOf(workspaces, ws.id, 'write'))).toEqual([
    'write work/early',
    'write work/late',
  ]);
  expect(Object.keys(snapshot(join(dir, 'store', ws.id, 'journal'))).length).toBeLessThan(6);
  for (const days of [2, 40]) await workspaces.reap(inDays(days));
  expect(leftIn(dir)).toEqual([]);
});

test('a checkpoint that fails is not recorded, and loses no event', async () => {
  const { create, workspaces } = setUp();
  const ws = await create({});
  await ws.root.write('work/a', 'a');
  const aborter = new AbortController();
  await failureOf(() =>
    ws.checkpoint({ signal: aborter.signal, onProgress: () => aborter.abort() }),
  );
  await ws.checkpoint({ label: 'good' });
  expect(brief(await eventsOf(workspaces, ws.id))).toEqual([
    'status running',
    'write work/a',
    'checkpoint good',
  ]);
});

test('list gives pages of the runs that match', async () => {
  const { create, workspaces } = setUp();
  for (let i = 10; i < 50; i++)
    await (await create({ id: `r${i}`, owner: i % 10 ? 'other' : 'me' })).close();
  const page = async (filter) => (await workspaces.list(filter)).map(({ id }) => id);
  expect(await page({ limit: 2 })).toEqual(['r10', 'r11']);
  expect(await page({ owner: 'me', after: 'r10', limit: 2 })).toEqual(['r20', 'r30']);
  expect(await page({ owner: 'me', after: 'r35', limit: 2 })).toEqual(['r40']);
  expect(await failureOf(() => page({ limit: -1 }))).toMatchObject(coded('invalid_option'));
});
