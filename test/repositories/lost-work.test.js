import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { localStore } from 'rootguard/local-store';
import { describe, expect, test } from 'vitest';
import { canMount, mountTmpfs } from '../support/mounts.js';
import { isWindows } from '../support/platform.js';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';
import { coded, inDays, leftIn, setUp, startWorker } from '../workspace/set-up.js';
import { addSubmodule, changed, editing, filesOf, git, move, read, repository } from './set-up.js';

const lines = (word) => Array.from({ length: 8 }, (_, i) => `${word} ${i}\n`).join('');

describe.skipIf(isWindows)('ignored paths', () => {
  test('a pinned file that is moved to an ignored name stays a change', async () => {
    const tree = {
      'scripts/release.sh': 'go\n',
      'scripts/empty': '',
      'scripts/new.sh': 'old\n',
      notes: lines('a'),
    };
    const { ws, from, copy } = await editing(repository({ '.gitignore': 'build/\n', ...tree }));
    move(copy, 'scripts', 'tools/build');
    move(copy, 'notes', 'build/notes');
    plant(copy, {
      'tools/build/new.sh': 'rewritten\n',
      'build/notes': `${lines('a')}more\n`,
      'build/out.o': 'o',
    });
    expect(await ws.apply('repo')).toMatchObject({ skipped: [], ignored: ['build'] });
    const { 'build/out.o': _, ...applied } = filesOf(copy);
    expect(filesOf(from)).toEqual(applied);
    plant(copy, { 'tools/build/release.sh': 'again\n' });
    expect(await changed(ws)).toEqual(['M tools/build/release.sh']);
  });

  test('a moved file is in a checkpoint, and other ignored files are not', async () => {
    const from = repository({ '.gitignore': 'build/\n', 'a.sh': 'go\n' });
    const { ws, copy, workspaces, resume } = await editing(from);
    move(copy, 'a.sh', 'build/a.sh');
    plant(copy, { 'build/a.o': 'o' });
    await ws.close();
    await workspaces.reap(inDays(2));
    expect(await changed(await resume(ws.id))).toEqual(['D a.sh', 'A build/a.sh']);
    expect(fs.readdirSync(join(copy, 'build'))).toEqual(['a.sh']);
  });

  test('an agent can reveal a path, but neither hide one nor send on what was there', async () => {
    const from = plant(repository({ '.gitignore': 'dist/\n*.key\n' }), {
      'a.key': 'KEY',
      'b.key': 'b',
    });
    const { ws, copy, dir } = await editing(from);
    plant(copy, { '.gitignore': 'hidden\n', 'dist/app.js': 'built', hidden: 'h', 'b.key': 'B' });
    fs.utimesSync(join(copy, 'a.key'), 1, 1);
    expect(await changed(ws)).toEqual(['M .gitignore', 'A b.key', 'A dist/app.js', 'A hidden']);
    await ws.checkpoint();
    expect(JSON.stringify(snapshot(join(dir, 'store')))).not.toContain('KEY');
    await ws.apply('repo');
    expect(filesOf(from)).toEqual(filesOf(copy));
  });

  test('changed ignored files are reported, kept for `keep`, and applied by name', async () => {
    const from = plant(repository({ '.gitignore': 'dist/\n*.log\n.env*\n', 'src/a': 'a' }), {
      'dist/old': '1',
      'dist/theirs': '1',
      'same.log': '1',
      '.env': 'SECRET',
    });
    const { ws, copy, workspaces, dir } = await editing(from);
    expect(fs.existsSync(join(copy, '.env'))).toBe(false);
    plant(copy, {
      'dist/old': '2',
      'dist/theirs': '2',
      'same.log': '1',
      'src/new.log': 'n',
      '.env': 'mine',
    });
    plant(from, { 'dist/theirs': '3' });
    expect(await ws.changes('repo', { ignored: true })).toMatchObject({
      files: [],
      ignored: ['.env', 'dist', 'src/new.log'],
    });
    await ws.deliver();
    await ws.close();
    const apply = (...only) => workspaces.apply(ws.id, 'repo', { only });
    for (const path of ['.env', 'dist'])
      expect(await failureOf(() => apply(path))).toMatchObject(coded('version_conflict'));
    expect(await failureOf(() => apply('src'))).toMatchObject(coded('invalid_option'));
    expect((await apply('dist/old', 'src/new.log')).ignored).toEqual(['.env', 'dist']);
    expect(filesOf(from)).toMatchObject({
      'dist/old': '2',
      'dist/theirs': '3',
      'src/new.log': 'n',
      '.env': 'SECRET',
    });
    expect(await workspaces.reap()).toMatchObject([{ action: 'kept' }]);
    expect(await workspaces.reap(inDays(2))).toMatchObject([{ action: 'removed' }]);
    expect(leftIn(dir).filter((path) => /^runs|checkpoints/.test(path))).toEqual([]);
  });

  test('an ignored file that keeps its size and time is still seen to have changed', async () => {
    const from = plant(scratch(), { '.gitignore': 'deps', 'deps/a/x': '1', 'deps/b/x': '2' });
    fs.utimesSync(join(from, 'deps/a/x'), 1, 1);
    // Large enough that the others are old by the time that their stat data is taken.
    fs.truncateSync(join(plant(from, { 'deps/z': '' }), 'deps/z'), 2 ** 25);
    const { ws, copy } = await editing(from);
    const ignored = async () => (await ws.changes('repo', { ignored: true })).ignored;
    const swap = () => {
      for (const [a, b] of ['ac', 'ba', 'cb']) move(copy, `deps/${a}`, `deps/${b}`);
    };
    swap();
    expect(await ignored()).toEqual(['deps']);
    swap();
    expect(await ignored()).toEqual([]);
    fs.utimesSync(join(plant(copy, { 'deps/a/x': '3' }), 'deps/a/x'), 1, 1);
    expect(await ignored()).toEqual(['deps']);
  });

  test('`secrets` copies ignored .env files, and a directory of that name is always copied', async () => {
    const from = plant(repository({ '.gitignore': '.env*\n' }), {
      '.env.local': 's',
      'a/.env/bin': 'b',
    });
    const names = async (input) =>
      Object.keys(filesOf((await editing(from, {}, input)).copy)).sort();
    expect(await names({})).toEqual(['.gitignore', 'a/.env/bin']);
    expect(await names({ secrets: true })).toEqual(['.env.local', '.gitignore', 'a/.env/bin']);
  });

  test('whatever git counts as a change is one', async () => {
    const from = repository({ '.gitignore': 'build/\n' });
    addSubmodule(from, repository({ 'build/rules.mk': '1' }), 'sub');
    fs.cpSync(repository({ 'build/rules.mk': '1' }), join(from, 'nested'), { recursive: true });
    git(plant(from, { 'build/forced': '1' }), 'add', '--force', 'build/forced');
    fs.rmSync(join(from, 'build'), { recursive: true });
    const { ws, copy } = await editing(from);
    const edits = [
      'build/forced',
      'nested/build/new',
      'nested/build/rules.mk',
      'sub/build/rules.mk',
    ];
    plant(copy, Object.fromEntries([...edits, 'build/other'].map((path) => [path, '2'])));
    expect((await ws.changes('repo')).files.map(({ path }) => path)).toEqual(edits);
  });
});

