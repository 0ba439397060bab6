import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hasSymlinks, isWindows } from '../support/platform.js';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';
import { git, repository, repositoryStory } from './repository.js';
import { coded, inDays, setUp, sha256 } from './set-up.js';

const digest = expect.stringMatching(/^[\da-f]{64}$/);

async function editing(tree, manifest = {}, input = {}) {
  const from = plant(scratch(), tree);
  const world = setUp();
  const ws = await world.create({
    inputs: { repo: { from, editable: true, ...input } },
    ...manifest,
  });
  return { ...world, ws, from, copy: join(ws.path, 'work/repo') };
}

test('changes are shown, applied and then no longer changes', async () => {
  const { ws, from, copy } = await editing({ 'a.txt': 'one\r\n', 'old/b.txt': 'b\n', same: '' });
  plant(copy, { 'a.txt': 'two\r\n', 'new/c.txt': 'c\n' });
  fs.rmSync(join(copy, 'old'), { recursive: true });
  plant(from, { theirs: 'not ours to delete' });
  const files = [
    { path: 'a.txt', status: 'modified' },
    { path: 'new/c.txt', status: 'added' },
    { path: 'old/b.txt', status: 'deleted' },
  ];
  expect(await ws.changes('repo')).toEqual({
    files,
    diff: expect.stringContaining('-one\r\n+two\r\n'),
    digest,
  });
  const before = snapshot(from);
  expect(await ws.apply('repo', { dryRun: true })).toEqual({
    files,
    skipped: [],
    ignored: [],
    remaining: [],
  });
  expect(snapshot(from)).toEqual(before);

  expect((await ws.apply('repo', { only: ['*.txt'] })).files).toEqual(files.slice(0, 1));
  expect((await ws.apply('repo')).files).toEqual(files.slice(1));
  expect(snapshot(from)).toEqual({ ...snapshot(copy), theirs: 'not ours to delete' });
  expect(ws.root.fs.readFileSync('inputs/repo/a.txt', 'utf8')).toBe('one\r\n');
  plant(copy, { 'a.txt': 'three\r\n' });
  expect(await ws.changes('repo')).toEqual({
    files: files.slice(0, 1),
    diff: expect.stringContaining('-two\r\n+three\r\n'),
    digest,
  });
});

test('every conflict is found before anything is written', async () => {
  const { ws, from, copy } = await editing({
    clean: '1',
    edited: '1',
    deleted: '1',
    gone: '1',
    'dir/a': '1',
  });
  for (const path of ['deleted', 'dir']) fs.rmSync(join(copy, path), { recursive: true });
  plant(copy, { clean: '2', edited: '2', added: '2', gone: '2', dir: '2', 'blocked/a': '2' });
  plant(from, { edited: '3', deleted: '3', added: '3', 'dir/theirs': '3', blocked: '3' });
  fs.rmSync(join(from, 'gone'));
  const before = snapshot(from);
  const error = await failureOf(() => ws.apply('repo'));
  expect(error).toMatchObject(
    coded('version_conflict', { path: 'added', expected: null, actual: sha256('3') }),
  );
  expect(error.conflicts.map(({ path }) => path)).toEqual([
    'added',
    'blocked/a',
    'deleted',
    'dir',
    'edited',
    'gone',
  ]);
  expect(snapshot(from)).toEqual(before);
});

test.skipIf(!hasSymlinks)(
  'any tree becomes any other, and again after being cut short',
  async () => {
    const leaf = fc.constantFrom('1', '2', { link: 'x' }, { link: 'y' });
    const folder = (inner) => fc.dictionary(fc.constantFrom('a', 'b', 'c'), inner, { minKeys: 1 });
    const flatten = (tree, prefix = '') =>
      Object.entries(tree).flatMap(([name, what]) =>
        typeof what === 'string' || what.link
          ? [[prefix + name, what]]
          : flatten(what, `${prefix}${name}/`),
      );
    const trees = folder(fc.oneof(leaf, folder(fc.oneof(leaf, folder(leaf))))).map((tree) =>
      Object.fromEntries(flatten(tree)),
    );
    const property = fc.asyncProperty(
      trees,
      trees,
      fc.boolean(),
      async (before, after, isRerun) => {
        const { ws, from, copy } = await editing(before);
        fs.rmSync(copy, { recursive: true });
        plant(copy, after);
        await ws.apply('repo');
        // A crash before the baseline is saved leaves just this.
        if (isRerun)
          await ws.apply(
            'repo',
            fs.rmSync(join(ws.path, '.rootguard'), { recursive: true, force: true }),
          );
        expect(snapshot(from)).toEqual(snapshot(copy));
        expect((await ws.changes('repo')).files).toEqual([]);
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 15 });
  },
);

test('protected and ignored names, and links that lead out, are never written', async () => {
  const outside = plant(scratch(), { keep: 'keep' });
  const { ws, from, copy } = await editing(
    { '.git/config': 'c', 'a.lock': 'l', '.env': 'e', 'sub/a': 'a', out: { link: outside } },
    { deny: ['.env', 'ci/hooks'], readOnly: ['*.lock'] },
    { ignore: ['cache'] },
  );
  const before = snapshot(from);
  const links = {
    absolute: outside,
    up: '../x',
    'sub/twice': '../../x',
    chain: 'out/keep',
    trick: 'sub/self/../../x',
    secret: '.env',
    ci: 'sub',
  };
  plant(copy, {
    '.git/hooks/pre-commit': '!',
    'sub/.GIT/config': '!',
    'a.lock': '!',
    '.env': '!',
    'cache/x': '!',
  });
  plant(
    copy,
    Object.fromEntries(
      Object.entries({ ...links, 'sub/self': '.', 'sub/fine': '../a.lock' }).map(([path, link]) => [
        path,
        { link },
      ]),
    ),
  );
  expect((await ws.apply('repo')).skipped).toEqual(Object.keys(links).sort());
  expect(snapshot(from)).toEqual({
    ...before,
    'sub/self': { link: '.' },
    'sub/fine': { link: '../a.lock' },
  });
});

