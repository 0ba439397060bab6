import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { SENSITIVE } from '../../src/workspace/changes/sensitive.ts';
import { hasGit, isWindows } from '../support/platform.js';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';
import { coded, setUp } from '../workspace/set-up.js';
import {
  brief,
  changed,
  editing,
  filesIn,
  filesOf,
  git,
  holds,
  move,
  read,
  repository,
} from './set-up.js';

const WRITES = { allowGitWrites: true };
const bare = (top) => ({
  [`${top}/HEAD`]: 'ref: refs/heads/main\n',
  [`${top}/objects/.keep`]: '',
  [`${top}/refs/.keep`]: '',
  [`${top}/config`]: '[core]\nfsmonitor = false\n',
});

describe.skipIf(isWindows)('no repository comes back as files', () => {
  test('in any form or spelling, whatever the options', async () => {
    const { ws, from, copy } = await editing(repository({ 'docs/a.md': '1' }), WRITES);
    const planted = {
      ...bare('docs'),
      'linked/HEAD': 'ref: refs/heads/main\n',
      'linked/commondir': '../docs',
      'git~1/config': '!',
      '.git /config': '!',
      '.GiT./config': '!',
      '.g\u200cit/config': '!',
      'a\\.git\\config': '!',
      '.git::$INDEX_ALLOCATION/config': '!',
      hooks: { link: '.git/hooks' },
      settings: { link: 'docs/config' },
    };
    plant(copy, {
      ...planted,
      'docs/a.md': '2',
      '.git/hooks/pre-commit': '!',
      'sub/.git': 'gitdir: ../docs',
    });
    const before = snapshot(from);
    const { commit, skipped } = await ws.commit('repo', { branch: 'b', sensitive: true });
    expect([filesIn(from, commit), skipped]).toEqual([
      { 'docs/a.md': '2' },
      Object.keys(planted).sort(),
    ]);
    expect(await ws.apply('repo', { sensitive: true })).toMatchObject({
      skipped,
      ignored: ['sub/.git'],
    });
    expect(await failureOf(() => ws.apply('repo', { only: ['sub/.git'] }))).toMatchObject(
      coded('invalid_option'),
    );
    expect(snapshot(from)).toMatchObject({ ...before, 'docs/a.md': '2' });
    expect([filesOf(from), fs.existsSync(join(from, '.git/hooks/pre-commit'))]).toEqual([
      { 'docs/a.md': '2' },
      false,
    ]);
  });

  test('nor piece by piece', async () => {
    const { ws, from, copy } = await editing(repository({ a: '' }));
    for (const [path, text] of Object.entries(bare('docs')).reverse()) {
      plant(copy, { [path]: text });
      await ws.apply('repo');
    }
    expect(fs.readdirSync(join(from, 'docs'))).toEqual(['config', 'objects', 'refs']);
  });

  test("and the source's own is neither pinned nor written, wherever it lies", async () => {
    const from = repository({ a: '1', ...bare('fixture') });
    move(from, '.git', '.bare');
    plant(from, { '.git': 'gitdir: ./.bare\n' });
    const { ws, copy } = await editing(from, WRITES);
    expect([fs.existsSync(join(copy, '.bare')), git(copy, 'status', '--short')]).toEqual([
      false,
      '',
    ]);
    plant(copy, { '.bare/config': '!', 'fixture/config': '!', into: { link: '.bare' } });
    expect(await ws.apply('repo')).toMatchObject({
      files: [],
      skipped: ['.bare/config', 'fixture/config', 'into'],
    });
  });
});

