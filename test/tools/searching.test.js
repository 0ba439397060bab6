import fs from 'node:fs';
import { join, sep } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { hasSymlinks, isLinux, isWindows } from '../support/platform.js';
import { failureOf } from '../support/scratch.js';
import { allPages, setUpTools } from './set-up.js';

const many = (count, nameOf, content = '') =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [nameOf(1000 + i), content]));

const relativeTo = (dir, text) => text.replaceAll(dir + sep, '').replaceAll(sep, '/');

test('no tool shows what is denied or lies behind a link out', async () => {
  const tree = {
    'src/a.txt': 'public',
    'src/.env': 'SECRET',
    'keys/id': 'SECRET',
    out: { link: '../outside' },
    file: { link: '../outside/secret.txt' },
    alias: { link: 'src/.env' },
  };
  const tools = setUpTools(tree, { rules: { deny: ['.env', '/keys'] } });
  const shown = await Promise.all([
    tools.list_directory({ path: 'src' }),
    tools.list_directory_with_sizes({ path: '.' }),
    tools.directory_tree({ path: '.' }),
    tools.search_files({ path: '.', pattern: '**' }),
    tools.search_text({ path: '.', pattern: '.' }),
  ]);
  expect(shown.join()).not.toMatch(/secret|\.env|keys/i);
  expect(shown[1]).toContain('Combined size: 0 B');
  expect(relativeTo(tools.dir, shown[4])).toBe('src/a.txt:1:public');
  for (const path of ['out', 'file', 'alias', 'keys', '..'])
    expect((await failureOf(() => tools.search_text({ path, pattern: '.' }))).code).toBe('EACCES');
});

test.skipIf(!hasSymlinks)('a parent that turns into a link shows no denied file', async () => {
  const tree = { 'open/key': 'public', 'vault/key': 'SECRET' };
  const { dir, search_text } = setUpTools(tree, { rules: { deny: ['vault/key'] } });
  const at = (name) => join(dir, name);
  const outcomes = new Set();
  for (let turns = 0; turns < 12; turns++) {
    const searching = search_text({ path: 'open/key', pattern: '.' }).catch(({ code }) => code);
    for (let i = 0; i < turns; i++) await setImmediate();
    fs.renameSync(at('open'), at('aside'));
    fs.symlinkSync('vault', at('open'));
    outcomes.add(relativeTo(dir, await searching));
    fs.unlinkSync(at('open'));
    fs.renameSync(at('aside'), at('open'));
  }
  expect([...outcomes].join()).toContain('EACCES');
  expect([...outcomes].join()).not.toContain('SECRET');
});

test('pages hold every entry once, in order', async () => {
  const tree = many(500, (i) => `file-${i}`, 'hit\nhit\n');
  const tools = setUpTools(tree, { maxOutput: 3000 });
  const names = Object.keys(tree);
  const all = async (tool, input) => {
    const pages = await allPages(tool, { path: '.', ...input });
    expect(pages.length).toBeGreaterThan(2);
    return pages.join('\n').match(/file-\d+(:\d)?/g);
  };
  expect(await all(tools.list_directory)).toEqual(names);
  expect(await all(tools.list_directory_with_sizes)).toEqual(names);
  expect(await all(tools.search_files, { pattern: '*' })).toEqual(names);
  expect(await all(tools.search_text, { pattern: 'hit' })).toEqual(
    names.flatMap((name) => [`${name}:1`, `${name}:2`]),
  );
});

test('a cut tree keeps its upper levels and marks what holds more', async () => {
  const tree = { ...many(100, (i) => `a/b/${i}`), 'z/last': '', empty: {} };
  const { directory_tree } = setUpTools(tree, { maxOutput: 2000 });
  const [json, note] = (await directory_tree({ path: '.' })).split('\n\n');
  expect(json.length).toBeLessThanOrEqual(2000);
  expect(note).toContain('Call directory_tree on one of them');
  const [a, empty, z] = JSON.parse(json);
  expect([a, a.children[0], empty, z].map(({ truncated }) => truncated === true)).toEqual([
    false,
    true,
    false,
    false,
  ]);
  expect(z.children).toEqual([{ name: 'last', type: 'file' }]);
  expect(JSON.parse(await directory_tree({ path: 'a', depth: 1 }))).toEqual([
    { name: 'b', type: 'directory', children: [], truncated: true },
  ]);
});

test('a tree that is too large when indented comes whole, with an entry on each line', async () => {
  const odd = isWindows ? {} : { 'a/"},{"name"': '', 'a/b\\\n/\x01': '' };
  const tree = { ...many(30, (i) => `a/b/${i}`), 'a/été': '', 'a/z/deep': {}, last: '', ...odd };
  const show = (maxOutput) => setUpTools(tree, { maxOutput }).directory_tree({ path: '.' });
  const [indented, bare] = [await show(100_000), await show(2000)];
  expect(indented).toBe(JSON.stringify(JSON.parse(bare), null, 2));
  expect(bare.split('\n').slice(0, 2)).toEqual([
    '[',
    '{"name":"a","type":"directory","children":[',
  ]);
  expect(bare.split('\n')).toHaveLength(indented.match(/"type"/g).length + 1);
});

test.skipIf(isWindows)('a tree keeps to its limit whatever its names need in JSON', async () => {
  const tree = many(100, (i) => `${'\x01é"'.repeat(20)}${i}`);
  const text = await setUpTools(tree, { maxOutput: 2000 }).directory_tree({ path: '.' });
  const size = Buffer.byteLength(text.split('\n\n')[0]);
  expect(size).toBeLessThanOrEqual(2000);
  expect(size).toBeGreaterThan(1700);
});

