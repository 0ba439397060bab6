import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { isLinux, isWindows } from '../support/platform.js';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';
import { git, repository } from './repository.js';
import { coded, leftIn, setUp, sha256 } from './set-up.js';

const filesIn = (dir) =>
  Object.entries(snapshot(dir))
    .filter(([path, what]) => typeof what === 'string' && !/^\.git(\/|$)/.test(path))
    .map(([path]) => path)
    .sort();

test('text, bytes, streams and files are pinned as copies', async () => {
  const large = randomBytes(9 * 2 ** 20);
  const source = plant(scratch(), { 'one.bin': large, 'tree/large.bin': large, 'tree/empty': {} });
  const ws = await setUp().create({
    inputs: {
      text: { data: 'é' },
      bytes: { data: new TextEncoder().encode('é') },
      node: { data: Readable.from(['é']) },
      web: { data: new Blob(['é']).stream() },
      file: { from: join(source, 'one.bin') },
      tree: { from: join(source, 'tree') },
    },
  });
  const { inputs } = ws.manifest;
  for (const name of ['text', 'bytes', 'node', 'web'])
    expect(inputs[name]).toMatchObject({ sha256: sha256('é'), size: 2, version: sha256('é') });
  expect(inputs.file).toMatchObject({ sha256: sha256(large), size: large.length });
  expect(inputs.tree.sha256).toBe(sha256(`f ${sha256(large)} large.bin\0`));
  fs.writeFileSync(join(source, 'one.bin'), 'later');
  expect(ws.root.fs.readFileSync('inputs/file').equals(large)).toBe(true);
  expect(ws.root.fs.readdirSync('inputs/tree')).toEqual(['empty', 'large.bin']);
});

test('links stay links, and denied names and the workspaces directory stay behind', async () => {
  const source = plant(scratch(), {
    'a.txt': 'a',
    'sub/.env': 'TOKEN',
    'only/x': 'x',
    out: { link: '../nowhere' },
  });
  const { create } = setUp({ dir: join(source, 'sub/agent') });
  const ws = await create({
    inputs: { repo: { from: source, editable: true } },
    deny: ['.env', '/work/repo/only'],
  });
  for (const part of ['inputs', 'work'])
    expect(snapshot(join(ws.path, part, 'repo'))).toEqual({
      'a.txt': 'a',
      sub: {},
      out: { link: '../nowhere' },
    });
  expect(
    await failureOf(() => create({ inputs: { all: { from: join(source, 'sub/agent') } } })),
  ).toMatchObject(coded('invalid_manifest'));
});

test.skipIf(!isLinux)(
  'odd names and a read-only directory are pinned, and a FIFO is not',
  async () => {
    const source = plant(scratch(), { 'shut/a': 'a', 'new\nline': 'n' });
    fs.writeFileSync(Buffer.from(`${source}/caf\xe9`, 'latin1'), 'c');
    execFileSync('mkfifo', [join(source, 'pipe')]);
    fs.chmodSync(join(source, 'shut'), 0o555);
    const { create, resume } = setUp();
    const first = await create({ inputs: { s: { from: source, editable: true } } });
    expect(fs.statSync(join(source, 'shut')).mode & 0o777).toBe(0o555);
    fs.chmodSync(join(source, 'shut'), 0o755);
    expect(
      await failureOf(() => create({ inputs: { s: { from: join(source, 'pipe') } } })),
    ).toMatchObject({ reason: 'special_file' });
    await first.checkpoint();
    await first.close();
    fs.rmSync(first.path, { recursive: true });
    const ws = await resume(first.id);
    expect(fs.readdirSync(join(ws.path, 'work/s'), 'latin1')).toEqual([
      'caf\xe9',
      'new\nline',
      'shut',
    ]);
  },
);

test.skipIf(isWindows)(
  'an archive is extracted, and its execute bits survive to the delivery',
  async () => {
    const source = plant(scratch(), { 'run.sh': 'r', 'a.txt': 'a', s: 's', '.env': 'TOKEN' });
    for (const [name, mode] of [
      ['run.sh', 0o755],
      ['a.txt', 0o644],
      ['s', 0o4755],
    ])
      fs.chmodSync(join(source, name), mode);
    for (const [command, ...args] of [
      ['tar', '-czf', '-', '.'],
      ['zip', '-qr', '-', '.'],
    ]) {
      const archive = execFileSync(command, args, { cwd: source });
      const ws = await setUp().create({
        inputs: { upload: { data: Readable.from(archive), extract: true } },
        outputs: { '*': {} },
        deny: ['.env'],
      });
      expect(filesIn(join(ws.path, 'inputs'))).toEqual([
        'upload/a.txt',
        'upload/run.sh',
        'upload/s',
      ]);
      expect(fs.readdirSync(ws.path)).toEqual([
        '.rootguard',
        'inputs',
        'manifest.json',
        'outputs',
        'state.json',
        'work',
      ]);
      await ws.root.fs.promises.cp('inputs/upload', 'outputs', { recursive: true });
      fs.chmodSync(join(ws.path, 'outputs/s'), 0o4755);
      const { artifacts } = await ws.deliver();
      const stored = artifacts.map(({ name, executable, url }) => [
        name,
        executable,
        fs.statSync(new URL(url)).mode & 0o6100,
      ]);
      expect(stored).toEqual([
        ['a.txt', false, 0],
        ['run.sh', true, 0o100],
        ['s', true, 0o100],
      ]);
    }
  },
);