test.skipIf(isWindows)(
  'a shortage of descriptors never pins a file without its ignore rules',
  () => {
    const sources = [repository, (tree) => plant(scratch(), tree)].map((make) =>
      make({ '.gitignore': '.env\n', '.env': 'SECRET' }),
    );
    const script = `
    import fs from 'node:fs';
    import { openWorkspaces } from 'rootguard';
    const [dir, ...sources] = process.argv.slice(1);
    const workspaces = openWorkspaces({ dir });
    const create = (from) => workspaces.create({ inputs: { repo: { from, ignore: 'git' } } });
    await (await create(sources[0])).close();
    const held = [];
    try { for (;;) held.push(fs.openSync(dir)); } catch {}
    const seen = new Set();
    // Node loses three descriptors when it fails to spawn, so git is given room in larger steps.
    for (const [from, step] of [[sources[1], 1], [sources[0], 4]]) {
      let ws;
      while (!(ws = await create(from).catch((error) => void seen.add(error.cause?.code ?? error.code))))
        for (const fd of held.splice(-step)) fs.closeSync(fd);
      seen.add(fs.existsSync(ws.path + '/inputs/repo/.env') ? 'leak' : 'pinned');
    }
    console.log([...seen].sort().join());`;
    const command = [
      '-c',
      'ulimit -n 128; exec "$@"',
      '-',
      process.execPath,
      '--input-type=module',
      '-e',
      script,
    ];
    expect(execFileSync('sh', [...command, scratch(), ...sources], { encoding: 'utf8' })).toBe(
      'EMFILE,pinned\n',
    );
  },
);

