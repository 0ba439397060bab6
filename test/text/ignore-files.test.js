import { execFileSync, spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { IgnoreFiles } from '../../src/git/ignore-files.ts';
import { isWindows } from '../support/platform.js';
import { plant, scratch } from '../support/scratch.js';

const DIRECTORIES = ['a', 'b', 'a/a', 'a/b', 'a/b/c[d]', 'b/é'];
const NAMES = ['x', 'x.c', 'ab.o', '#x', '!x', 'éx', 'x ', 'a+(b)'];
const FILES = ['', ...DIRECTORIES.map((path) => `${path}/`)].flatMap((above) =>
  NAMES.map((name) => above + name),
);
const PARTS = String.raw`a|b|x|*|**|*.c|*.[co]|a*|?|??|??x|é*|\#x|#x|\!x|x\ |[!a]|[[:alpha:]]|c\[d]|a+(*|*b*|[]x]`;

const rule = fc
  .tuple(
    fc.constantFrom('', '', '!', '/', '!/'),
    fc.array(fc.constantFrom(...PARTS.split('|')), { minLength: 1, maxLength: 2 }),
    fc.constantFrom('', '', '/', '  ', '/ '),
    fc.constantFrom('\n', '\r\n'),
  )
  .map(([start, parts, end, ending]) => start + parts.join('/') + end + ending);
const text = fc
  .tuple(fc.constantFrom('', '\ufeff'), fc.array(rule, { maxLength: 4 }))
  .map(([mark, rules]) => mark + rules.join(''));

test.skipIf(isWindows)('ignore files in several directories ignore what git says they do', () => {
  const cwd = plant(scratch(), Object.fromEntries(FILES.map((path) => [path, ''])));
  execFileSync('git', ['init', '-q'], { cwd });
  const places = ['.', 'a', 'a/b', 'a/b/c[d]', 'b/é'];
  const paths = [...DIRECTORIES, ...FILES];
  let ignored = 0;
  const property = fc.property(text, fc.tuple(...places.map(() => text)), (exclude, texts) => {
    const rules = new IgnoreFiles([exclude]);
    plant(cwd, { '.git/info/exclude': exclude });
    for (const [i, place] of places.entries()) {
      plant(cwd, { [`${place}/.gitignore`]: texts[i] });
      rules.add(place, texts[i]);
    }
    const options = { cwd, input: paths.join('\0'), encoding: 'utf8' };
    const settings = ['-c', 'core.excludesFile=', '-c', 'core.ignoreCase=false'];
    const { stdout } = spawnSync('git', [...settings, 'check-ignore', '-z', '--stdin'], options);
    const ours = paths.filter((path) => rules.ignores(path, DIRECTORIES.includes(path)));
    expect(ours).toEqual(stdout.split('\0').slice(0, -1));
    ignored += ours.length;
  });
  fc.assert(property, { seed: 14, numRuns: Number(process.env.ROOTGUARD_RUNS ?? 100) });
  expect(ignored).toBeGreaterThan(500);
});

test('an ignore file that is added late still counts', () => {
  const rules = new IgnoreFiles();
  expect(rules.ignores('a/b/c', false)).toBe(false);
  rules.add('a', 'c\n');
  expect(rules.ignores('a/b/c', false)).toBe(true);
});

test('rules that are malformed or absurdly long leave the others in force', () => {
  const rules = new IgnoreFiles();
  const odd = [
    '[z-a]',
    '(',
    '\\',
    'x'.repeat(100_000),
    `${'*a'.repeat(2000)}*b`,
    '?'.repeat(4000),
    `${'**/a/'.repeat(800)}b`,
  ];
  rules.add('d', [...odd, 'hit', '[[]*'].join('\n'));
  expect(rules.ignores('d/hit', false)).toBe(true);
  expect(rules.ignores(`d/${'a/'.repeat(50)}${'a'.repeat(200)}`, false)).toBe(false);
});