test('a create that fails leaves nothing, and frees its id', async () => {
  const { dir, workspaces } = setUp();
  const source = plant(scratch(), { 'three/a': '', 'three/b': '', 'three/c': '', 'sparse/a': '' });
  fs.truncateSync(join(source, 'sparse/a'), isWindows ? 2000 : 2 ** 40);
  function* endless() {
    for (;;) yield 'x'.repeat(100);
  }
  for (const [input, code] of [
    [() => ({ from: join(source, 'gone') }), 'ENOENT'],
    [() => ({ data: fs.createReadStream(join(source, 'gone')) }), 'ENOENT'],
    [() => ({ data: 'not an archive', extract: true }), 'corrupt'],
    [() => ({ data: 'x'.repeat(1001) }), 'limit_exceeded'],
    [() => ({ data: Readable.from(endless()) }), 'limit_exceeded'],
    [() => ({ from: join(source, 'sparse') }), 'limit_exceeded'],
    [() => ({ from: join(source, 'sparse/a') }), 'limit_exceeded'],
    [() => ({ from: join(source, 'three') }), 'limit_exceeded'],
  ]) {
    const manifest = {
      id: 'a',
      inputs: { first: { data: '' }, second: input() },
      maxBytes: 1000,
      maxEntries: 2,
    };
    expect(await failureOf(() => workspaces.create(manifest)), String(input)).toMatchObject({
      code,
    });
    expect(leftIn(dir)).toEqual([]);
  }
});

test('pinning reports progress, and an abort does not wait for a stalled stream', async () => {
  const { dir, workspaces } = setUp();
  const stream = new PassThrough();
  stream.write('abc');
  const aborter = new AbortController();
  const events = [];
  function onProgress(event) {
    events.push(event);
    if (event.input === 'slow') setTimeout(() => aborter.abort(new Error('enough')));
  }
  const inputs = {
    tree: { from: plant(scratch(), { a: '12', b: '345' }) },
    slow: { data: stream },
  };
  await expect(
    workspaces.create({ inputs }, { onProgress, signal: aborter.signal }),
  ).rejects.toThrow('enough');
  expect(events.slice(-2)).toEqual([
    { phase: 'pin', input: 'tree', bytes: 5, totalBytes: 5 },
    { phase: 'pin', input: 'slow', bytes: 3, totalBytes: undefined },
  ]);
  expect([leftIn(dir), stream.destroyed]).toEqual([[], true]);
});

test('what globs ignore is copied only to the editable copy', async () => {
  const from = plant(scratch(), { 'a/build/x': '', 'b/BUILD': '', 'dist/x': '', 'a/dist/x': '' });
  const ignore = ['build', '/dist'];
  const ws = await setUp().create({
    inputs: { edit: { from, ignore, editable: true }, read: { from, ignore } },
  });
  for (const name of ['edit', 'read'])
    expect(filesIn(join(ws.path, 'inputs', name))).toEqual(['a/dist/x', 'b/BUILD']);
  expect(filesIn(join(ws.path, 'work/edit'))).toEqual(filesIn(from));
});

test.skipIf(isWindows).each([
  ['2', 'sha1'],
  ['4', 'sha1'],
  ['2', 'sha256'],
])("ignore: 'git' pins what git sees (index version %s, %s)", async (version, format) => {
  const names = [
    'a.log',
    'keep.log',
    'build/x',
    'build/forced',
    'top',
    'local',
    'with space',
    '#hash',
    'cache/x',
    'deep/cache',
    'deep/only',
  ];
  const tree = Object.fromEntries(
    ['', 'sub/', '[id] x/'].flatMap((folder) => names.map((name) => [folder + name, name])),
  );
  const repo = repository(
    {
      ...tree,
      '.gitignore':
        '\uFEFF*.log\r\n!keep.log\r\n# note\r\n\r\nbuild/\r\n/top\r\nwith space  \r\n\\#hash',
      'sub/.gitignore': '!build/\n!a.log\ncache/\ndeep/only\n',
      '[id] x/.gitignore': '/local\ncache\n',
      'venv/.gitignore': '*\n',
      'venv/python': '',
    },
    `--object-format=${format}`,
  );
  plant(repo, { '.git/info/exclude': 'private\n', private: '', untracked: '' });
  git(repo, 'add', '--force', 'build/forced');
  git(repo, 'update-index', '--index-version', version);
  const seen = git(repo, 'ls-files', '-z', '--cached', '--others', '--exclude-standard')
    .split('\0')
    .filter(Boolean);

  const ws = await setUp().create({
    inputs: { repo: { from: repo, ignore: 'git', editable: true } },
  });
  expect(filesIn(join(ws.path, 'inputs/repo'))).toEqual(seen.sort());
  expect(filesIn(join(ws.path, 'work/repo'))).toEqual(filesIn(repo));
  plant(join(ws.path, 'work/repo'), {
    '.gitignore': '*',
    'build/forced': '!',
    'build/x': '!',
    'venv/new': '',
    new: '',
  });
  expect((await ws.changes('repo')).files.map(({ path }) => path)).toEqual([
    '.gitignore',
    'build/forced',
    'new',
  ]);
});