test.skipIf(isWindows)(
  'what a killed apply wrote can be withdrawn, and nothing is left beside it',
  async () => {
    const tree = Object.fromEntries(
      Array.from({ length: 60 }, (_, i) => [`d${i % 3}/${i}`, 'old']),
    );
    const from = plant(scratch(), tree);
    const before = snapshot(from);
    const { ws, copy, dir, resume } = await editing(from);
    plant(copy, {
      ...Object.fromEntries(Object.keys(tree).map((path) => [path, path])),
      'z/new': 'new',
    });
    await ws.close();
    await startWorker('dieApplying', { dir, id: ws.id, once: join(from, 'd1/1') }).closed;
    expect(new Set(Object.keys(tree).map((path) => read(from, path) === 'old')).size).toBe(2);

    const again = await resume(ws.id);
    fs.rmSync(join(plant(copy, tree), 'z'), { recursive: true });
    await again.apply('repo');
    expect(snapshot(from)).toEqual(before);
  },
);

describe.skipIf(!canMount)('a full disk', () => {
  const fill = (path) => failureOf(() => fs.writeFileSync(path, Buffer.alloc(8 * 2 ** 20)));

  test.each(['moved', 'a/beneath'])(
    'leaves a file that is renamed to %s under its old name',
    async (to) => {
      const from = plant(mountTmpfs('1m'), { a: randomBytes(300_000) });
      const { ws, copy } = await editing(from);
      move(copy, 'a', 'between');
      move(copy, 'between', to);
      await fill(join(from, 'filler'));
      expect(await failureOf(() => ws.apply('repo'))).toMatchObject(coded('ENOSPC'));
      expect(fs.readdirSync(from)).toEqual(['a', 'filler']);
      fs.rmSync(join(from, 'filler'));
      await ws.apply('repo');
      expect(snapshot(from)).toEqual(snapshot(copy));
    },
  );

  test('keeps no run from being closed, resumed, reaped or removed', async () => {
    const { workspaces, create, resume, dir } = setUp({ dir: join(mountTmpfs('4m'), 'agent') });
    const done = await create(
      { id: 'done', outputs: { a: {} }, retain: '1h' },
      { 'outputs/a': 'a' },
    );
    await done.deliver();
    const other = await create({ id: 'other' });
    const filler = await create({ id: 'filler' });
    const refill = () => fill(join(filler.path, `work/${randomBytes(4).toString('hex')}`));
    for (const step of [
      () => filler.close(),
      () => other.close(),
      () => done.close(),
      async () =>
        expect(await workspaces.reap(inDays(0.5))).toMatchObject([
          { id: 'done', action: 'expired' },
          {},
          {},
        ]),
      () => workspaces.remove('other'),
    ]) {
      await refill();
      await step();
    }
    await (await resume('filler')).close();
    await refill();
    await workspaces.remove('filler');
    expect(leftIn(dir)).toEqual([]);
  });
});

