// CI also runs this file on a disk that ignores case.
import diagnostics from 'node:diagnostics_channel';
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { isRefusal, openRoot } from 'rootguard';
import { describe, expect, onTestFinished, test } from 'vitest';
import { hasSymlinks, isWindows } from '../support/platform.js';
import { failureOf, plant, refused, scratch, setUp, snapshot } from '../support/scratch.js';

const reasonOf = (run) => {
  try {
    run();
    return 'allowed';
  } catch (error) {
    return error.reason ?? error.code;
  }
};

describe('globs', () => {
  test.each([
    ['.env', '.env', true],
    ['.env', 'a/b/.env', true],
    ['.env', '.env/below', true],
    ['.env', '.envrc', false],
    ['.env', '.ENV', true],
    ['.env', '.e\u200cnv', true],
    ['/.env', 'a/.env', false],
    ['./secret/', 'secret/a', true],
    ['*.pem', 'keys/.hidden.PEM', true],
    ['*.pem', 'a.pem.txt', false],
    ['.git/hooks', 'p/.git/hooks/x', true],
    ['.git/hooks', '.git/x/hooks', false],
    ['/a/**/k', 'a/k', true],
    ['/a/**/k', 'a/b/c/k', true],
    ['secrets/**', 'secrets', true],
    ['*.{key,crt}', 'a.crt', true],
    ['id_?sa', 'id_rsa', true],
    ['[a-c]x', 'Bx', true],
    ['(admin)', 'app/(admin)/page', true],
    ['r\u00e9sum\u00e9', 're\u0301sume\u0301', true],
    ['re\u0301sume\u0301*', 'R\u00c9SUM\u00c9.txt', true],
    ['stra\u00dfe', 'STRASSE', true],
    ['key', '\u212aey', true],
    ['my notes', 'My Notes/a b.txt', true],
  ])('deny %j covers %j: %s', (glob, path, covers) => {
    const { fs } = setUp({}, { deny: [glob] });
    expect(reasonOf(() => fs.statSync(path))).toBe(covers ? 'denied' : 'ENOENT');
  });

  test.skipIf(isWindows)('a newline or a stray byte in a name hides nothing from a star', () => {
    const { fs } = setUp({}, { deny: ['*.pem', '*.[k]ey'] });
    for (const name of ['\n.pem', '\na\n.key', Buffer.from('\xff.pem', 'latin1')]) {
      expect(reasonOf(() => fs.writeFileSync(name, ''))).toBe('denied');
    }
  });

  test('more rules than fit in a word of bits all hold', () => {
    const deny = Array.from({ length: 100 }, (_, i) => `name-${i}`);
    const { fs } = setUp({}, { deny });
    expect(new Set(deny.map((name) => reasonOf(() => fs.statSync(name))))).toEqual(
      new Set(['denied']),
    );
    expect(reasonOf(() => fs.statSync('name-100'))).toBe('ENOENT');
  });

  test('writable is anchored and case-sensitive; deny beats readOnly beats writable', () => {
    const tree = { 'src/gen': {}, 'lib/src': {} };
    const { fs } = setUp(tree, { writable: ['src'], readOnly: ['gen', '*.key'], deny: ['*.key'] });
    const paths = ['src/a', 'SRC/a', 'lib/src/a', 'src/gen/a', 'src/a.key'];
    expect(paths.map((path) => reasonOf(() => fs.writeFileSync(path, '')))).toEqual([
      'allowed',
      'read_only',
      'read_only',
      'read_only',
      'denied',
    ]);
  });
});

describe('options', () => {
  test('a misspelt option is an error that suggests the name', async () => {
    const error = await failureOf(() => openRoot(scratch(), { readonly: ['.git'] }));
    expect(error).toMatchObject({
      name: 'RootguardError',
      code: 'invalid_option',
      suggestion: 'readOnly',
    });
  });

  test.each([[''], ['!keep'], ['a/../b'], ['{a/b,c}'], ['secret\\key'], ['.env\r'], [7]])(
    'the rule %j is refused, not ignored',
    async (glob) => {
      expect(await failureOf(() => openRoot(scratch(), { deny: [glob] }))).toMatchObject({
        code: 'invalid_option',
      });
    },
  );

  test("a rule that starts with the root's own path says how to write it", () => {
    const dir = scratch();
    expect(() => openRoot(dir, { deny: [`${dir.replaceAll('\\', '/')}/.env`] })).toThrow(
      'write "/.env"',
    );
  });

  test('a lone string is no list of rules', () => {
    expect(() => openRoot(scratch(), { deny: '.env' })).toThrow(/must be an array/);
  });
});

