import fs from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { isWindows } from '../support/platform.js';
import { failureOf, refused, setUp, snapshot } from '../support/scratch.js';
import { directory, file, hardLink, symlink, tar, tarEntry, tarHeader, zip } from './builders.js';

/** The error of an extraction, which must have changed nothing in or beside the root. */
async function refusalOf(archive, { tree, rules, dest = 'new/dest', ...options } = {}) {
  const { root, top } = setUp(tree, rules);
  const before = snapshot(top);
  const error = await failureOf(() => root.extract(archive, dest, options));
  expect(snapshot(top)).toEqual(before);
  return error;
}

const unsafe = (entry, more) => ({ code: 'unsafe_archive', entry, ...more });
const fine = file('fine.txt');

describe.each([
  ['tar', tar],
  ['zip', zip],
])('a %s', (_, pack) => {
  test.each([
    ['a name that climbs out', [file('../../../outside/x')]],
    ['a name that climbs after descending', [file('a/../../x')]],
    ['a drive letter', [file('C:/x')]],
    ['a file in place of the destination', [file('.')]],
    ['a link out of the destination', [symlink('bin/x', '../../x')]],
    ['a link that leaves and comes back', [symlink('x', '../dest/fine.txt')]],
    ['a link with no target', [symlink('x', '')]],
    ['a write beneath a link', [directory('d/'), symlink('l', 'd'), file('l/x')]],
    ['a write onto a link', [symlink('l', 'fine.txt'), file('l')]],
    ['a link in place of a directory', [file('l/x'), symlink('l', '.')]],
    ['a link that is given again', [symlink('l', '../..'), symlink('l', '.')]],
    ['a link that climbs out past missing names', [symlink('out', 'no/such/../../..')]],
    ['a chain through a dangling link', [symlink('l', 'no/such'), symlink('out', 'l/../../..')]],
    ['a character device', [{ name: 'null', type: '3' }]],
    ['a block device', [{ name: 'sda', type: '4' }]],
    ['a FIFO', [{ name: 'pipe', type: '6' }]],
    ['a reserved name', [file('a/.rootguard-x')]],
  ])('with %s is refused', async (_, entries) => {
    expect(await refusalOf(pack([fine, ...entries]))).toMatchObject(unsafe(entries.at(-1).name));
  });

  test('with an absolute name or link is refused', async () => {
    const { root, outside } = setUp();
    const name = join(outside, 'x').replaceAll('\\', '/');
    for (const entry of [file(name), symlink('l', outside)])
      await expect(root.extract(pack([entry]), 'd')).rejects.toMatchObject(unsafe(entry.name));
    expect(snapshot(outside)).toEqual({ 'secret.txt': 'SECRET' });
  });

  // Windows resolves the ".." in a target by its spelling, so no chain climbs there.
  test.skipIf(isWindows).each([
    [symlink('d/up', '..'), symlink('out', 'd/up/..')],
    [symlink('out', 'd/up/..'), symlink('d/up', '..')],
    [symlink('d/up', '..'), symlink('out', 'D/UP/..')],
  ])('with a chain of links is refused, in any order or case (%#)', async (...entries) => {
    expect(await refusalOf(pack(entries))).toMatchObject(unsafe('out'));
  });

  test('cannot chain links without end', async () => {
    const entries = Array.from({ length: 50 }, (_, i) => symlink(`${i}`, `${i + 1}`));
    for (const order of [entries, entries.toReversed()])
      expect((await refusalOf(pack(order))).message).toMatch(/more than 40 links/);
  });

  test.each([
    [{ deny: ['.env'] }, file('app/.ENV'), '.env'],
    [{ readOnly: ['.git'] }, file('.git/config'), '.git'],
    [{ deny: ['/new/dest/a/b'] }, directory('a/b/'), '/new/dest/a/b'],
    [{ deny: ['.git/hooks'] }, symlink('.git', 'elsewhere'), '.git/hooks'],
  ])('is held to the rules %j', async (rules, entry, rule) => {
    const error = await refusalOf(pack([fine, entry]), { rules });
    expect(error).toMatchObject(unsafe(entry.name, { rule }));
  });

  test('is stopped at maxBytes and at maxEntries, and not before', async () => {
    const archive = pack([file('a/b', '12345'), file('a/c', '67890')]);
    const error = { code: 'limit_exceeded' };
    expect(await refusalOf(archive, { maxBytes: 9 })).toMatchObject({ ...error, maxBytes: 9 });
    expect(await refusalOf(archive, { maxBytes: 9, strip: 2 })).toMatchObject(error);
    expect(await refusalOf(archive, { maxEntries: 1 })).toMatchObject({ ...error, maxEntries: 1 });
    const done = await setUp().root.extract(archive, 'd', { maxBytes: 10, maxEntries: 2 });
    expect(done).toEqual({ files: 2, bytes: 10 });
  });

  test('cannot make directories without number from a few entries', async () => {
    const entries = Array.from({ length: 200 }, (_, i) => file(`${i}/${'a/'.repeat(100)}x`, ''));
    const error = await refusalOf(pack(entries), { maxEntries: 200 });
    expect(error.code).toBe('limit_exceeded');
  });

  test('that needs one name for a file and a directory is corrupt', async () => {
    expect(await refusalOf(pack([file('a'), file('a/b')]))).toMatchObject({ code: 'corrupt' });
  });

  test('never writes through a link that the destination already has', async () => {
    const tree = { 'dest/lib': { link: '../other' }, other: {} };
    const error = await refusalOf(pack([fine, file('lib/x')]), {
      tree,
      dest: 'dest',
      overwrite: true,
    });
    expect(error).toMatchObject(unsafe('lib/x'));
  });

  test.skipIf(isWindows)(
    'cannot climb out by way of a link that the destination already has',
    async () => {
      const tree = { 'dest/d/up': { link: '..' } };
      const error = await refusalOf(pack([symlink('out', 'd/up/..')]), { tree, dest: 'dest' });
      expect(error).toMatchObject(unsafe('out'));
    },
  );

  test.each([
    ['a file', { 'dest/z/a': 'mine' }, false, 'EEXIST'],
    ['a directory where it has a file', { 'dest/z/a/kept': 'mine' }, true, 'EISDIR'],
    ['a file where it has a directory', { 'dest/z': 'mine' }, true, 'ENOTDIR'],
  ])('finds %s before it moves anything', async (_, tree, overwrite, code) => {
    const error = await refusalOf(pack([fine, file('z/a')]), { tree, dest: 'dest', overwrite });
    expect(error.code).toBe(code);
  });
});

