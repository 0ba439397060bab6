import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isLinux } from '../support/platform.js';
import { failureOf, plant, refused } from '../support/scratch.js';
import { coded, inDays, setUp, startWorker } from './set-up.js';

test.each([
  ['suspended', (ws) => ws.close(), undefined],
  ['cancelled', (ws) => ws.cancel('no longer needed'), 'no longer needed'],
  ['failed', (ws) => ws.fail(new Error('boom')), 'boom'],
])('a run that is %s aborts, refuses writes and can be resumed', async (status, stop, error) => {
  const { workspaces, create, resume } = setUp();
  const ws = await create({}, { 'work/a': 'a' });
  await ws.saveProgress({ step: 2 });
  expect(await failureOf(() => resume(ws.id))).toMatchObject(coded('workspace_busy'));
  await stop(ws);
  expect([ws.status, ws.signal.aborted]).toEqual([status, true]);
  expect(await failureOf(() => ws.root.write('work/a', ''))).toMatchObject(refused('read_only'));
  expect(await failureOf(() => ws.deliver())).toMatchObject(coded('invalid_state'));
  expect(await workspaces.inspect(ws.id)).toMatchObject({
    status,
    error,
    path: ws.path,
    progress: { step: 2 },
  });

  const again = await resume(ws.id);
  expect([again.progress, again.root.fs.readFileSync('work/a', 'utf8')]).toEqual([
    { step: 2 },
    'a',
  ]);
  expect(await failureOf(() => ws.saveProgress(0))).toMatchObject(coded('workspace_busy'));
  await ws.close();
  expect(await workspaces.get(ws.id)).toMatchObject({ status: 'running', error: undefined });
});

test('a run times out, each resume gets the time anew, and an unclosed one is reaped', async () => {
  const { workspaces, create, resume } = setUp();
  const patient = await create({ timeout: '40d' });
  for (const start of [() => create({ id: 'a', timeout: '30ms' }), () => resume('a')]) {
    const ws = await start();
    expect(ws.status).toBe('running');
    await once(ws.signal, 'abort');
    expect((await workspaces.get('a')).status).toBe('timed_out');
  }
  expect((await workspaces.reap(inDays(2)))[0].action).toBe('removed');
  expect(patient.status).toBe('running');
});

test('run closes the workspace, and records what its callback throws', async () => {
  const { workspaces } = setUp();
  const boom = new Error('boom');
  await expect(
    workspaces.run({ id: 'a', owner: 'alice' }, () => Promise.reject(boom)),
  ).rejects.toBe(boom);
  expect(await workspaces.run({ id: 'b', owner: 'alice' }, (ws) => ws.deliver())).toEqual({
    artifacts: [],
    inputs: {},
    skipped: [],
  });
  await workspaces.run({ id: 'c' }, () => {});
  const statuses = async (filter) =>
    (await workspaces.list(filter)).map(({ id, status }) => `${id} ${status}`);
  expect(await statuses()).toEqual(['a failed', 'b delivered', 'c suspended']);
  expect(await statuses({ owner: 'alice', status: 'failed' })).toEqual(['a failed']);
  for (const id of ['d', '../store'])
    expect(await failureOf(() => workspaces.get(id))).toMatchObject(coded('not_found'));
});

test('a run whose process is gone is crashed', async () => {
  const { dir, workspaces, resume } = setUp();
  const owner = startWorker('own', { dir, manifests: [{ id: 'a' }] });
  await owner.next();
  expect((await workspaces.get('a')).status).toBe('running');
  expect(await failureOf(() => workspaces.remove('a'))).toMatchObject(coded('workspace_busy'));
  await owner.kill();
  const looks = await Promise.all(Array.from({ length: 20 }, () => workspaces.get('a')));
  expect(new Set(looks.map(({ status }) => status))).toEqual(new Set(['crashed']));
  expect((await resume('a')).root.fs.readdirSync('work')).toEqual(['late.txt']);
});

test('close keeps an output that has changed since it was delivered', async () => {
  const ws = await setUp().create({ outputs: { a: {} } }, { 'outputs/a': 'one' });
  await ws.deliver({ verify: () => ws.root.write('outputs/a', 'two') });
  await ws[Symbol.asyncDispose]();
  expect(fs.readFileSync(join(ws.path, 'outputs/a'), 'utf8')).toBe('two');
});

test.each(['inputs/a', 'manifest.json'])('a resume finds that %s was changed', async (path) => {
  const { workspaces, create, resume } = setUp();
  const ws = await create({ inputs: { a: { data: '{"x":"secret"}' } }, deny: ['secret'] });
  await ws.close();
  plant(ws.path, {
    [path]: fs.readFileSync(join(ws.path, path), 'utf8').replace('secret', 'public'),
  });
  expect(await failureOf(() => resume(ws.id))).toMatchObject(coded('corrupt'));
  expect((await workspaces.get(ws.id)).status).toBe('suspended');
});

test.skipIf(!isLinux)(
  'runs that come and go, failing calls included, leak no descriptor',
  async () => {
    const { workspaces, create, resume } = setUp();
    async function life() {
      const ws = await create(
        { inputs: { a: { data: 'a', editable: true } }, outputs: { a: {} } },
        { 'outputs/a': 'a' },
      );
      await failureOf(() => ws.deliver({ verify: () => false }));
      await failureOf(() => create({ id: ws.id }));
      await ws.checkpoint();
      await ws.close();
      await failureOf(() => workspaces.resume(ws.id, { authorize: () => false }));
      await workspaces.reap(inDays(2));
      const again = await resume(ws.id);
      await workspaces.read((await again.deliver()).artifacts[0].ref);
      await again.close();
      return fs.readdirSync('/proc/self/fd').length;
    }
    const first = await life();
    for (let i = 0; i < 3; i++) expect(await life()).toBeLessThanOrEqual(first);
  },
);
