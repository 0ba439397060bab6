// The Windows back end on a real disk.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import nodeFs from 'node:fs';
import { join, toNamespacedPath } from 'node:path';
import fc from 'fast-check';
import load from 'node-gyp-build';
import { openRoot } from 'rootguard';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Flag, Op, Stop } from '../../src/native/table.ts';
import { CALLS, NAMES, perform, sequences } from '../support/operations.js';
import { hasSymlinks, isWindows, isWine } from '../support/platform.js';
import { failureOf, plant, refused, scratch, setUp, snapshot } from '../support/scratch.js';

// libuv's flag for an open that shares nothing.
const EXLOCK = 0x10000000;

/** Has another process hold `path` open, for `ms` or until the test ends. */
async function holdOpen(path, flags, ms = 600_000) {
  const script = `fs.openSync(process.argv[1], ${flags}); console.log(); setTimeout(() => {}, ${ms})`;
  const holder = spawn(process.execPath, ['-e', script, path]);
  const exited = once(holder, 'exit');
  const release = async () => {
    holder.kill();
    await exited;
  };
  onTestFinished(release);
  await once(holder.stdout, 'data');
  return release;
}

/** The 8.3 name of an entry, or nothing on a disk that makes none. */
function aliasOf(dir, name) {
  const listing = execFileSync('cmd.exe', ['/d', '/c', 'dir', '/a', '/x', dir], {
    encoding: 'utf8',
  });
  const line = listing.split('\r\n').find((each) => each.trimEnd().endsWith(` ${name}`));
  return /\S*~\S*/.exec(line)?.[0];
}