test.each([
  ['out by name', [hardLink('h', '../../../outside/secret.txt')]],
  ['through a symlink', [directory('d'), symlink('l', 'd'), hardLink('h', 'l/x')]],
  ['through a later symlink', [hardLink('h', 'l/x'), symlink('l', 'd')]],
  ['to a directory', [directory('d'), hardLink('h', 'd')]],
  ['to a symlink that escapes from its new place', [symlink('a/l', '..'), hardLink('h', 'a/l')]],
])('a hard link %s is refused', async (_, entries) => {
  expect(await refusalOf(tar(entries))).toMatchObject(unsafe('h'));
});

test('a hard link to an absolute name is refused', async () => {
  const { root, outside } = setUp();
  const secret = join(outside, 'secret.txt');
  await expect(root.extract(tar([hardLink('h', secret)]), 'd')).rejects.toMatchObject(unsafe('h'));
  expect(fs.statSync(secret).nlink).toBe(1);
});

test('a hard link reaches only what the archive holds', async () => {
  const tree = { 'dest/mine': 'private' };
  const error = await refusalOf(tar([hardLink('h', 'mine')]), { tree, dest: 'dest' });
  expect(error).toMatchObject({ code: 'corrupt', entry: 'h' });
});

test('a zip cannot climb out with backslashes', async () => {
  expect(await refusalOf(zip([file('..\\a.txt')]))).toMatchObject(unsafe('../a.txt'));
});