describe('denied entries', () => {
  const tree = { 'p/.env': 'KEY', 'p/a.txt': 'A', 'p/.rootguard-1': '' };

  test('cannot be read, written, made or stat’ed, whether or not they exist', () => {
    const { fs } = setUp(tree, { deny: ['.env'] });
    for (const path of ['p/.env', '.env', 'p/.env/../a.txt', 'p/.rootguard-1', '.rootguard']) {
      if (isWindows && path.includes('..')) continue;
      for (const call of [
        'readFile',
        'stat',
        'lstat',
        'access',
        'mkdir',
        'unlink',
        'realpath',
        'rm',
        'open',
      ]) {
        expect([call, reasonOf(() => fs[`${call}Sync`](path))]).toEqual([call, 'denied']);
      }
      expect(reasonOf(() => fs.copyFileSync(path, 'copy'))).toBe('denied');
      expect(reasonOf(() => fs.renameSync('p/a.txt', path))).toBe('denied');
      expect(fs.existsSync(path)).toBe(false);
    }
  });

  test('are left out of listings, globs and copies', () => {
    const { fs, dir } = setUp(tree, { deny: ['.env'] });
    expect(fs.readdirSync('p')).toEqual(['a.txt']);
    expect(fs.readdirSync('.', { recursive: true })).toEqual(['p', join('p', 'a.txt')]);
    expect(fs.opendirSync('p').readSync().name).toBe('a.txt');
    expect(fs.globSync(['p/.*', 'p/.env', 'p/*'])).toEqual([join('p', 'a.txt')]);
    fs.cpSync('p', 'q', { recursive: true });
    expect(snapshot(join(dir, 'q'))).toEqual({ 'a.txt': 'A' });
  });

  test('stop a recursive rm before it deletes anything, and so do read-only ones', () => {
    for (const [options, reason] of [
      [{ deny: ['.env'] }, 'denied'],
      [{ readOnly: ['.env'] }, 'read_only'],
    ]) {
      const { fs, dir } = setUp(tree, options);
      expect(reasonOf(() => fs.rmSync('p', { recursive: true, force: true }))).toBe(reason);
      expect(snapshot(dir)).toEqual({ p: {}, ...tree });
    }
  });

  test('stop a copy onto them before it writes anything', () => {
    const { fs, dir } = setUp(
      { 'x/a': '', 'x/hooks/run': '', '.git': {} },
      { deny: ['.git/hooks'] },
    );
    expect(reasonOf(() => fs.cpSync('x', '.git', { recursive: true }))).toBe('denied');
    expect(nodeFs.readdirSync(join(dir, '.git'))).toEqual([]);
  });

  test('that a crashed writer left never keep a directory from being removed', () => {
    const { fs, dir } = setUp({
      'p/.rootguard-1': '',
      'p/.rootguard-2/a': '',
      'q/r/.rootguard-3': '',
    });
    fs.rmdirSync('p');
    fs.rmSync('q', { recursive: true });
    expect(snapshot(dir)).toEqual({});
  });
});