describe.skipIf(!isWindows)('on Windows', () => {
  test('every spelling of the root works, and ".." is dropped by name as in Node', () => {
    const { root, fs, dir } = setUp({ 'sub/a.txt': 'A' });
    expect(root.backend).toBe('windows');
    const path = join(dir, 'sub/a.txt');
    const spellings = [path.toLowerCase(), path.replaceAll('\\', '/'), toNamespacedPath(path)];
    for (const spelling of [...spellings, path.slice(2), 'SUB\\A.TXT', 'no\\..\\sub\\a.txt']) {
      expect(fs.readFileSync(spelling, 'utf8')).toBe('A');
    }
  });

  test('no other spelling of a name gets round a rule, or makes anything', async () => {
    const { fs, dir } = setUp({ '.env': 'KEY' }, { deny: ['.env'] });
    expect(await failureOf(() => fs.readFileSync('.ENV'))).toMatchObject(refused('denied'));
    for (const path of [
      '.env.',
      '.env ',
      '.env::$DATA',
      'a:stream',
      'CON',
      'COM¹',
      'a?',
      'C:rel',
    ]) {
      expect(await failureOf(() => fs.writeFileSync(path, ''))).toMatchObject(
        refused('invalid_name'),
      );
    }
    for (const path of ['.e*', '.en?', '<', '.e>>']) {
      expect(() => fs.readFileSync(path)).toThrow(/ENOENT/);
    }
    expect(snapshot(dir)).toEqual({ '.env': 'KEY' });
  });

  test('an 8.3 alias is judged as the name that it stands for', async ({ skip }) => {
    const tree = { '.git/config': 'TOKEN', '.secrets.json': 'KEY', 'a long name.text': 'A', b: '' };
    const { fs, dir } = setUp(tree, { deny: ['.git', '.secrets.json'] });
    const [git, secrets, long] = ['.git', '.secrets.json', 'a long name.text'].map((name) =>
      aliasOf(dir, name),
    );
    if (!git) skip('this disk makes no aliases');
    expect(nodeFs.readFileSync(join(dir, git, 'config'), 'utf8')).toBe('TOKEN');
    const attempts = [
      () => fs.readFileSync(`${git}/config`),
      () => fs.readdirSync(git),
      () => fs.mkdirSync(git),
      () => fs.renameSync(git, 'moved'),
      () => fs.lstatSync(secrets),
      () => fs.writeFileSync(secrets, ''),
      () => fs.writeFileSync(secrets, '', { flag: 'wx' }),
      () => fs.renameSync('b', secrets),
      () => fs.linkSync(secrets, 'c'),
      () => fs.copyFileSync('b', secrets),
      () => fs.unlinkSync(secrets),
    ];
    for (const attempt of attempts) {
      expect(await failureOf(attempt)).toMatchObject(refused('denied'));
    }
    expect(snapshot(dir)).toEqual({ ...tree, '.git': {} });
    expect(fs.realpathSync(long)).toBe(join(dir, 'a long name.text'));
    fs.writeFileSync('notes~1.txt', 'N');
    expect(fs.readFileSync('NOTES~1.TXT', 'utf8')).toBe('N');
  });

  test('the addon itself takes no backslash, stream or second spelling of a character', () => {
    const { dir } = setUp({ 'a/b': '' });
    const addon = load('.');
    const root = addon.run(Op.openRoot, undefined, dir);
    const overlongDots = Buffer.from('c0aec0ae', 'hex');
    for (const path of ['..\\outside\\secret.txt', 'a\\b', 'a/b::$DATA', overlongDots]) {
      expect(addon.run(Op.stat, root, path)).toBe(Stop.Unclean);
    }
    addon.run(Op.close, root);
  });

  test('one file can take the access control list of another', () => {
    const { dir } = setUp({ from: '', to: '' });
    const addon = load('.');
    const root = addon.run(Op.openRoot, undefined, dir);
    const to = addon.run(Op.open, root, 'to', Flag.Write);
    expect(addon.run(Op.copyAccess, root, 'from', 0, 0, 0, to)).toBe(0);
    for (const handle of [to, root]) addon.run(Op.close, handle);
  });

  test.each([
    ['sharing nothing', EXLOCK],
    ['for reading', 0],
  ])('a write outlasts a process that holds the file for 200 ms, %s', async (_, flags) => {
    const { root, dir } = setUp({ 'a.txt': 'old' });
    await holdOpen(join(dir, 'a.txt'), flags, 200);
    await root.write('a.txt', 'new');
    expect(snapshot(dir)).toEqual({ 'a.txt': 'new' });
  });

  test('if the hold never ends, the write fails and leaves only the old bytes', async () => {
    const { root, dir } = setUp({ 'a.txt': 'old' });
    const release = await holdOpen(join(dir, 'a.txt'), EXLOCK);
    expect((await failureOf(() => root.write('a.txt', 'new'))).code).toMatch(/^(EBUSY|EPERM)$/);
    await release();
    expect(snapshot(dir)).toEqual({ 'a.txt': 'old' });
  });

  test.skipIf(isWine)('a write keeps the access control list', async () => {
    const { root, dir } = setUp({ key: 'old' });
    const icacls = (...args) => String(execFileSync('icacls', [join(dir, 'key'), ...args]));
    icacls('/inheritance:r', '/grant:r', `${process.env.USERNAME}:F`);
    const before = icacls();
    await root.write('key', 'new');
    expect(icacls()).toBe(before);
  });

  test.each(['file', 'directory'])('a lock on a %s keeps out only other locks', (name) => {
    const { fs, dir } = setUp({ file: 'F', directory: {} });
    const addon = load('.');
    const root = addon.run(Op.openRoot, undefined, dir);
    const [a, b, c] = [0, 1, 2].map(() => addon.run(Op.open, root, name, Flag.Read));
    const lock = (handle, flags = 0) => addon.run(Op.lock, handle, '', flags);
    expect([lock(a), lock(a), lock(b), lock(b, Flag.Shared)]).toEqual([1, 1, 0, 0]);
    expect(fs.readFileSync('file', 'utf8')).toBe('F');
    fs.renameSync(name, 'moved');
    expect(lock(b)).toBe(0);
    addon.run(Op.close, a);
    expect([lock(b, Flag.Shared), lock(c, Flag.Shared), lock(c)]).toEqual([1, 1, 0]);
    fs.rmSync('moved', { recursive: true });
    for (const handle of [b, c, root]) addon.run(Op.close, handle);
    expect(fs.existsSync('moved')).toBe(false);
  });

  test('stat gives what Node gives, for a path and for a descriptor', () => {
    const { fs, dir } = setUp({ file: 'x'.repeat(5000), frozen: '', directory: {} });
    fs.chmodSync('frozen', 0o444);
    fs.utimesSync('file', 1e9 + 0.5, 1.5e9 + 0.25);
    for (const name of ['file', 'frozen', 'directory']) {
      const fd = fs.openSync(name, 'r');
      const wanted = nodeFs.fstatSync(fd, { bigint: true });
      expect(fs.statSync(name, { bigint: true })).toEqual(wanted);
      fs.closeSync(fd);
      expect(() => nodeFs.fstatSync(fd)).toThrow(/EBADF/);
    }
    expect(nodeFs.statSync(join(dir, 'file')).mtimeMs).toBe(1.5e12 + 250);
    expect(nodeFs.statSync(join(dir, 'frozen')).mode & 0o777).toBe(0o444);
    expect(fs.statfsSync('.').bsize).toBe(nodeFs.statfsSync(dir).bsize);
  });

  test('a path far beyond 260 characters works', () => {
    const { fs } = setUp();
    const deep = `${'d'.repeat(100)}/`.repeat(20);
    fs.mkdirSync(deep, { recursive: true });
    fs.writeFileSync(`${deep}😀.txt`, 'A');
    expect(fs.readdirSync(deep)).toEqual(['😀.txt']);
    fs.rmSync('d'.repeat(100), { recursive: true });
    expect(fs.readdirSync('.')).toEqual([]);
  });

  test('random calls give what node:fs gives', { timeout: 600_000 }, async () => {
    const top = scratch();
    const [ours, theirs] = [join(top, 'ours'), join(top, 'theirs')];
    const { symlink, readlink, realpath, ...calls } = CALLS;
    const paths = fc
      .array(fc.constantFrom(...NAMES), { minLength: 1, maxLength: 2 })
      .map((names) => names.join('\\'));
    const property = fc.asyncProperty(sequences(calls, paths), async (steps) => {
      for (const dir of [ours, theirs]) {
        nodeFs.rmSync(dir, { recursive: true, force: true });
        plant(dir, { 'a/a': 'one', 'a/b': {}, b: 'three', c: {} });
      }
      const root = openRoot(ours, { hardLinks: 'allow' });
      for (const step of steps) {
        const got = await perform(root.fs, calls, step);
        const wanted = await perform(nodeFs, calls, step, (path) => join(theirs, path));
        // Node opens a directory for writing, and then fails with whatever the next call says.
        if (got.code === 'EISDIR' && wanted.code) continue;
        expect({ step, ...got }).toEqual({ step, ...wanted });
      }
      root.close();
      expect(snapshot(ours)).toEqual(snapshot(theirs));
    });
    await fc.assert(property, { seed: 6, numRuns: 60 });
  });

  describe.skipIf(!hasSymlinks)('with links', () => {
    test('a junction is followed inside, refused outside, and removed without its target', async () => {
      const { fs, dir, outside } = setUp({ 'real/a.txt': 'A', tree: {} });
      fs.symlinkSync('real', 'in', 'junction');
      nodeFs.symlinkSync(outside, join(dir, 'tree/out'), 'junction');
      expect(nodeFs.readFileSync(join(dir, 'in/a.txt'), 'utf8')).toBe('A');
      expect(fs.readFileSync('in/a.txt', 'utf8')).toBe('A');
      expect(fs.readlinkSync('tree/out')).toBe(nodeFs.readlinkSync(join(dir, 'tree/out')));
      expect(await failureOf(() => fs.readdirSync('tree/out'))).toMatchObject(refused('outside'));
      fs.rmSync('tree', { recursive: true });
      expect(snapshot(outside)).toEqual({ 'secret.txt': 'SECRET' });
    });

    test('a symlink takes its type from its target', () => {
      const { fs, dir } = setUp({ 'real/a.txt': 'A' });
      fs.symlinkSync('real', 'directory');
      fs.symlinkSync('real/a.txt', 'file');
      expect(nodeFs.readdirSync(join(dir, 'directory'))).toEqual(['a.txt']);
      expect(nodeFs.readFileSync(join(dir, 'file'), 'utf8')).toBe('A');
    });

    test('an exclusive create does not follow a dangling link (CVE-2025-0913)', () => {
      const { fs, outside } = setUp({ link: { link: '..\\outside\\new.txt' } });
      expect(() => fs.writeFileSync('link', '', { flag: 'wx' })).toThrow(/EEXIST/);
      expect(() => fs.mkdirSync('link')).toThrow(/EEXIST/);
      expect(snapshot(outside)).toEqual({ 'secret.txt': 'SECRET' });
    });
  });
});