test('the destination is under the rules, and so is the archive', async () => {
  const archive = tar([fine]);
  expect(await refusalOf(archive, { dest: '../outside' })).toMatchObject(refused('outside'));
  const rules = { writable: ['out'], deny: ['*.tar'] };
  expect(await refusalOf(archive, { rules })).toMatchObject(refused('read_only'));
  const tree = { 'a.tar': archive };
  expect(await refusalOf('a.tar', { tree, rules, dest: 'out' })).toMatchObject(refused('denied'));
  expect(await refusalOf(archive, { tree, dest: 'a.tar' })).toMatchObject({ code: 'ENOTDIR' });
  expect(await refusalOf(archive, { overwite: true })).toMatchObject({ suggestion: 'overwrite' });
  expect(await refusalOf(archive, { strip: -1 })).toMatchObject({ code: 'invalid_option' });
});

describe('a bomb', () => {
  const zeros = Buffer.alloc(8 << 20);
  const gzipped = gzipSync(zeros);
  function* endless(...start) {
    for (const part of start) yield gzipSync(part);
    for (;;) yield gzipped;
  }

  test('is measured by what comes out, not by what it states', async () => {
    const liar = zip([{ name: 'small', data: zeros, size: 10 }]);
    expect((await refusalOf(liar, { maxBytes: 1 << 20 })).code).toBe('limit_exceeded');
    expect((await refusalOf(liar)).code).toBe('corrupt');
    const boaster = tarHeader({ name: 'huge', size: 2 ** 33 - 1 });
    expect((await refusalOf(boaster)).code).toBe('corrupt');
    expect((await refusalOf(endless(boaster), { maxBytes: 1 << 21 })).code).toBe('limit_exceeded');
  });

  test('of entries that share their data is stopped', async () => {
    const sharing = (entry) =>
      zip([entry, ...[1, 2, 3, 4].map((i) => ({ ...entry, name: `${i}`, offset: 0 }))]);
    const full = sharing(file('0', zeros.subarray(0, 1 << 20)));
    expect((await refusalOf(full, { maxBytes: 3 << 20 })).code).toBe('limit_exceeded');
    const packed = Buffer.from(`${'000000ffff'.repeat(1000)}010000ffff`, 'hex');
    expect((await refusalOf(sharing({ name: '0', packed }))).message).toMatch(/overlap/);
  });

  test('of bytes that belong to no file is stopped', async () => {
    expect((await refusalOf(endless(tar([fine])))).code).toBe('limit_exceeded');
    const note = gzipSync(tarEntry({ name: 'note', type: 'g', data: zeros }));
    expect((await refusalOf(Array(20).fill(note))).code).toBe('limit_exceeded');
    const huge = tarHeader({ name: 'note', type: 'L', size: 2 ** 32 });
    expect((await refusalOf(endless(huge))).code).toBe('limit_exceeded');
  });

  test('that is an endless zip is not kept without end', async () => {
    function* stream() {
      for (yield zip([fine]); ; ) yield zeros;
    }
    const error = await refusalOf(stream(), { maxBytes: 1 << 20, maxEntries: 10 });
    expect(error.code).toBe('limit_exceeded');
  });
});

