import nodeFs from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { openRoot } from 'rootguard';
import { expect, test } from 'vitest';
import { failureOf, plant, refused, setUp } from '../support/scratch.js';

test('every spelling of a path inside the root reads the same file', () => {
  const { fs, dir } = setUp({ 'a/b.txt': 'B', in: { link: 'a' } });
  plant(dir, { absolute: { link: join(dir, 'a/b.txt') } });
  const absolute = join(dir, 'a/b.txt');
  const spellings = [
    'a/b.txt',
    './a//b.txt',
    'a/../a/b.txt',
    '../root/a/b.txt',
    'in/b.txt',
    'absolute',
  ];
  for (const path of [...spellings, absolute, Buffer.from(absolute), pathToFileURL(absolute)]) {
    expect(fs.readFileSync(path, 'utf8')).toBe('B');
  }
});

test('every way out is refused, whether or not anything is there', async () => {
  const { fs, dir, outside } = setUp({ a: {}, up: { link: '..' }, out: { link: '../outside' } });
  plant(dir, { absolute: { link: outside } });
  for (const name of ['secret.txt', 'missing.txt']) {
    for (const way of ['../outside', 'a/../../outside', 'up/outside', 'out', 'absolute', outside]) {
      expect(await failureOf(() => fs.readFileSync(`${way}/${name}`))).toMatchObject(
        refused('outside'),
      );
    }
  }
});

test('".." is physical: it climbs from where a link leads', () => {
  const { fs } = setUp({ 'a/b': {}, 'a/x': 'in a', x: 'on top', link: { link: 'a/b' } });
  expect(fs.readFileSync('link/../x', 'utf8')).toBe('in a');
  expect(() => fs.readFileSync('missing/../x')).toThrow(/ENOENT/);
  expect(() => fs.readFileSync('x/../x')).toThrow(/ENOTDIR/);
});

test('a root opened through a link takes both spellings, under the same rules', async () => {
  const { top, dir } = setUp({ 'a.txt': 'A', '.env': 'KEY' });
  nodeFs.symlinkSync('root', join(top, 'alias'));
  const root = openRoot(join(top, 'alias'), { deny: ['.env'] });
  expect(root.path).toBe(dir);
  for (const base of [dir, join(top, 'alias')]) {
    expect(root.fs.readFileSync(join(base, 'a.txt'), 'utf8')).toBe('A');
    expect(await failureOf(() => root.fs.readFileSync(join(base, '.env')))).toMatchObject(
      refused('denied'),
    );
  }
  root.close();
});

test('a chain of 40 links is followed, and one of 41 is ELOOP', () => {
  const chain = Array.from({ length: 41 }, (_, i) => [`l${i + 1}`, { link: `l${i}` }]);
  const { fs } = setUp({ l0: 'end', ...Object.fromEntries(chain) });
  expect(fs.readFileSync('l40', 'utf8')).toBe('end');
  expect(() => fs.readFileSync('l41')).toThrow(/ELOOP/);
});

test('closing lets a call in flight finish, and fails later ones', async () => {
  const { root, fs } = setUp({ 'a/b/c.txt': 'C' });
  const sub = root.sub('a');
  const listing = fs.promises.readdir('.', { recursive: true });
  root.close();
  expect(await failureOf(() => fs.promises.stat('a'))).toMatchObject({
    code: 'EBADF',
    syscall: 'stat',
  });
  expect(await listing).toEqual(['a', join('a/b'), join('a/b/c.txt')]);
  expect(() => fs.readFileSync('a/b/c.txt')).toThrow(/EBADF/);
  expect(() => sub.fs.readFileSync('b/c.txt')).toThrow(/EBADF/);
});

test('nothing is made at the part of a path that comes before a ".." which leads nowhere', () => {
  const { fs, dir } = setUp({ c: {}, a: { link: 'c/missing/../c' } });
  expect(() => fs.symlinkSync('x', 'a/link')).toThrow(/ENOENT/);
  expect(nodeFs.readdirSync(join(dir, 'c'))).toEqual([]);
});
