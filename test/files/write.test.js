import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { openRoot } from 'rootguard';
import { describe, expect, test } from 'vitest';
import { hasSymlinks, isLinux, isWindows } from '../support/platform.js';
import { failureOf, refused, setUp, snapshot } from '../support/scratch.js';
import { CHANGES, isRoot, runWriter } from './writers.js';

const sha256 = (data) => createHash('sha256').update(data).digest('hex');
const modeOf = (path) => fs.statSync(path).mode & 0o7777;

test('a path may go through ".." on its way', async () => {
  const { root, dir } = setUp({ 'a/b': {} });
  await root.write('a/b/../../new/file', 'one');
  const { diff } = await root.edit('a/../new/file', [{ oldText: 'one', newText: 'two' }]);
  expect(diff).toContain('--- a/new/file');
  expect(fs.readFileSync(join(dir, 'new/file'), 'utf8')).toBe('two');
});

describe('versions', () => {
  test('are the SHA-256 of the bytes, whatever the encoding asked for', async () => {
    const bytes = Buffer.from('Gr\xfc\xdfe', 'latin1');
    const { root } = setUp({ a: bytes });
    expect(await root.read('a')).toEqual({ data: bytes, version: sha256(bytes) });
    expect(await root.read('a', 'latin1')).toEqual({ data: 'Grüße', version: sha256(bytes) });
    expect((await root.read('a', 'cp1252')).version).toBe(sha256(bytes));
    await expect(root.read('a', 'text')).rejects.toMatchObject({ code: 'invalid_option' });
  });

  test('survive a touch or the same bytes, but not a formatter', async () => {
    const { root, dir } = setUp({ 'a.txt': 'v1\n', same: 'v1\n' });
    const { version } = await root.read('a.txt');
    fs.utimesSync(join(dir, 'a.txt'), 1, 1);
    await root.write('a.txt', 'v1\n', { ifVersion: version });
    fs.renameSync(join(dir, 'same'), join(dir, 'a.txt'));
    await root.write('a.txt', 'v1\n', { ifVersion: version });
    fs.writeFileSync(join(dir, 'a.txt'), 'v1;\n');
    for (const durable of [true, false]) {
      const error = await failureOf(() =>
        root.write('a.txt', 'v2\n', { ifVersion: version, durable }),
      );
      expect(error).toMatchObject({
        code: 'version_conflict',
        expected: version,
        actual: sha256('v1;\n'),
      });
    }
    expect(snapshot(dir)).toEqual({ 'a.txt': 'v1;\n' });
  });

  test.each([0, 2 ** 20, 2 ** 20 + 1])('notice one more byte after %i', async (size) => {
    const [old, longer] = [Buffer.alloc(size, 'a'), Buffer.alloc(size + 1, 'a')];
    const { root, dir } = setUp({ same: old, grown: longer });
    const ifVersion = sha256(old);
    await root.write('same', 'new', { ifVersion });
    const error = await failureOf(() => root.write('grown', 'new', { ifVersion }));
    expect(error).toMatchObject({ code: 'version_conflict', actual: sha256(longer) });
    expect(fs.readFileSync(join(dir, 'same'), 'utf8')).toBe('new');
  });

  test('use null for a file that does not exist', async () => {
    const { root, dir } = setUp();
    const { version } = await root.write('a', 'A', { ifVersion: null });
    const conflict = (path, ifVersion) => failureOf(() => root.write(path, 'B', { ifVersion }));
    expect(await conflict('a', null)).toMatchObject({ expected: null, actual: version });
    for (const path of ['b', 'no/parent'])
      expect(await conflict(path, version)).toMatchObject({ expected: version, actual: null });
    expect(snapshot(dir)).toEqual({ a: 'A' });
  });

  test.each([null, sha256('old')])('are compared after a stream ends (%s)', async (ifVersion) => {
    const { root, dir } = setUp(ifVersion ? { a: 'old' } : {});
    function* overtaken() {
      yield 'mine';
      fs.writeFileSync(join(dir, 'a'), 'theirs');
    }
    const error = await failureOf(() => root.write('a', overtaken(), { ifVersion }));
    expect(error).toMatchObject({ code: 'version_conflict', actual: sha256('theirs') });
    expect(snapshot(dir)).toEqual({ a: 'theirs' });
  });

  test.skipIf(!hasSymlinks)('are the same under each spelling of the root', async () => {
    const { dir, top } = setUp({ 'a.txt': 'A' });
    fs.symlinkSync(dir, join(top, 'alias'), 'dir');
    const root = openRoot(join(top, 'alias'));
    expect(await root.read(join(top, 'alias/a.txt'))).toEqual(await root.read(join(dir, 'a.txt')));
    root.close();
  });
});