test('nothing is written through a link that has appeared in the source', async () => {
  const outside = plant(scratch(), { a: '1' });
  const { ws, from, copy } = await editing({ 'sub/a': '1' });
  plant(copy, { 'sub/a': '2', 'sub/b': '2' });
  fs.rmSync(join(from, 'sub'), { recursive: true });
  plant(from, { sub: { link: outside } });
  expect((await failureOf(() => ws.apply('repo'))).conflicts).toHaveLength(2);
  expect(snapshot(outside)).toEqual({ a: '1' });
});

test('the workspaces directory inside a source cannot be written through apply', async () => {
  const from = plant(scratch(), { a: '1' });
  const { create } = setUp({ dir: join(from, '.agent') });
  const ws = await create(
    { inputs: { repo: { from, editable: true } } },
    { 'work/repo/.agent/store/x/run.json': '{}' },
  );
  expect(await ws.apply('repo')).toEqual({
    files: [],
    skipped: ['.agent/store/x/run.json'],
    ignored: [],
    remaining: [],
  });
});

test.skipIf(isWindows)('execute bits are carried, and the rest of a mode stays', async () => {
  const { ws, from, copy } = await editing({ on: '', key: '1', shared: '1' });
  fs.chmodSync(join(from, 'on'), 0o640);
  fs.chmodSync(join(from, 'key'), 0o600);
  const twin = join(scratch(), 'twin');
  fs.linkSync(join(from, 'shared'), twin);
  plant(copy, { key: '2', shared: '2', 'new.sh': '' });
  for (const name of ['on', 'new.sh']) fs.chmodSync(join(copy, name), 0o4755);
  await ws.apply('repo');
  const modeOf = (name) => fs.statSync(join(from, name)).mode & 0o7777;
  expect([modeOf('on'), modeOf('key'), modeOf('new.sh') & 0o7100]).toEqual([0o750, 0o600, 0o100]);
  expect(fs.readFileSync(twin, 'utf8')).toBe('1');
});

test('one file can be editable, and what has no source cannot be applied', async () => {
  const folder = plant(scratch(), { 'notes.md': 'one\n', other: '' });
  const inputs = {
    notes: { from: join(folder, 'notes.md'), editable: true },
    data: { data: 'one\n', editable: true },
    fixed: { from: folder },
    whole: { from: folder, editable: true },
  };
  const ws = await setUp().create({ inputs }, { 'work/notes': 'two\n', 'work/data': 'two\n' });
  expect((await ws.apply('notes')).files).toEqual([{ path: 'notes', status: 'modified' }]);
  expect((await ws.changes('data')).diff).toContain('+two');
  ws.root.fs.rmSync('work/whole', { recursive: true });
  for (const name of ['data', 'fixed', 'whole'])
    expect(await failureOf(() => ws.apply(name))).toMatchObject(coded('invalid_state'));
  expect(snapshot(folder)).toEqual({ 'notes.md': 'two\n', other: '' });
});

test('unapplied changes of a delivered run outlive close and the reaper', async () => {
  const { workspaces, resume, ws, from, copy } = await editing({ a: '1', b: '1' });
  plant(copy, { a: '2', b: '2' });
  await ws.deliver();
  await ws.close();
  await workspaces.apply(ws.id, 'repo', { only: ['a'] });
  await workspaces.reap(inDays(2));
  expect(fs.existsSync(ws.path)).toBe(false);
  expect((await workspaces.changes(ws.id, 'repo')).files).toEqual([
    { path: 'b', status: 'modified' },
  ]);

  const again = await resume(ws.id);
  expect(again.status).toBe('delivered');
  await again.apply('repo');
  await again.close();
  expect([snapshot(from), fs.existsSync(ws.path)]).toEqual([{ a: '2', b: '2' }, false]);
  expect(await failureOf(() => resume(ws.id))).toMatchObject(coded('invalid_state'));
});

test.skipIf(isWindows)('a git worktree is a source, and git takes the diff', async () => {
  const repo = repository({ 'a b.txt': 'one\n', gone: 'x\n', swapped: 'x\n', 'go.sh': 'x\n' });
  const from = join(scratch(), 'tree');
  git(repo, 'worktree', 'add', from);
  const ws = await setUp().create(
    { inputs: { repo: { from, editable: true, ignore: 'git' } } },
    { 'work/repo/a b.txt': 'two', 'work/repo/日記': 'n\n', 'work/repo/link': { link: 'go.sh' } },
  );
  ws.root.fs.rmSync('work/repo/gone');
  ws.root.fs.rmSync('work/repo/swapped');
  ws.root.fs.symlinkSync('go.sh', 'work/repo/swapped');
  ws.root.fs.chmodSync('work/repo/go.sh', 0o755);
  git(repo, 'apply', join(plant(scratch(), { patch: (await ws.changes('repo')).diff }), 'patch'));
  await ws.apply('repo');
  const [patched, applied] = [repo, from].map(
    (tree) => git(tree, 'add', '.') + git(tree, 'write-tree'),
  );
  expect(applied).toBe(patched);
});

test.skipIf(isWindows)('a repository is changed, checkpointed, resumed elsewhere and applied', () =>
  repositoryStory({ dir: scratch() }),
);
