import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isWindows } from '../support/platform.js';
import { failureOf, plant, refused } from '../support/scratch.js';
import { allPages, setUpTools } from './set-up.js';

test('the pages of any range of any text add up to just those lines', async () => {
  const { dir, read_text_file } = setUpTools({}, { maxOutput: 1000 });
  const line = fc.tuple(fc.constantFrom('', 'a', 'é', '日', '🌱', '\r.'), fc.nat(700));
  const count = fc.integer({ min: 1, max: 9 });
  const texts = fc.array(line, { minLength: 9, maxLength: 12 });
  const check = async (shapes, from, n, last) => {
    const lines = [...shapes.map(([unit, times]) => `${unit.repeat(times)}\n`), last];
    fs.writeFileSync(join(dir, 'f'), lines.join(''));
    const read = async (range) =>
      (await allPages(read_text_file, { path: 'f', ...range })).join('');
    expect(await read({})).toBe(lines.join(''));
    expect(await read({ tail: n })).toBe(lines.slice(-n).join(''));
    expect(await read({ head: n })).toBe(lines.slice(0, n).join('').slice(0, -1));
    const range = { startLine: from, endLine: from + n - 1 };
    expect(await read(range)).toBe(lines.slice(from - 1, from + n - 1).join(''));
  };
  const endings = fc.constantFrom('end', 'end\n', '\n');
  await fc.assert(fc.asyncProperty(texts, count, count, endings, check), { seed: 7, numRuns: 60 });
});

test('lines are found far into a file that is not read whole', async () => {
  const lines = Array.from({ length: 300_000 }, (_, i) => `line ${i + 1}\n`);
  const { read_text_file } = setUpTools({ log: lines.join('') });
  const read = (range) => read_text_file({ path: 'log', ...range });
  expect(await read({ startLine: 250_000, endLine: 250_001 })).toBe('line 250000\nline 250001\n');
  expect(await read({ tail: 5000 })).toBe(lines.slice(-5000).join(''));
  expect(await read({ startLine: 300_001 })).toContain('the file ends with line 300000');
});

test('UTF-16 reads as text at any size, and other encodings say what they are not', async () => {
  const text = `${'Grüße 🌱\r\n'.repeat(20_000)}end`;
  const little = Buffer.from(`\ufeff${text}`, 'utf16le');
  const { read_text_file } = setUpTools({
    little,
    big: Buffer.from(little).swap16(),
    latin1: Buffer.from('Grüße', 'latin1'),
  });
  for (const path of ['little', 'big'])
    expect((await allPages(read_text_file, { path })).join('')).toBe(text);
  expect(await read_text_file({ path: 'latin1' })).toMatch(/^Gr\ufffd+e\n\n\[This is not UTF-8/);
});

test('several files share one limit, and a failure stops none', async () => {
  const tree = { a: 'A', '.env': 'KEY', big: 'x'.repeat(5000), z: 'Z' };
  const tools = setUpTools(tree, { maxOutput: 1000, rules: { deny: ['.env'] } });
  const text = await tools.read_multiple_files({ paths: Object.keys(tree) });
  expect(text).toMatch(/^a:\nA\n\n---\n\.env: Error - EACCES.*denied.*\n---\nbig:\nx{700,900}\n/);
  expect(text).toMatch(/offset: \d+\.\]\n+\[Cut after 3 of 4 files.*last 1 of the paths\.\]$/);
});

test('many files come in order, and one past the cut does not count as seen', async () => {
  const names = Array.from({ length: 40 }, (_, i) => `file-${i}`);
  const tree = Object.fromEntries(names.map((name) => [name, name]));
  const all = await setUpTools(tree).read_multiple_files({ paths: names });
  expect(all).toBe(names.map((name) => `${name}:\n${name}\n`).join('\n---\n'));

  const { dir, ...tools } = setUpTools({ big: 'x'.repeat(5000), z: 'old' }, { maxOutput: 1000 });
  await tools.read_text_file({ path: 'z' });
  plant(dir, { z: 'theirs' });
  expect(await tools.read_multiple_files({ paths: ['big', 'z'] })).not.toContain('theirs');
  const error = await failureOf(() => tools.write_file({ path: 'z', content: 'mine' }));
  expect(error.code).toBe('version_conflict');
});

test.skipIf(isWindows)('a file is no directory, so a slash after its name fails', async () => {
  const { get_file_info, read_text_file } = setUpTools({ a: 'A' });
  for (const look of [get_file_info, read_text_file]) {
    for (const path of ['a/', 'a/.'])
      expect(await failureOf(() => look({ path }))).toMatchObject({ code: 'ENOTDIR' });
  }
});

test.for([10, 300_000])('a file of %i bytes is not read if hard links are denied', async (size) => {
  const { dir, ...tools } = setUpTools({ a: 'x'.repeat(size) }, { rules: { hardLinks: 'deny' } });
  fs.linkSync(join(dir, 'a'), join(dir, 'b'));
  for (const read of [tools.read_text_file, tools.read_media_file])
    expect(await failureOf(() => read({ path: 'b' }))).toMatchObject(refused('hard_link'));
});

test.skipIf(isWindows)('a FIFO is refused without waiting for a writer', async () => {
  const { dir, read_text_file, read_media_file, search_text } = setUpTools();
  execFileSync('mkfifo', [join(dir, 'pipe')]);
  for (const read of [read_text_file, read_media_file])
    expect(await failureOf(() => read({ path: 'pipe' }))).toMatchObject(refused('special_file'));
  expect(await search_text({ path: '.', pattern: 'x' })).toBe('No matches found');
});