test('a tree is cut at a hundred levels', async () => {
  const { directory_tree } = setUpTools({ [`${'d/'.repeat(101)}f`]: '' });
  const [json, note] = (await directory_tree({ path: '.' })).split('\n\n');
  let [last] = JSON.parse(json);
  for (let level = 1; level < 100; level++) [last] = last.children;
  expect(last).toEqual({ name: 'd', type: 'directory', children: [], truncated: true });
  expect(note).toContain('Call directory_tree on one of them');
});

test.skipIf(!isLinux)('an odd name stays one line, in a form that can be passed back', async () => {
  const { dir, list_directory, read_text_file } = setUpTools({ 'a\n[DIR] b': '1' });
  fs.writeFileSync(Buffer.from(`${dir}/\xfcber`, 'latin1'), '2');
  const lines = (await list_directory({ path: '.' })).split('\n');
  expect(lines).toEqual(['[FILE] "a\\n[DIR] b"', '[FILE] "\\udcfcber"']);
  const paths = lines.map((line) => JSON.parse(line.slice(7)));
  expect(await Promise.all(paths.map((path) => read_text_file({ path })))).toEqual(['1', '2']);
});

test.skipIf(isWindows || process.getuid() === 0)('a closed directory is named', async () => {
  const { dir, search_files } = setUpTools({ closed: {}, 'open/a': '' });
  fs.chmodSync(join(dir, 'closed'), 0);
  const text = await search_files({ path: '.', pattern: '**/a' });
  fs.chmodSync(join(dir, 'closed'), 0o700);
  expect(relativeTo(dir, text)).toBe('open/a\n\n[Could not look in: closed (EACCES).]');
});

describe('search_text', () => {
  const tree = {
    'a.js': 'one\nTwo (2)\nthree\nfour\ntwo\n',
    'lib/crlf.md': '\ufefftwo\r\n',
    'lib/utf16.md': Buffer.from('\ufefftwo\r\nÉté\r\n', 'utf16le'),
    '.git/config': 'two',
    'lib/wide': `${'x'.repeat(200_000)}needle${'x'.repeat(1000)}`,
  };

  test.for([
    [{ pattern: '^two$' }, ['a.js:5:two', 'lib/crlf.md:1:two', 'lib/utf16.md:1:two']],
    [{ pattern: 'two', ignoreCase: true, include: '*.js' }, ['a.js:2:Two (2)', 'a.js:5:two']],
    [{ pattern: 'two', include: '!*.md' }, ['a.js:5:two']],
    [{ pattern: 'o (2', literal: true }, ['a.js:2:Two (2)']],
    [{ pattern: String.raw`^\p{Lu}té` }, ['lib/utf16.md:2:Été']],
    [{ pattern: String.raw`one\-?`, excludePatterns: ['lib'] }, ['a.js:1:one']],
    [{ pattern: 'two', excludePatterns: ['*.md'] }, ['a.js:5:two']],
    [{ pattern: 'two', path: '.git' }, ['.git/config:1:two']],
    [
      { pattern: 'one|Two', path: 'a.js', context: 1 },
      ['a.js:1:one', 'a.js:2:Two (2)', 'a.js-3-three'],
    ],
    [{ pattern: 'four', context: 1 }, ['a.js-3-three', 'a.js:4:four', 'a.js-5-two']],
    [{ pattern: '^$' }, ['No matches found']],
    [{ pattern: 'needle' }, [`lib/wide:1:…${'x'.repeat(100)}needle${'x'.repeat(294)}…`]],
  ])('%j', async ([input, lines]) => {
    const { dir, search_text } = setUpTools(tree);
    expect(relativeTo(dir, await search_text({ path: '.', ...input })).split('\n')).toEqual(lines);
  });

  test('looks in large files too, and names one beyond the limit', async () => {
    const large = many(4, (i) => `${i}`, `${'x'.repeat(5_000_000)}\nneedle`);
    const { dir, search_text } = setUpTools({ ...large, huge: '' }, { cwd: '.' });
    fs.truncateSync(join(dir, 'huge'), 2 ** 26 + 1);
    const lines = Object.keys(large).map((name) => `${name}:2:needle\n`);
    expect(await search_text({ pattern: 'needle' })).toBe(
      `${lines.join('')}\n[Could not look in: huge (over 64 MiB).]`,
    );
  });

  test('explains a pattern that is no regular expression', async () => {
    const error = await failureOf(() => setUpTools().search_text({ path: '.', pattern: 'f(' }));
    expect(error.message).toMatch(/Unterminated group.*set literal/);
  });
});

test('a pattern that would run for years is stopped, and the next search works', async () => {
  const { search_text } = setUpTools({ a: `${'a'.repeat(100)} b` });
  const error = await failureOf(() => search_text({ path: '.', pattern: '^(a+)+b' }));
  expect(error).toMatchObject({
    code: 'limit_exceeded',
    message: expect.stringMatching('simpler'),
  });
  expect(await search_text({ path: '.', pattern: 'a' })).toContain('aaa');
});

test('a search ends when its call is aborted', async () => {
  const { search_text } = setUpTools({ a: 'x' });
  const controller = new AbortController();
  const searching = search_text({ path: '.', pattern: 'x' }, { abortSignal: controller.signal });
  controller.abort();
  await expect(searching).rejects.toMatchObject({ name: 'AbortError' });
});