describe.skipIf(isWindows)('files that run by themselves', () => {
  test('are marked, with their link targets, and written only when asked for', async () => {
    const from = repository({
      '.envrc': { link: 'env/dev.sh' },
      'env/dev.sh': '',
      'bin/check': '',
      'bin/other': '',
      'team.cfg': '',
    });
    git(from, 'config', 'include.path', '../team.cfg');
    git(from, 'config', 'includeIf.onbranch:none.path', '../later.cfg');
    git(from, 'config', 'core.hooksPath', 'githooks');
    plant(from, { 'githooks/pre-push': { link: '../bin/check' } });
    const { ws, copy } = await editing(from);
    const sensitive = [
      '.Claude/settings.json',
      '.gitmodules',
      'a/.mcp.json',
      'bin/check',
      'editor/tasks.json',
      'env/dev.sh',
      'githooks/pre-commit',
      'later.cfg',
      'team.cfg',
    ];
    plant(copy, Object.fromEntries([...sensitive, 'bin/other'].map((path) => [path, '# 2\n'])));
    plant(copy, { '.vscode': { link: 'editor' } });
    const all = [...sensitive, '.vscode'].sort();
    const { files } = await ws.changes('repo');
    expect(files.filter((each) => each.sensitive).map(({ path }) => path)).toEqual(all);
    expect((await ws.commit('repo', { branch: 'b' })).skipped).toEqual(all);
    expect(await ws.apply('repo')).toMatchObject({ files: [{ path: 'bin/other' }], skipped: all });
    await ws.apply('repo', { sensitive: true });
    expect(filesOf(from)).toEqual(filesOf(copy));
  });

  test('include what a hook in .git links to, and hooks that were set up after pinning', async () => {
    const top = repository({ 'app/check.sh': '1' });
    plant(top, { '.git/hooks/pre-commit': { link: '../../app/check.sh' } });
    const { ws, copy } = await editing(join(top, 'app'), {}, { ignore: undefined });
    plant(copy, { 'check.sh': '2', 'late/pre-commit': '2' });
    expect(await changed(ws)).toEqual(['M check.sh !', 'A late/pre-commit']);
    git(top, 'config', 'core.hooksPath', 'app/late');
    expect((await ws.apply('repo')).skipped).toEqual(['check.sh', 'late/pre-commit']);
  });

  test('are all listed in the docs', () => {
    const page = fs.readFileSync(new URL('../../docs/repositories.md', import.meta.url), 'utf8');
    expect(SENSITIVE.filter((glob) => !page.includes(`\`${glob}\``))).toEqual([]);
  });
});