describe('renames and links', () => {
  const tree = { 'p/.git/hooks/run': 'RUN', evil: {}, file: '' };

  test('a directory may move only where the rules cover the same entries', () => {
    const { fs } = setUp(tree, { deny: ['.git/hooks'] });
    fs.renameSync('p', 'p2');
    expect(reasonOf(() => fs.readFileSync('p2/.git/hooks/run'))).toBe('denied');
    expect(reasonOf(() => fs.renameSync('p2/.git', 'p2/git'))).toBe('denied');
    expect(reasonOf(() => fs.renameSync('evil', '.git'))).toBe('denied');
    expect(reasonOf(() => fs.renameSync('evil', '.GIT'))).toBe('denied');
    fs.renameSync('file', '.git');
  });

  test('an anchored rule pins its ancestors', () => {
    const { fs } = setUp({ 'config/prod/key': '' }, { readOnly: ['/config/prod/key'] });
    expect(reasonOf(() => fs.renameSync('config', 'other'))).toBe('read_only');
  });

  test.skipIf(!hasSymlinks)('no link can take the protected name', () => {
    const { fs } = setUp({ ...tree, link: { link: 'evil' } }, { deny: ['.git/hooks'] });
    expect(reasonOf(() => fs.symlinkSync('evil', '.git'))).toBe('denied');
    expect(reasonOf(() => fs.renameSync('link', '.git'))).toBe('denied');
    expect(reasonOf(() => fs.linkSync('link', '.git'))).toBe('denied');
  });

  test('a link is judged by its own path and by every path it leads through', () => {
    const links = {
      'work/to-env': { link: '../.env' },
      'work/to-in': { link: '../in/a' },
      'in/to-work': { link: '../work/a' },
      'a.pem': { link: 'work/a' },
      '.git': { link: 'real' },
    };
    const { fs } = setUp(
      { '.env': '', 'in/a': '', 'work/a': '', 'real/hooks': {}, 'real/HEAD': '', ...links },
      { writable: ['work'], deny: ['.env', '*.pem', '.git/hooks'] },
    );
    expect(reasonOf(() => fs.readFileSync('work/to-env'))).toBe('denied');
    expect(reasonOf(() => fs.readFileSync('a.pem'))).toBe('denied');
    expect(reasonOf(() => fs.writeFileSync('work/to-in', 'x'))).toBe('read_only');
    expect(reasonOf(() => fs.writeFileSync('in/to-work', 'x'))).toBe('read_only');
    expect(fs.readdirSync('.git')).toEqual(['HEAD']);
    expect(fs.readFileSync('work/to-in', 'utf8')).toBe('');
  });

  test.skipIf(!hasSymlinks)(
    'symlink refuses a target that leads outside, now or once it exists',
    () => {
      const { fs, outside } = setUp({ 'a/b': {}, up: { link: 'a/b' } });
      for (const target of [outside, '../outside', 'missing/../../outside', '..']) {
        expect(reasonOf(() => fs.symlinkSync(target, 'link'))).toBe('outside');
      }
      fs.symlinkSync('../../not-yet', 'up/link');
    },
  );

  test('link needs write access to its source', () => {
    const { fs } = setUp({ 'in/a': '', work: {} }, { writable: ['work'] });
    expect(reasonOf(() => fs.linkSync('in/a', 'work/a'))).toBe('read_only');
  });
});

test('mkdir answers for what exists in a read-only place, and makes the way to a writable one', () => {
  const { fs } = setUp({ docs: {} }, { writable: ['out/reports'] });
  expect(fs.mkdirSync('docs', { recursive: true })).toBeUndefined();
  expect(reasonOf(() => fs.mkdirSync('docs'))).toBe('EEXIST');
  expect(reasonOf(() => fs.mkdirSync('out/other', { recursive: true }))).toBe('read_only');
  expect(fs.existsSync('out')).toBe(false);
  fs.mkdirSync('out/reports/2027', { recursive: true });
  expect(reasonOf(() => fs.accessSync('docs', fs.constants.W_OK))).toBe('read_only');
});

test("a sub is confined to its directory, under its parent's rules too", () => {
  const tree = {
    'src/docs/a.md': 'A',
    'src/docs/.env': '',
    'src/docs/draft': '',
    'src/docs/gen/x': '',
    'src/b.ts': '',
  };
  const { root, dir } = setUp(tree, { deny: ['.env'], readOnly: ['/src/docs/gen'] });
  const docs = root.sub('src/docs', { deny: ['/draft'], writable: ['gen', '*.md'] });
  expect(docs.path).toBe(join(dir, 'src/docs'));
  expect(docs.fs.readdirSync('.')).toEqual(['a.md', 'gen']);
  expect(docs.fs.readFileSync(join(dir, 'src/docs/a.md'), 'utf8')).toBe('A');
  const paths = ['a.md', 'a.txt', 'gen/x', '../b.ts'];
  expect(paths.map((path) => reasonOf(() => docs.fs.writeFileSync(path, '')))).toEqual([
    'allowed',
    'read_only',
    'read_only',
    'outside',
  ]);
  expect(reasonOf(() => root.sub('..'))).toBe('outside');
  expect(reasonOf(() => root.sub('src/.env'))).toBe('denied');
  docs.close();
});

test('a refusal has the shape of a system error, says what is allowed, and is published', async () => {
  const root = openRoot(plant(scratch(), { '.git/config': '' }), {
    writable: ['src', 'out'],
    readOnly: ['.git'],
  });
  const published = [];
  const listener = (refusal) => published.push(refusal);
  diagnostics.subscribe('rootguard:refusal', listener);
  onTestFinished(() => diagnostics.unsubscribe('rootguard:refusal', listener));
  const error = await failureOf(() => root.fs.promises.writeFile('.git/config', ''));
  root.close();
  expect(error).toMatchObject(
    refused('read_only', {
      syscall: 'open',
      path: '.git/config',
      rule: '.git',
      errno: expect.any(Number),
    }),
  );
  expect(error.message).toBe(
    `EACCES: permission denied, open '.git/config': it is read-only by the rule ".git"; only these can be changed: src, out`,
  );
  expect(isRefusal(error)).toBe(true);
  expect(published).toEqual([error]);
});
