import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isWindows } from '../support/platform.js';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';
import { coded, inDays, setUp } from './set-up.js';
import { lose, storedOf, total } from './states.js';

test.skipIf(isWindows)(
  'links, FIFOs, hard links and denied names neither hang nor leak',
  async () => {
    const { dir, workspaces, create, resume } = setUp();
    const python = join(plant(scratch(), { python: 'INTERPRETER' }), 'python');
    const ws = await create(
      { deny: ['.env'] },
      {
        'work/.venv/bin/python': { link: python },
        'work/one': 'same',
        'work/.env': 'TOKEN',
        'work/empty': {},
        'work/nothing': '',
      },
    );
    fs.linkSync(join(ws.path, 'work/one'), join(ws.path, 'work/two'));
    fs.chmodSync(join(ws.path, 'work/one'), 0o751);
    const { '.env': _, ...expected } = snapshot(join(ws.path, 'work'));
    execFileSync('mkfifo', [join(ws.path, 'work/dev.pipe')]);
    await ws.saveProgress({ step: 1 });
    const checkpoint = await ws.checkpoint();
    expect(checkpoint.omitted).toEqual(['work/.env', 'work/dev.pipe']);
    for (const path of storedOf(dir, ws).keys())
      expect(fs.readFileSync(path, 'latin1')).not.toMatch(/TOKEN|INTERPRETER/);
    await ws.saveProgress({ step: 2 });
    await lose(ws);

    expect(await workspaces.inspect(ws.id)).toMatchObject({
      checkpoint,
      path: undefined,
      manifest: ws.manifest,
    });
    const again = await resume(checkpoint.ref);
    expect([again.progress, snapshot(join(again.path, 'work'))]).toEqual([{ step: 1 }, expected]);
    expect(fs.statSync(join(again.path, 'work/two')).mode & 0o777).toBe(0o751);
  },
);

test.skipIf(isWindows)(
  'a tree deeper than any path can spell is stored, restored and removed',
  async () => {
    const { dir, workspaces, create, resume } = setUp();
    const ws = await create({});
    const path = `work/${`${'d'.repeat(60)}/`.repeat(80)}a`;
    await ws.root.write(path, 'deep', { durable: false });
    await ws.close();
    expect(await workspaces.reap(inDays(2))).toMatchObject([{ action: 'removed' }]);
    const again = await resume(ws.id);
    expect(again.root.fs.readFileSync(path, 'utf8')).toBe('deep');
    await again.close();
    await workspaces.remove(ws.id);
    expect(fs.readdirSync(join(dir, 'runs'))).toEqual([]);
  },
);

test('only what changed is sent, and what is no longer needed goes', async () => {
  const { dir, create, resume } = setUp();
  const large = randomBytes(3 * 2 ** 20);
  const small = Object.fromEntries(
    Array.from({ length: 50 }, (_, i) => [`work/small/${i}`, randomBytes(20_000)]),
  );
  const ws = await create(
    { inputs: { large: { data: large, editable: true } }, maxCheckpoints: 1 },
    small,
  );
  await ws.checkpoint();
  const first = storedOf(dir, ws);
  expect(total(first)).toBeLessThan(large.length + 1_010_000);

  await ws.root.write('work/small/0', 'changed');
  ws.root.fs.renameSync('work/small', 'work/moved');
  await ws.checkpoint();
  expect(total([...storedOf(dir, ws)].filter(([path]) => !first.has(path)))).toBeLessThan(10_000);

  for (let i = 2; i < 50; i++) ws.root.fs.rmSync(`work/moved/${i}`);
  await ws.checkpoint();
  expect(total(storedOf(dir, ws))).toBeLessThan(large.length + 30_000);
  const work = snapshot(join(ws.path, 'work/moved'));
  await lose(ws);
  const again = await resume(ws.id);
  expect(snapshot(join(again.path, 'work/moved'))).toEqual(work);
  expect(again.root.fs.readFileSync('work/large').equals(large)).toBe(true);
});

test('a file that changes or goes while it is stored is stored as it was read', async () => {
  const { create, resume } = setUp();
  const ws = await create({}, { 'work/a': 'one', 'work/twin': 'one', 'work/b': 'b' });
  let events = 0;
  function onProgress() {
    if (++events !== 2) return;
    plant(ws.path, { 'work/a': 'two' });
    fs.rmSync(join(ws.path, 'work/b'));
  }
  await ws.checkpoint({ onProgress });
  await lose(ws);
  expect(snapshot(join((await resume(ws.id)).path, 'work'))).toEqual({ a: 'two', twin: 'one' });
});

test('a checkpoint that is too large, aborted or of a changed pin leaves the last one', async () => {
  const { dir, workspaces, create } = setUp();
  const ws = await create({ inputs: { a: { data: 'a' } }, maxBytes: 4 * 2 ** 20 });
  const checkpoint = await ws.checkpoint();
  const stored = storedOf(dir, ws);
  plant(ws.path, { 'work/large': Buffer.alloc(5 * 2 ** 20) });
  expect(await failureOf(() => ws.checkpoint())).toMatchObject(coded('limit_exceeded'));
  fs.truncateSync(join(ws.path, 'work/large'), 3 * 2 ** 20);
  const aborter = new AbortController();
  const onProgress = ({ bytes }) => bytes > 2 ** 21 && aborter.abort();
  expect(
    await failureOf(() => ws.checkpoint({ onProgress, signal: aborter.signal })),
  ).toMatchObject({ name: 'AbortError' });
  plant(ws.path, { 'inputs/a': 'b' });
  expect(await failureOf(() => ws.checkpoint())).toMatchObject(coded('corrupt'));
  expect([(await workspaces.get(ws.id)).checkpoint, storedOf(dir, ws)]).toEqual([
    checkpoint,
    stored,
  ]);
});

test('damage to any stored byte is found at resume, and mended by the reaper', async () => {
  const { dir, workspaces, create, resume } = setUp();
  const ws = await create(
    {},
    { 'work/a': 'a', 'work/b': 'b', 'work/large': Buffer.alloc(2 ** 21, 'x') },
  );
  await ws.checkpoint();
  await ws.close();
  const aside = join(dir, 'aside');
  fs.renameSync(ws.path, aside);
  for (const path of storedOf(dir, ws).keys()) {
    const bytes = fs.readFileSync(path);
    fs.writeFileSync(path, Buffer.from(bytes).fill('?', 0, 1));
    expect(await failureOf(() => resume(ws.id))).toMatchObject(coded('corrupt'));
    expect(fs.readdirSync(join(dir, 'runs'))).toEqual([]);
    fs.writeFileSync(path, bytes);
  }

  fs.renameSync(aside, ws.path);
  for (const [path, size] of storedOf(dir, ws))
    if (size === 2 || size === 2 ** 21) fs.writeFileSync(path, Buffer.alloc(size));
  expect(await workspaces.reap(inDays(2))).toMatchObject([{ action: 'removed' }]);
  expect((await resume(ws.id)).root.fs.readFileSync('work/b', 'utf8')).toBe('b');
});