describe.skipIf(isWindows)('secrets', () => {
  const deny = ['.env'];

  test('a denied file that is tracked is in no object, and its absence is no change', async () => {
    const from = repository({ '.env': 'SECRET', a: '1' });
    git(from, 'remote', 'add', 'origin', 'https://user:TOKEN@example.com/a.git');
    git(from, 'fetch', '.', 'HEAD');
    const { ws, copy, dir } = await editing(from, { deny, ...WRITES });
    await ws.checkpoint();
    expect([
      holds(dir, 'SECRET', copy),
      holds(dir, 'TOKEN'),
      git(copy, 'status', '--short'),
    ]).toEqual([false, false, '']);
    git(plant(copy, { a: '2' }), 'commit', '-am', 'edit');
    await ws.apply('repo');
    expect(git(from, 'status', '--short')).toBe(' M a\n');
    expect(filesIn(from, (await ws.commit('repo', { branch: 'b' })).commit)).toEqual({
      '.env': 'SECRET',
      a: '2',
    });
  });

  test.each([
    [
      'an old commit',
      1,
      ['add', '.env'],
      ['commit', '-m', 'oops'],
      ['rm', '.env'],
      ['commit', '-m', 'gone'],
    ],
    [
      'another branch',
      1,
      ['switch', '-c', 'x'],
      ['add', '.env'],
      ['commit', '-m', 'oops'],
      ['switch', '-'],
    ],
    ['the index', 1, ['add', '.env']],
    ['a stash', 2, ['stash', '-u']],
    ['a blob that nothing needs', 2, ['add', '.env'], ['reset']],
  ])('nor is one that only %s holds', async (_, commits, ...steps) => {
    const from = repository({ a: '1' });
    git(plant(from, { a: '2', '.env': 'SECRET' }), 'commit', '-am', 'second');
    for (const step of steps) git(from, ...step);
    const { copy } = await editing(from, { deny });
    expect([holds(copy, 'SECRET', copy), git(copy, 'rev-list', '--count', 'HEAD')]).toEqual([
      false,
      `${commits}\n`,
    ]);
  });

  test('gitHistory keeps or drops the history all the same', async () => {
    const from = repository({ '.env': 'SECRET', a: '1' });
    git(plant(from, { a: '2' }), 'commit', '-am', 'second');
    for (const [gitHistory, manifest, count] of [
      [true, { deny }, '2\n'],
      [false, {}, '1\n'],
    ]) {
      const { copy } = await editing(from, manifest, { gitHistory });
      expect([git(copy, 'rev-list', '--count', 'HEAD'), git(copy, 'status', '--short')]).toEqual([
        count,
        '',
      ]);
    }
  });

  test('a file of the host that a repository names as its excludes is obeyed and never shown', async () => {
    const from = plant(repository({ a: '' }), { 'old.tmp': '' });
    git(
      from,
      'config',
      'core.excludesFile',
      join(plant(scratch(), { file: 'SECRET\n*.tmp\n' }), 'file'),
    );
    const { ws, copy, dir } = await editing(from);
    expect([holds(dir, 'SECRET'), git(copy, 'status', '--short')]).toEqual([false, '']);
    plant(copy, { 'new.tmp': '' });
    expect(await ws.changes('repo', { ignored: true })).toMatchObject({
      files: [],
      ignored: ['new.tmp'],
    });
  });

  test('a directory in a repository is under all the rules above it', async () => {
    const top = repository({
      '.gitignore': '.env\ndist/\n/packages/*/tmp\n/lib\n',
      'packages/a/index.js': '1',
      'packages/b/x': 'OTHER',
    });
    const from = plant(join(top, 'packages/a'), { '.env': 'SECRET' });
    const { ws, copy, dir } = await editing(from);
    plant(copy, { 'dist/a': '', 'tmp/a': '', 'lib/a': '' });
    await ws.checkpoint();
    expect([await changed(ws), git(copy, 'status', '--short')]).toEqual([['A lib/a'], '?? lib/\n']);
    expect([holds(dir, 'SECRET', copy), holds(dir, 'OTHER', copy)]).toEqual([false, false]);
    const { commit } = await ws.commit('repo', { branch: 'b' });
    expect(git(top, 'diff', '--name-only', 'HEAD', commit)).toBe('packages/a/lib/a\n');
  });

  test('unless that repository ignores it whole', async () => {
    const top = plant(repository({ '.gitignore': 'scratch/*\n' }), {
      'scratch/.gitignore': 'b',
      'scratch/a': '',
      'scratch/b': '',
    });
    const { ws } = await editing(join(top, 'scratch'));
    expect(ws.root.fs.readdirSync('inputs/repo')).toEqual(['.gitignore', 'a']);
  });
});

test.each([
  ['deny', '/secrets', '/work/repo/secrets'],
  ['readOnly', '/*.lock', '/work/repo/*.lock'],
  ['deny', '/repo/secrets', '/work/repo/secrets'],
])('the %s rule %s would protect nothing, and is refused', async (key, rule, meant) => {
  const error = await failureOf(() => editing(scratch(), { [key]: [rule] }));
  expect(error).toMatchObject(
    coded('invalid_manifest', { key, message: expect.stringContaining(`"${meant}"`) }),
  );
});