describe('data', () => {
  const large = Buffer.alloc(5_000_000, 'large');
  test.each([
    ['text', () => 'é', 'é'],
    ['nothing', () => '', ''],
    ['a view', () => new DataView(Uint8Array.of(97, 98, 99).buffer, 1, 1), 'b'],
    ['a large Buffer', () => large, large],
    ['a Node stream', () => Readable.from(['a', Buffer.from('b'), large]), `ab${large}`],
    ['a web stream', () => new Blob(['a', 'b']).stream(), 'ab'],
  ])('may be %s', async (_, make, content) => {
    const { root, dir } = setUp();
    const version = sha256(content);
    expect(await root.write('new/parents/a', make())).toEqual({ version });
    expect(sha256(fs.readFileSync(join(dir, 'new/parents/a')))).toBe(version);
    expect((await root.read('new/parents/a')).version).toBe(version);
  });

  test('beyond maxBytes is refused, and its stream ended', async () => {
    const { root, dir } = setUp({ a: 'old' });
    const stream = new PassThrough();
    stream.write('12345');
    for (const data of ['ééé', stream])
      await expect(root.write('a', data, { maxBytes: 4 })).rejects.toMatchObject({
        code: 'limit_exceeded',
      });
    expect(stream.destroyed).toBe(true);
    expect(snapshot(dir)).toEqual({ a: 'old' });
    await root.write('a', ['12', '34'], { maxBytes: 4 });
  });

  test('from a stream that fails, early or late, changes nothing', async () => {
    const { root, dir } = setUp({ a: 'old' });
    const broken = new Error('connection reset');
    async function* late() {
      yield 'half';
      throw broken;
    }
    for (const make of [() => new PassThrough().destroy(broken), late])
      await expect(root.write('a', make())).rejects.toBe(broken);
    expect(snapshot(dir)).toEqual({ a: 'old' });
  });
});

test('bad arguments and forbidden places are refused, and nothing is made', async () => {
  const { root, dir, top } = setUp({ a: 'A', d: {} }, { deny: ['.env'], readOnly: ['.git'] });
  const before = snapshot(top);
  for (const [call, error] of [
    [['a', undefined], { code: 'ERR_INVALID_ARG_TYPE' }],
    [['a', { some: 'object' }], { code: 'ERR_INVALID_ARG_TYPE' }],
    [['a', [1, 2]], { code: 'ERR_INVALID_ARG_TYPE' }],
    [['a', '', { ifversion: 'x' }], { code: 'invalid_option', suggestion: 'ifVersion' }],
    [['a', '', { ifVersion: 12 }], { code: 'invalid_option' }],
    [['a', '', { maxBytes: Number.NaN }], { code: 'invalid_option' }],
    [['a', '', { mode: 0o4755 }], { code: 'invalid_option' }],
    [['d', ''], { code: 'EISDIR' }],
    [['.', ''], { code: 'EISDIR' }],
    [['new/', ''], { code: 'EISDIR' }],
    [['a/b', ''], { code: 'ENOTDIR' }],
    [['new/.env', ''], refused('denied')],
    [['.rootguard-x', ''], refused('denied')],
    [['.git/config', ''], refused('read_only')],
    [['../outside/new', ''], refused('outside')],
  ])
    expect([call, await failureOf(() => root.write(...call))]).toMatchObject([call, error]);
  expect(snapshot(top)).toEqual(before);
  root.close();
  await expect(root.write(join(dir, 'a'), '')).rejects.toMatchObject({ code: 'EBADF' });
});

test('a write in flight outlives the closing of its root', async () => {
  const { root, dir } = setUp();
  const writing = root.write('d/a', 'A');
  root.close();
  await writing;
  expect(snapshot(dir)).toEqual({ d: {}, 'd/a': 'A' });
});

test('a name may be as long as the disk allows', async () => {
  const { root } = setUp();
  await root.write('n'.repeat(255), 'A');
  expect((await root.read('n'.repeat(255), 'utf8')).data).toBe('A');
});

