import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { canMountExfat, mountExfat } from '../support/mounts.js';
import { isLinux, isWindows } from '../support/platform.js';
import { failureOf, setUp, snapshot } from '../support/scratch.js';
import { directory, file, hardLink, symlink, tar, zip } from './builders.js';

const SKIP = { unsafe: 'skip' };
const namesIn = (dir) => Object.keys(snapshot(dir)).sort();

describe.skipIf(isWindows).each([
  ['tar', tar],
  ['zip', zip],
])("unsafe: 'skip' on a %s", (_, pack) => {
  test.each([
    ['names that leave', [file('../x'), file('/x')], []],
    ['a device and a denied name', [{ name: 'null', type: '3' }, file('.env')], []],
    ['an absolute link, and links to it', [symlink('l', '/etc/localtime'), symlink('m', 'l')], []],
    ['the same in the other order', [symlink('m', 'l'), symlink('l', '/etc/localtime')], []],
    ['a link out, and a file through it', [symlink('l', '../../outside'), file('l/x')], []],
    ['a file through a link that stays', [symlink('l', '.'), file('l/x')], ['l']],
    ['a link that is too long', [symlink('l', 'x/'.repeat(3000))], []],
  ])('leaves out %s', async (_, entries, kept) => {
    const { root, dir, outside } = setUp({}, { deny: ['.env'] });
    const result = await root.extract(pack([file('a'), ...entries, file('z')]), 'd', SKIP);
    const skipped = entries.map(({ name }) => name).filter((name) => !kept.includes(name));
    expect(result).toMatchObject({ files: 2 + kept.length, skipped: skipped.sort() });
    expect(namesIn(join(dir, 'd'))).toEqual(['a', ...kept, 'z']);
    expect([snapshot(dir)['d/z'], fs.readdirSync(dir)]).toEqual(['z', ['d']]);
    expect(snapshot(outside)).toEqual({ 'secret.txt': 'SECRET' });
  });

  test('leaves out what lies beneath a link in the destination', async () => {
    const { root, dir } = setUp({ 'd/lib': { link: '../other' }, other: {} });
    const entries = [file('a'), file('lib/x'), file('lib/y/z'), symlink('l', '/')];
    const result = await root.extract(pack(entries), 'd', SKIP);
    expect(result).toMatchObject({ files: 1, skipped: ['l', 'lib/x', 'lib/y/z'] });
    expect(namesIn(dir)).toEqual(['d', 'd/a', 'd/lib', 'other']);
  });

  test('still refuses damage, and counts what it skips', async () => {
    const { root } = setUp();
    const bomb = pack([file('../x', Buffer.alloc(2000))]);
    const error = await failureOf(() => root.extract(bomb, 'd', { ...SKIP, maxBytes: 1000 }));
    expect(error.code).toBe('limit_exceeded');
    const clash = pack([file('a'), file('a/b')]);
    expect((await failureOf(() => root.extract(clash, 'd', SKIP))).code).toBe('corrupt');
  });
});

test('hard links to a skipped entry are skipped', async () => {
  const { root, dir } = setUp({}, { deny: ['.env'] });
  const links = [hardLink('second', 'first'), hardLink('first', '.env'), hardLink('out', '../x')];
  const { skipped } = await root.extract(tar([...links, file('.env'), file('a')]), '.', SKIP);
  expect([skipped, namesIn(dir)]).toEqual([['.env', 'first', 'out', 'second'], ['a']]);
});

test('a refusal names the option, which takes only its two values', async () => {
  const { root } = setUp();
  const archive = tar([file('../x')]);
  const refusal = await failureOf(() => root.extract(archive, 'd', { unsafe: 'refuse' }));
  expect(refusal.message).toContain("unsafe: 'skip'");
  const error = await failureOf(() => root.extract(archive, 'd', { unsafe: true }));
  expect(error).toMatchObject({ code: 'invalid_option', key: 'unsafe' });
  expect(await root.extract(tar([]), 'd', SKIP)).toEqual({ files: 0, bytes: 0, skipped: [] });
});

describe('names that differ only in case or Unicode form', () => {
  const twins = [file('README'), file('readme'), file('Docs/a'), file('docs/b')];

  test.skipIf(!isLinux)('are extracted on a disk that holds both', async () => {
    const { root, dir } = setUp();
    const entries = [...twins, file('\u00e9'), file('e\u0301'), symlink('Readme', 'readme')];
    expect(await root.extract(tar(entries), '.')).toMatchObject({ files: 7 });
    for (const { name, target } of entries)
      expect(fs.readFileSync(join(dir, name), 'utf8')).toBe(target ?? name);
  });

  test.skipIf(!canMountExfat)(
    'are refused, or the later skipped, on one that does not',
    async () => {
      const { root, dir } = setUp({}, undefined, mountExfat());
      const error = await failureOf(() => root.extract(tar(twins), '.'));
      expect(error).toMatchObject({ code: 'unsafe_archive', entry: 'readme' });
      expect((await root.extract(tar(twins), '.', SKIP)).skipped).toEqual(['docs/b', 'readme']);
      expect(snapshot(dir)).toEqual({ README: 'README', Docs: {}, 'Docs/a': 'Docs/a' });
    },
  );

  test.skipIf(!isLinux).each([
    ['only if case counts', [directory('a/b'), symlink('l', 'a/b'), symlink('out', 'L/../..')]],
    ['by one of two spellings', [directory('ab'), symlink('AB', '.'), symlink('out', 'Ab/..')]],
  ])('cannot hide a link that leads out %s', async (_, entries) => {
    const error = await failureOf(() => setUp().root.extract(tar(entries), 'd'));
    expect(error).toMatchObject({ code: 'unsafe_archive', entry: 'out' });
  });
});

test.skipIf(!isLinux)(
  'what is left after skipping is all safe, and nothing goes unlisted',
  async () => {
    const { root, dir } = setUp();
    const dest = join(dir, 'x/dest');
    const target = fc.array(fc.constantFrom('..', 'd', 'l', 'L', 'm'), {
      minLength: 1,
      maxLength: 3,
    });
    const link = fc.tuple(fc.constantFrom('l', 'L', 'm', 'd/l', 'd/m', 'd/d/l'), target);
    const links = fc.uniqueArray(link, { selector: ([name]) => name, minLength: 3 });
    const property = fc.asyncProperty(links, async (pairs) => {
      const entries = pairs.map(([name, names]) => symlink(name, names.join('/')));
      const { skipped } = await root.extract(tar([directory('d/d'), ...entries]), dest, SKIP);
      const kept = entries.filter(({ name }) => !skipped.includes(name));
      expect(namesIn(dest)).toEqual(['d', 'd/d', ...kept.map(({ name }) => name)].sort());
      for (const place of kept.map(({ name }) => join(dest, name)).filter(fs.existsSync))
        expect(fs.realpathSync.native(place).slice(0, dest.length)).toBe(dest);
      await root.extract(tar([directory('d/d'), ...kept]), 'x/again');
      fs.rmSync(join(dir, 'x'), { recursive: true });
    });
    await fc.assert(property, { seed: 4, numRuns: 100 });
  },
);