test.skipIf(isWindows).each(['a link is pointed elsewhere', 'another directory takes its name'])(
  'nothing is written once %s',
  async (how) => {
    const top = plant(scratch(), { one: {}, two: {}, current: { link: 'one' } });
    const { ws, copy } = await editing(join(top, 'current'));
    plant(copy, { a: '1' });
    if (how.includes('link')) move(plant(top, { next: { link: 'two' } }), 'next', 'current');
    else move(top, 'two', 'one');
    expect(await failureOf(() => ws.apply('repo'))).toMatchObject(coded('version_conflict'));
    expect(Object.keys(filesOf(top))).toEqual(['current']);
    await ws.merge('repo');
    await ws.apply('repo');
    expect(read(top, 'current/a')).toBe('1');
  },
);

test.skipIf(isWindows)(
  'what is moved keeps its modes, and what is new has its directory’s owner',
  async () => {
    const from = plant(scratch(), { 'private/key': 'k', 'shared/a': 'a' });
    const modes = { private: 0o700, 'private/key': 0o400, shared: 0o775, 'shared/a': 0o664 };
    for (const [path, mode] of Object.entries(modes)) fs.chmodSync(join(from, path), mode);
    if (process.getuid() === 0) fs.chownSync(from, 1234, 5678);
    const { ws, copy } = await editing(from);
    for (const name of ['private', 'shared']) move(copy, name, `new/${name}`);
    plant(copy, { 'new/link': { link: 'shared' } });
    await ws.apply('repo');
    const { uid, gid } = fs.statSync(from);
    for (const [path, mode] of Object.entries(modes))
      expect(fs.statSync(join(from, 'new', path)).mode & 0o777).toBe(mode);
    for (const path of [...Object.keys(modes), 'link', ''])
      expect(fs.lstatSync(join(from, 'new', path))).toMatchObject({ uid, gid });
  },
);

test.skipIf(isWindows).each([
  ['maxBytes', (copy) => fs.truncateSync(join(plant(copy, { huge: '' }), 'huge'), 2 ** 40)],
  ['maxEntries', (copy) => plant(copy, { a: '', b: '', c: '' })],
])(
  'changes past %s are refused, and close keeps them without reading them',
  async (limit, grow) => {
    const { ws, from, copy } = await editing(scratch(), { maxBytes: 2 ** 20, maxEntries: 2 });
    grow(copy);
    for (const call of ['changes', 'apply', 'merge'])
      expect(await failureOf(() => ws[call]('repo'))).toMatchObject(
        coded('limit_exceeded', { [limit]: expect.any(Number) }),
      );
    await ws.deliver();
    await ws.close();
    expect([snapshot(from), fs.existsSync(copy)]).toEqual([{}, true]);
  },
);

test('an abort ends changes, apply and the look that close takes', async () => {
  const { ws, from, copy } = await editing(scratch(), { maxBytes: 2 ** 41 });
  fs.truncateSync(join(plant(copy, { huge: '' }), 'huge'), isWindows ? 2 ** 30 : 2 ** 40);
  const soon = () => ({ signal: AbortSignal.timeout(20) });
  for (const call of ['changes', 'apply'])
    expect(await failureOf(() => ws[call]('repo', soon()))).toMatchObject({ name: 'TimeoutError' });
  await ws.deliver();
  await ws.close(soon());
  expect([snapshot(from), fs.existsSync(copy)]).toEqual([{}, true]);
});

test('`only` must match something, and what it leaves out is reported', async () => {
  const { ws, copy } = await editing(scratch());
  plant(copy, { 'a.md': '', 'sub/a.md': '', '[id]/b': '' });
  for (const only of [['nothing'], []])
    expect(await failureOf(() => ws.apply('repo', { only }))).toMatchObject(
      coded('invalid_option', { key: 'only' }),
    );
  const { files, remaining } = await ws.apply('repo', { only: ['*.md', '[id]/b'] });
  expect([brief(files), brief(remaining)]).toEqual([['A [id]/b', 'A a.md'], ['A sub/a.md']]);
});