describe.each(Object.entries(CHANGES))('%s', (name, change) => {
  test('goes through a link, which stays a link', async () => {
    const { root, dir } = setUp({ 'NOTES.md': { link: 'docs/notes.md' }, 'docs/notes.md': 'old' });
    await change(root, 'NOTES.md');
    expect(fs.lstatSync(join(dir, 'NOTES.md')).isSymbolicLink()).toBe(true);
    expect(snapshot(join(dir, 'docs'))).toEqual({ 'notes.md': 'new' });
  });

  test('is judged by where a link leads', async () => {
    const links = {
      out: { link: '../outside/secret.txt' },
      up: { link: '..' },
      git: { link: '.git' },
    };
    const { root, top } = setUp({ ...links, '.git/HEAD': 'old' }, { readOnly: ['.git'] });
    const before = snapshot(top);
    await expect(change(root, 'out')).rejects.toMatchObject(refused('outside'));
    await expect(change(root, 'up/new/a')).rejects.toMatchObject(refused('outside'));
    await expect(change(root, 'git/HEAD')).rejects.toMatchObject(refused('read_only'));
    expect(snapshot(top)).toEqual(before);
  });

  test('changes only our name of a hard-linked file', async () => {
    const { root, dir, outside } = setUp();
    fs.writeFileSync(join(outside, 'store'), 'old');
    fs.linkSync(join(outside, 'store'), join(dir, 'index.js'));
    expect((await root.read('index.js', 'utf8')).data).toBe('old');
    expect(() => root.fs.writeFileSync('index.js', 'x')).toThrow(/hard links/);
    const strict = root.sub('.', { hardLinks: 'deny' });
    await expect(change(strict, 'index.js', { ifVersion: 'x' })).rejects.toMatchObject(
      refused('hard_link'),
    );
    strict.close();
    await change(root, 'index.js');
    expect([snapshot(dir)['index.js'], snapshot(outside).store]).toEqual(['new', 'old']);
  });

  test.skipIf(isWindows).each([
    [0o750, 0o750],
    [0o600, 0o600],
    [0o666, 0o666],
    [0o4755, 0o755],
  ])('turns mode %i into %i', async (before, after) => {
    const { root, dir } = setUp({ a: 'old' });
    fs.chmodSync(join(dir, 'a'), before);
    await change(root, 'a');
    expect(modeOf(join(dir, 'a'))).toBe(after);
  });

  test.skipIf(!isRoot)("keeps another user's owner and group", async () => {
    const { root, dir } = setUp({ a: 'old' });
    fs.chownSync(join(dir, 'a'), 1234, 5678);
    await change(root, 'a');
    expect(fs.statSync(join(dir, 'a'))).toMatchObject({ uid: 1234, gid: 5678 });
  });

  test('by an ordinary user respects a read-only mode', async () => {
    const { dir } = setUp({ 'frozen.txt': 'old' });
    fs.chmodSync(dir, 0o777);
    if (isRoot) fs.chownSync(join(dir, 'frozen.txt'), 65534, 65534);
    fs.chmodSync(join(dir, 'frozen.txt'), 0o444);
    expect(await runWriter('asUser', dir, name, 'frozen.txt')).toMatch(/^(EACCES|EPERM)$/);
    expect(snapshot(dir)).toEqual({ 'frozen.txt': 'old' });
  });

  test.skipIf(!isRoot)("gives a group that it cannot keep no one else's rights", async () => {
    const { dir } = setUp({ a: 'old' });
    fs.chmodSync(dir, 0o777);
    fs.chownSync(join(dir, 'a'), 65534, 5678);
    fs.chmodSync(join(dir, 'a'), 0o664);
    expect(await runWriter('asUser', dir, name, 'a')).toBe('done');
    expect(modeOf(join(dir, 'a'))).toBe(0o644);
  });

  test.skipIf(!isRoot)('works in a directory that cannot be opened to lock it', async () => {
    const { dir } = setUp({ 'drop/a': 'old' });
    fs.chmodSync(join(dir, 'drop'), 0o733);
    fs.chmodSync(join(dir, 'drop/a'), 0o666);
    expect(await runWriter('asUser', dir, name, 'drop/a')).toBe('done');
    expect(snapshot(join(dir, 'drop'))).toEqual({ a: 'new' });
  });

  test.skipIf(isWindows)('refuses a FIFO', async () => {
    const { root, dir } = setUp();
    execFileSync('mkfifo', [join(dir, 'pipe')]);
    await expect(change(root, 'pipe')).rejects.toMatchObject(refused('special_file'));
  });
});

test.skipIf(isWindows)('the temporary copy is private, and takes the latest mode', async () => {
  const { root, dir } = setUp({ key: 'old' });
  function* watched() {
    yield 'secret';
    const [temporary] = fs.readdirSync(dir).filter((name) => name !== 'key');
    expect(modeOf(join(dir, temporary))).toBe(0o600);
    expect(root.fs.readdirSync('.')).toEqual(['key']);
    fs.chmodSync(join(dir, 'key'), 0o640);
  }
  await root.write('key', watched());
  expect(modeOf(join(dir, 'key'))).toBe(0o640);
});

test.skipIf(isWindows)('mode is for a new file only', async () => {
  const { root, dir } = setUp();
  await root.write('a', '', { mode: 0o600 });
  await root.write('a', '', { mode: 0o755 });
  await root.write('b', '');
  expect([modeOf(join(dir, 'a')), modeOf(join(dir, 'b'))]).toEqual([
    0o600,
    0o666 & ~process.umask(),
  ]);
});

test.skipIf(!isLinux)('no descriptor is left open, after failures either', async () => {
  const { dir } = setUp({ a: 'old' });
  expect(await runWriter('leak', dir)).toBe('0');
});
