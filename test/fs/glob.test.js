import nodeFs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { failureOf, refused, setUp } from '../support/scratch.js';

const TREE = Object.fromEntries(
  [
    'a.js',
    'b.ts',
    '.hidden.js',
    'src/a.js',
    'src/(x)/p.js',
    'src/lib/c.js',
    'src/lib/d.txt',
    'src/.cache/e.js',
    'test/1.js',
    'test/2.js',
    'test/10.js',
  ].map((name) => [name, '']),
);
const slashed = (paths) => paths.map((path) => path.replaceAll('\\', '/')).sort();

// Where this Node has its own glob, each row is checked against that too.
test.each([
  ['*.js', {}, 'a.js'],
  ['.*', {}, '.hidden.js'],
  ['**/?.js', { cwd: 'src' }, '(x)/p.js a.js lib/c.js'],
  ['src/**', {}, 'src src/(x) src/(x)/p.js src/a.js src/lib src/lib/c.js src/lib/d.txt'],
  ['**/', {}, '. src src/(x) src/lib test'],
  ['*/', {}, 'src test'],
  ['{src/lib,test}/[1c].js', {}, 'src/lib/c.js test/1.js'],
  ['test/{1..2}.js', {}, 'test/1.js test/2.js'],
  ['./src/*/*.@(js|txt)', {}, 'src/(x)/p.js src/lib/c.js src/lib/d.txt'],
  ['src/(x)/*', {}, 'src/(x)/p.js'],
  ['test/!(1).js', {}, 'test/10.js test/2.js'],
  ['src/**/.cache/*', {}, 'src/.cache/e.js'],
  ['../*.ts', { cwd: 'src' }, '../b.ts'],
  [['b.ts', 'missing', '*.ts'], {}, 'b.ts'],
  ['**/*.js', { exclude: ['src/lib/**', 'test'] }, 'a.js src/(x)/p.js src/a.js'],
  ['*', { exclude: ['src/**'] }, 'a.js b.ts src test'],
  ['*/', { exclude: ['src/**'] }, 'test'],
  ['src/**', { exclude: ['src/**'] }, ''],
  ['*', { cwd: 'missing' }, ''],
])('%j with %j', async (pattern, options, found) => {
  const { fs, dir } = setUp(TREE);
  expect(slashed(fs.globSync(pattern, options)).join(' ')).toBe(found);
  if (!nodeFs.globSync) return;
  expect(
    slashed(nodeFs.globSync(pattern, { ...options, cwd: join(dir, options.cwd ?? '.') })).join(' '),
  ).toBe(found);
});

test('the promise form iterates, and can give Dirents and take a function to exclude', async () => {
  const { fs, dir } = setUp(TREE);
  const found = [];
  const options = { withFileTypes: true, exclude: ({ name }) => name === 'lib' };
  for await (const entry of fs.promises.glob(`${dir}/src/**/?.js`, options))
    found.push([entry.parentPath, entry.name, entry.isFile()]);
  expect(found).toEqual([
    [join(dir, 'src'), 'a.js', true],
    [join(dir, 'src/(x)'), 'p.js', true],
  ]);
});

test('links are followed where a pattern names them, while they stay inside', async () => {
  const { fs } = setUp({
    'real/a': '',
    in: { link: 'real' },
    out: { link: '../outside' },
    'real/loop': { link: '..' },
  });
  expect(slashed(fs.globSync(['*/*', 'in/a*', '*/loop/i*']))).toEqual([
    'in/a',
    'real/a',
    'real/loop',
    'real/loop/in',
  ]);
  expect(slashed(fs.globSync('**/a'))).toEqual(['real/a']);
  expect(slashed(fs.globSync('**/a', { followSymlinks: true }))).toEqual(['in/a', 'real/a']);
  expect(fs.globSync('out/*')).toEqual([]);
  expect(await failureOf(() => fs.globSync('../outside/*'))).toMatchObject(refused('outside'));
});