describe('damage', () => {
  const entries = [file('a.txt', 'a'.repeat(700)), directory('d/'), file('d/b.txt')];
  const archives = { tar: tar(entries), 'tar.gz': gzipSync(tar(entries)), zip: zip(entries) };

  test.each(Object.keys(archives))('a %s that is cut short anywhere is corrupt', async (format) => {
    const { root, dir } = setUp();
    const whole = archives[format];
    // One blank block is enough to end a tar.
    const [needed, step] = format === 'tar' ? [whole.length - 512, 64] : [whole.length, 3];
    for (let size = 0; size < needed; size += step) {
      const error = await failureOf(() => root.extract(whole.subarray(0, size), 'd'));
      expect([size, error.code]).toEqual([size, 'corrupt']);
    }
    expect(snapshot(dir)).toEqual({});
  });

  test.each([
    ['a tar header', archives.tar, 1536],
    ["gzip's checksum", archives['tar.gz'], archives['tar.gz'].length - 6],
    ["a zip's content", zip([{ ...fine, method: 0 }]), 40],
  ])('a flipped bit in %s is corrupt', async (_, archive, at) => {
    const damaged = Buffer.from(archive);
    damaged[at] ^= 1;
    expect((await refusalOf(damaged)).code).toBe('corrupt');
  });

  test('a wiped header does not pass for the end of a tar', async () => {
    expect((await refusalOf(Buffer.from(archives.tar).fill(0, 1536, 2048))).code).toBe('corrupt');
  });

  test('random damage gives one of our errors and leaves nothing, or extracts', async () => {
    const { root, dir } = setUp();
    const changes = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
    const formats = fc.constantFrom(...Object.values(archives));
    const property = fc.asyncProperty(formats, changes, async (archive, bytes) => {
      const damaged = Buffer.from(archive);
      for (const [at, value] of bytes) damaged[at % damaged.length] = value;
      const error = await root.extract(damaged, 'd').then(
        () => fs.rmSync(join(dir, 'd'), { recursive: true }),
        (thrown) => thrown,
      );
      if (error) expect(error.code).toMatch(/^(corrupt|unsafe_archive|unsupported_format)$/);
      expect(fs.readdirSync(dir)).toEqual([]);
    });
    await fc.assert(property, { seed: 4, numRuns: 300 });
  });

  test('a stream that fails gives its own error', async () => {
    const broken = new Error('connection reset');
    for (const archive of Object.values(archives)) {
      async function* cut() {
        yield archive.subarray(0, -10);
        throw broken;
      }
      expect(await refusalOf(Readable.from(cut()))).toBe(broken);
    }
  });

  test.each([
    [/7z/, Buffer.from('377abcaf271c0004', 'hex')],
    [/encrypted/, zip([{ ...fine, flags: 1 }])],
    [/method 12/, zip([{ ...fine, method: 12 }])],
  ])('what cannot be read is named: %s', async (message, archive) => {
    const error = await refusalOf(archive);
    expect(error).toMatchObject({
      code: 'unsupported_format',
      message: expect.stringMatching(message),
    });
  });
});

test.skipIf(isWindows)(
  'no link of an accepted archive leads out, as the kernel sees it',
  async () => {
    const { root, dir } = setUp();
    const dest = join(dir, 'x/dest');
    const path = (...names) =>
      fc
        .array(fc.constantFrom(...names), { minLength: 1, maxLength: 3 })
        .map((all) => all.join('/'));
    const link = fc.tuple(
      fc.constantFrom('l', 'm', 'd/l', 'd/m', 'd/d/l'),
      path('..', '.', 'd', 'l', 'm'),
    );
    const links = fc.uniqueArray(link, { selector: ([name]) => name, minLength: 2, maxLength: 3 });
    const seen = { accepted: 0, refused: 0 };
    const property = fc.asyncProperty(links, async (pairs) => {
      const archive = tar([directory('d/d'), ...pairs.map((pair) => symlink(...pair))]);
      const error = await root.extract(archive, dest).catch((thrown) => thrown);
      seen[error.code === 'unsafe_archive' ? 'refused' : 'accepted']++;
      for (const place of pairs.map(([name]) => join(dest, name)).filter(fs.existsSync))
        expect(fs.realpathSync.native(place).slice(0, dest.length)).toBe(dest);
      fs.rmSync(dest, { recursive: true, force: true });
    });
    await fc.assert(property, { seed: 4, numRuns: 300 });
    expect(Math.min(seen.accepted, seen.refused)).toBeGreaterThan(50);
  },
);
