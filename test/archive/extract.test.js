import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { canMount, canMountExfat, mountExfat, mountTmpfs } from '../support/mounts.js';
import { hasSymlinks, isWindows } from '../support/platform.js';
import { setUp, snapshot } from '../support/scratch.js';
import { directory, file, hardLink, symlink, tar, zip } from './builders.js';

const modeOf = (...path) => fs.statSync(join(...path)).mode & 0o7777;

function* inPieces(bytes, size) {
  // One buffer, filled again each time, as some readers do.
  const piece = Buffer.alloc(size);
  for (let at = 0; at < bytes.length; at += size) yield piece.subarray(0, bytes.copy(piece, 0, at));
}

describe.each([
  ['tar', tar],
  ['tar.gz', (entries) => gzipSync(tar(entries))],
  ['zip', zip],
])('a %s', (_, pack) => {
  test('comes as a path, a URL, bytes or a stream', async () => {
    const large = randomBytes(700_000).toString('hex');
    const archive = pack([file('a/b.txt', 'B'), file('large', large), file('empty', '')]);
    const { root, dir } = setUp({ upload: archive });
    const sources = [
      'upload',
      pathToFileURL(join(dir, 'upload')),
      archive,
      new Uint8Array(archive),
      fs.createReadStream(join(dir, 'upload')),
      new Blob([archive]).stream(),
      inPieces(archive, 333),
    ];
    for (const [i, source] of sources.entries()) {
      expect(await root.extract(source, `out/${i}`)).toEqual({ files: 3, bytes: large.length + 1 });
      expect(snapshot(join(dir, `out/${i}`))).toEqual({ a: {}, 'a/b.txt': 'B', large, empty: '' });
    }
    expect(fs.readdirSync(dir).sort()).toEqual(['out', 'upload']);
  });

  test.skipIf(!hasSymlinks)('keeps a link that stays inside, with its very target', async () => {
    const { root, dir } = setUp();
    const target = '../lib/cli.js';
    await root.extract(pack([symlink('bin/cli', target), file('lib/cli.js', 'cli')]), 'd');
    expect(fs.readlinkSync(join(dir, 'd/bin/cli')).replaceAll('\\', '/')).toBe(target);
    expect(root.fs.readFileSync('d/bin/cli', 'utf8')).toBe('cli');
  });

  test.skipIf(isWindows)('keeps execute bits and private modes, and drops setuid', async () => {
    const { root, dir } = setUp();
    const modes = { 'run.sh': 0o755, 'a.txt': 0o644, s: 0o4755, key: 0o600 };
    await root.extract(
      pack(Object.entries(modes).map(([name, mode]) => file(name, '', mode))),
      '.',
    );
    const found = Object.keys(modes).map((name) => modeOf(dir, name));
    expect(found).toEqual([0o755, 0o644, 0o755, 0o600].map((mode) => mode & ~process.umask()));
  });

  test('merges into a directory, and replaces files only when told to', async () => {
    const { root, dir } = setUp({ 'd/mine': 'mine', 'd/sub/old': 'old' });
    await root.extract(pack([file('sub/new', 'new')]), 'd/');
    await root.extract(pack([file('sub/old', 'newer')]), 'd', { overwrite: true });
    expect(snapshot(join(dir, 'd'))).toEqual({
      mine: 'mine',
      sub: {},
      'sub/new': 'new',
      'sub/old': 'newer',
    });
  });

  test('loses leading names to strip', async () => {
    const { root, dir } = setUp();
    const entries = [directory('package/'), file('package/lib/a', 'A'), file('top-level')];
    await root.extract(pack(entries), '.', { strip: 1 });
    expect(snapshot(dir)).toEqual({ lib: {}, 'lib/a': 'A' });
  });

  test('that is empty makes its destination', async () => {
    const { root, dir } = setUp({}, { writable: ['a/b'] });
    await root.extract(pack([]), 'a/b');
    expect(snapshot(dir)).toEqual({ a: {}, 'a/b': {} });
  });
});

test('backslashes in a zip separate names', async () => {
  const { root, dir } = setUp();
  await root.extract(zip([file('docs\\', ''), file('docs\\a.txt', 'A')]), '.');
  expect(snapshot(dir)).toEqual({ docs: {}, 'docs/a.txt': 'A' });
});

test('names that mean something to JavaScript or to a format are just names', async () => {
  const { root, dir } = setUp();
  const names = ['PK\x03\x04'.slice(0, isWindows ? 2 : 4), '__proto__', 'constructor'];
  await root.extract(tar(names.map((name) => file(name))), '.');
  expect(fs.readdirSync(dir).sort()).toEqual(names);
});

test('hard links may come before their target, and a later file of one name wins', async () => {
  const { root, dir } = setUp();
  const entries = [hardLink('c', 'b'), hardLink('b', './a'), file('a', 'old'), hardLink('a', 'a')];
  await root.extract(tar([...entries, file('a', 'new')]), '.');
  expect(snapshot(dir)).toEqual({ a: 'new', b: 'old', c: 'old' });
});