describe('damaged bookkeeping', () => {
  test.each([
    ['a missing record', 'store/run/run.json', undefined],
    ['a wrong token in state.json', 'runs/run/state.json', /(?<="copy": ")./],
    ['a wrong token in the record', 'store/run/run.json', /(?<="copy":")./],
    ['a missing record of the pin', 'runs/run/.rootguard/pins/repo/record.json', undefined],
    ['a changed record of the pin', 'runs/run/.rootguard/pins/repo/record.json', /(?<=\*\.)l/],
  ])('with %s, the reaper fails and keeps all', async (_, path, pattern) => {
    const { ws, copy, dir, workspaces, resume } = await editing(
      plant(scratch(), { '.gitignore': '*.log' }),
      { id: 'run' },
    );
    await ws.checkpoint();
    plant(copy, { late: 'after the checkpoint' });
    await ws.close();
    if (pattern) plant(dir, { [path]: read(dir, path).replace(pattern, 'z') });
    else fs.rmSync(join(dir, path));
    const isKept = (each) => /checkpoints|work\/repo/.test(each);
    const before = leftIn(dir).filter(isKept);
    for (const days of [2, 400])
      expect(await workspaces.reap(inDays(days))).toMatchObject([{ action: 'failed' }]);
    await failureOf(async () => (await resume('run')).changes('repo'));
    expect(leftIn(dir).filter(isKept)).toEqual(before);
  });

  test('a checkpoint without a record or a directory stays until its run is removed', async () => {
    const { create, workspaces, dir } = setUp();
    await (await create({ id: 'run' }, { 'work/a': 'a' })).close();
    await workspaces.reap(inDays(2));
    move(dir, 'store/run/run.json', 'run.json');
    expect(await workspaces.reap(inDays(3))).toMatchObject([{ action: 'failed' }]);
    expect(leftIn(dir).join()).toContain('checkpoints/');
    await workspaces.remove('run');
    expect(leftIn(dir)).toEqual(['run.json']);
  });
});

/** A store that calls `hooks.put` or `hooks.writeRecord`, once, before that call. */
function interruptedStore(hooks) {
  const store = localStore({ dir: scratch() });
  for (const name of ['put', 'writeRecord']) {
    const call = store[name].bind(store);
    store[name] = (...args) => {
      const hook = hooks[name];
      hooks[name] = undefined;
      hook?.();
      return call(...args);
    };
  }
  return store;
}

test('a copy that a repin rescued outlives close and the reaper', async () => {
  const hooks = {};
  const world = setUp({ store: interruptedStore(hooks) });
  const { ws, copy, workspaces, resume } = await editing(
    plant(scratch(), { a: '1' }),
    {},
    {},
    world,
  );
  hooks.writeRecord = () => plant(copy, { a: 'in the last instant' });
  await ws.repin('repo');
  await ws.deliver();
  await ws.close();
  await workspaces.reap(inDays(2));
  expect(Object.values(snapshot(join((await resume(ws.id)).path, 'work')))).toContain(
    'in the last instant',
  );
});

test('a file that is saved while the reaper stores the run is not lost with the directory', async () => {
  const hooks = {};
  const { create, workspaces, resume } = setUp({ store: interruptedStore(hooks) });
  const ws = await create({}, { 'work/a': 'a' });
  await ws.close();
  hooks.put = () => plant(ws.path, { 'work/saved': 'by a person' });
  expect(await workspaces.reap(inDays(2))).toMatchObject([{ action: 'kept' }]);
  expect(await workspaces.reap(inDays(2))).toMatchObject([{ action: 'removed' }]);
  expect((await resume(ws.id)).root.fs.readFileSync('work/saved', 'utf8')).toBe('by a person');
});

test('a directory that the run left for another machine is kept when the run comes back', async () => {
  const store = localStore({ dir: scratch() });
  const [here, there] = [setUp({ store }), setUp({ store })];
  const ws = await here.create();
  await ws.checkpoint();
  await ws.root.write('work/late', 'never stored');
  await ws.close();
  const elsewhere = await there.resume(ws.id);
  await elsewhere.checkpoint();
  await elsewhere.close();
  const back = await here.resume(ws.id);
  await back.deliver();
  await back.close();
  expect(read(ws.path, '.rootguard/superseded/work/late')).toBe('never stored');
});

test('a file that is moved out of the copy keeps the directory', async () => {
  const { ws, copy } = await editing(plant(scratch(), { a: '1', b: '1' }));
  move(copy, 'a', '../a');
  await ws.apply('repo');
  await ws.deliver();
  await ws.close();
  expect(read(ws.path, 'work/a')).toBe('1');
});