test.skipIf(isWindows)('ifDigest holds only for the changes that were shown', async () => {
  const { ws, from, copy } = await editing(repository({ a: '1' }));
  const digestNow = async () => (await ws.changes('repo')).digest;
  plant(copy, { a: '2' });
  for (const edit of [
    () => plant(copy, { a: '3' }),
    () => fs.chmodSync(join(copy, 'a'), 0o755),
    () => plant(copy, { b: '' }),
  ]) {
    const ifDigest = await digestNow();
    edit();
    for (const call of [
      () => ws.apply('repo', { ifDigest }),
      () => ws.commit('repo', { ifDigest, branch: 'b' }),
    ])
      expect(await failureOf(call)).toMatchObject(
        coded('version_conflict', { expected: ifDigest }),
      );
  }
  expect(read(from, 'a')).toBe('1');
  expect((await ws.apply('repo', { ifDigest: await digestNow() })).files).toHaveLength(2);
});

test.each([
  ['bad/name', 'invalid_manifest'],
  ['large', 'limit_exceeded'],
])('a server can answer a request whose body is refused as the input %s', async (name, code) => {
  const { workspaces } = setUp();
  const server = createServer(async (request, response) => {
    const error = await failureOf(() =>
      workspaces.create({ inputs: { [name]: { data: request } }, maxBytes: 10 }),
    );
    response.writeHead(400).end(error.code);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const response = await fetch(`http://127.0.0.1:${server.address().port}`, {
    method: 'POST',
    body: 'x'.repeat(1000),
  });
  expect([response.status, await response.text()]).toEqual([400, code]);
});

test.skipIf(isWindows).each([
  ['with a byte order mark and CRLF', '\ufeffsecret\r\nother\r\n', undefined],
  ['with no last newline', 'other\nsecret', undefined],
  ['as UTF-16', Buffer.from('\ufeffsecret\r\n', 'utf16le'), 'UTF-16'],
  ['with CR alone', 'secret\rother\r', 'CR alone'],
])('an ignore file that is saved %s is obeyed or refused', async (_, text, cause) => {
  const tree = { '.gitignore': text, secret: '' };
  const above = plant(repository({ '.gitignore': text, 'sub/a': '' }), { 'sub/secret': '' });
  for (const from of [
    plant(scratch(), tree),
    plant(repository({ a: '' }), tree),
    join(above, 'sub'),
  ]) {
    if (cause) expect((await failureOf(() => editing(from))).message).toContain(cause);
    else expect((await editing(from)).ws.root.fs.existsSync('inputs/repo/secret')).toBe(false);
  }
});

test.skipIf(!hasGit).each([
  ['a blank line and CRLF', 'secret\r\n\r\n.env\r\n'],
  ['a line of spaces', 'secret\n  \n.env\n'],
  ['an exception to a rule for all of it', 'sub/*\n!sub/a\n'],
])('an untracked directory keeps the rules above it, which have %s', async (_, text) => {
  const tree = { 'sub/a': '', 'sub/secret': '', 'sub/.env': '' };
  const { ws, copy } = await editing(join(plant(repository({ '.gitignore': text }), tree), 'sub'));
  expect(Object.keys(filesOf(join(ws.path, 'inputs/repo')))).toEqual(['a']);
  expect(Object.keys(filesOf(copy))).toEqual(['a', 'secret']);
});

test('an input that itself runs by itself is sensitive', async () => {
  const top = plant(scratch(), { '.vscode/tasks.json': '', '.claude/worktrees/x/a': '' });
  for (const [from, path, expected] of [
    ['.vscode/tasks.json', '', 'M repo !'],
    ['.vscode', '/tasks.json', 'M tasks.json !'],
    ['.claude/worktrees/x', '/a', 'M a'],
  ]) {
    const { ws } = await editing(join(top, from));
    await ws.root.write(`work/repo${path}`, '2');
    expect(await changed(ws)).toEqual([expected]);
  }
});