test.skipIf(isWindows)(
  'a directory may come after its files, and never shuts out its owner',
  async () => {
    const { root, dir } = setUp();
    const entries = [file('late/a'), hardLink('late/b', 'late/a'), directory('late', 0o700)];
    await root.extract(tar([...entries, directory('shut', 0o500), file('shut/a')]), '.');
    expect([modeOf(dir, 'late'), modeOf(dir, 'shut')]).toEqual([0o700, 0o700]);
    expect(fs.statSync(join(dir, 'late')).mtimeMs).toBe(1_700_000_000_000);
  },
);

test('overwrite replaces a link or a hard link, and not what it leads to', async () => {
  const { root, dir, outside } = setUp({ soft: { link: '../outside/secret.txt' } });
  fs.linkSync(join(outside, 'secret.txt'), join(dir, 'hard'));
  await root.extract(tar([file('soft'), file('hard')]), '.', { overwrite: true });
  expect(snapshot(dir)).toEqual({ soft: 'soft', hard: 'hard' });
  expect(snapshot(outside)).toEqual({ 'secret.txt': 'SECRET' });
});

test.skipIf(!hasSymlinks)(
  'links may dangle, loop, or use links that are already there',
  async () => {
    const { root, dir } = setUp({ 'd/real/a': 'A', 'd/old': { link: 'real' } });
    const links = [symlink('gone', 'no/such'), symlink('loop', 'loop'), symlink('new', 'old/a')];
    expect(await root.extract(tar(links), 'd')).toEqual({ files: 3, bytes: 0 });
    expect(fs.readFileSync(join(dir, 'd/new'), 'utf8')).toBe('A');
  },
);

test('a destination behind a link is under the rules of both paths', async () => {
  const { root, dir } = setUp(
    { alias: { link: 'real' }, real: {} },
    { deny: ['/real/a', '/alias/b'] },
  );
  for (const name of ['a', 'b'])
    await expect(root.extract(tar([file(name)]), 'alias')).rejects.toMatchObject({ entry: name });
  await root.extract(tar([file('c')]), 'alias');
  expect(snapshot(join(dir, 'real'))).toEqual({ c: 'c' });
});

test('extractions that make the same directories at once all land', async () => {
  const { root, dir } = setUp();
  const names = Array.from({ length: 8 }, (_, i) => `file-${i}`);
  await Promise.all(names.map((name) => root.extract(tar([file(`a/b/${name}`)]), 'new/d')));
  expect(fs.readdirSync(join(dir, 'new/d/a/b')).sort()).toEqual(names);
  expect(fs.readdirSync(dir)).toEqual(['new']);
});

test('nothing shows until the archive is whole', async () => {
  const { root, dir } = setUp();
  const archive = tar([file('large', Buffer.alloc(3 << 20)), file('last')]);
  async function* watched() {
    yield archive.subarray(0, -1024);
    expect(fs.readdirSync(dir)).toHaveLength(1);
    expect(root.fs.readdirSync('.')).toEqual([]);
    yield archive.subarray(-1024);
  }
  await root.extract(watched(), '.');
  expect(fs.readdirSync(dir).sort()).toEqual(['large', 'last']);
});

test("a crashed extraction's tree is swept by the next", async () => {
  const { root, dir } = setUp({ '.rootguard-crashed/a/b': 'half' });
  await root.extract(tar([file('a')]), '.');
  expect(snapshot(dir)).toEqual({ a: 'a' });
});

test.skipIf(!canMount)('a full disk gives ENOSPC and is left empty', async () => {
  const { root, dir } = setUp({}, undefined, mountTmpfs('1m'));
  for (const size of [600_000, 3_000_000]) {
    const archive = tar([file('a', Buffer.alloc(size)), file('b', Buffer.alloc(size))]);
    await expect(root.extract(archive, 'd')).rejects.toMatchObject({ code: 'ENOSPC' });
    expect(snapshot(dir)).toEqual({});
  }
});

test.skipIf(!canMount)('a mount in the way is found before anything moves', async () => {
  const { root, dir } = setUp({ z: {} });
  mountTmpfs('1m', join(dir, 'z'));
  await expect(root.extract(tar([file('a'), file('z/b')]), '.')).rejects.toMatchObject({
    code: 'EXDEV',
  });
  await root.extract(tar([file('b')]), 'z');
  expect(snapshot(dir)).toEqual({ z: {}, 'z/b': 'b' });
});

test.skipIf(!canMountExfat)('on exFAT a hard link becomes a copy', async () => {
  const { root, dir } = setUp({}, undefined, mountExfat());
  await root.extract(tar([directory('s'), file('s/a', 'A'), hardLink('b', 's/a')]), 'd');
  expect(snapshot(dir)).toEqual({ d: {}, 'd/s': {}, 'd/s/a': 'A', 'd/b': 'A' });
});
