// Text as people, Windows and spreadsheets save it.
import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { failureOf } from '../support/scratch.js';
import { setUpTools } from './set-up.js';

const TEXT = 'name,city\nMüller,Köln\nSmith,York\n';
const latin1 = (text) => Buffer.from(text, 'latin1');
const utf16 = (text) => Buffer.from(text, 'utf16le');
const utf32 = (text) => Buffer.from(Uint32Array.from(text, (one) => one.codePointAt(0)).buffer);
const crlf = (text) => text.replaceAll('\n', '\r\n');
const cr = (text) => text.replaceAll('\n', '\r');

// Each saves a text in one form, and some need `encoding` to be read again.
const FORMS = [
  ['UTF-8', Buffer.from],
  ['CRLF', (text) => Buffer.from(crlf(text))],
  ['CR alone', (text) => Buffer.from(cr(text))],
  ['a byte order mark and CRLF', (text) => Buffer.from(`\ufeff${crlf(text)}`)],
  ['UTF-16LE', (text) => utf16(`\ufeff${crlf(text)}`)],
  ['UTF-16BE and CR alone', (text) => utf16(`\ufeff${cr(text)}`).swap16()],
  ['UTF-32', (text) => utf32(`\ufeff${text}`)],
  ['Windows-1252', (text) => latin1(crlf(text)), 'windows-1252'],
  [
    'Mac Roman',
    (text) => latin1(cr(text).replace(/ü/g, '\x9f').replace(/ö/g, '\x9a')),
    'macintosh',
  ],
  ['UTF-16LE with no mark', utf16, 'utf-16le'],
];

describe.for(FORMS)('a file in %s', ([, save, encoding]) => {
  function setUpFile() {
    const tools = setUpTools({ a: save(TEXT), plain: 'Müller,Bonn\n' }, { cwd: '.' });
    return { ...tools, bytes: () => fs.readFileSync(join(tools.dir, 'a')) };
  }
  const edits = [{ oldText: 'Köln\nSmith', newText: 'Köln\nSchön,Ulm\nSmith' }];
  const edited = TEXT.replace('Smith', 'Schön,Ulm\nSmith');

  test('is read and searched by its lines', async () => {
    const { read_text_file, search_text } = setUpFile();
    const line = await read_text_file({ path: 'a', startLine: 2, endLine: 2, encoding });
    expect(line).toMatch(/^Müller,Köln\r?\n$/);
    const found = await search_text({ pattern: '^Müller,.*n$', encoding });
    expect(found).toBe('a:2:Müller,Köln\nplain:1:Müller,Bonn');
  });

  test('keeps its form in an edit and in a write', async () => {
    const { edit_file, write_file, bytes } = setUpFile();
    await edit_file({ path: 'a', edits, encoding });
    expect(bytes()).toEqual(save(edited));
    await write_file({ path: 'a', content: TEXT, encoding });
    expect(bytes()).toEqual(save(TEXT));
  });

  if (!encoding) return;
  test('makes every tool ask for its encoding', async () => {
    const { bytes, ...tools } = setUpFile();
    expect(await tools.read_text_file({ path: 'a' })).toMatch(/\n\[.*"encoding".*\]$/);
    expect(await tools.read_multiple_files({ paths: ['a'] })).toContain('"encoding"');
    expect(await tools.search_text({ pattern: 'Müller' })).toMatch(
      /missing from: a \(.*"encoding"/,
    );
    await expect(tools.edit_file({ path: 'a', edits })).rejects.toThrow('"encoding"');
    await expect(tools.write_file({ path: 'a', content: TEXT })).rejects.toThrow('"encoding"');
    expect(bytes()).toEqual(save(TEXT));
  });
});

test.for([
  [
    utf16('\ufeffa\r\n'),
    {},
    utf16('\ufeffé\r\n'),
    'form: UTF-16LE with a byte order mark and CRLF',
  ],
  [utf16('\ufeffa\r\n'), { encoding: 'utf8', lineEndings: 'lf' }, 'é\n', 'as UTF-8 with no byte'],
  ['\ufeffa\r\n', { bom: 'remove' }, 'é\r\n', 'no byte order mark and CRLF'],
  ['a\n', { bom: 'add', lineEndings: 'crlf' }, '\ufeffé\r\n', 'a byte order mark and CRLF'],
  ['a\n', { encoding: 'utf-16' }, utf16('\ufeffé\n'), 'UTF-16LE with a byte order mark'],
  ['\ufeffa\n', { content: '\ufeffb\n' }, '\ufeffb\n', 'UTF-8 with a byte order mark'],
  ['a\r\n"b\nc"\r\n', { content: 'd\r\n"e\nf"\r\n' }, 'd\r\n"e\nf"\r\n', /to a$/],
  [latin1('ü\n'), { encoding: 'utf-8' }, 'é\n', 'as UTF-8'],
  [latin1('ü\n'), { content: 'ascii\n' }, 'ascii\n', /to a$/],
])('write_file over %j with %j', async ([before, input, after, result]) => {
  const { dir, write_file } = setUpTools({ a: before });
  expect(await write_file({ path: 'a', content: 'é\n', ...input })).toMatch(result);
  expect(fs.readFileSync(join(dir, 'a'))).toEqual(Buffer.from(after));
});

test('text that was read with losses, or is not well formed, is never written', async () => {
  const { dir, write_file } = setUpTools({ a: latin1('Köln') });
  for (const content of ['K\ufffdln', '\ud83d'])
    await failureOf(() => write_file({ path: 'a', content, encoding: 'utf-8' }));
  expect(fs.readFileSync(join(dir, 'a'))).toEqual(latin1('Köln'));
});

test('edit_file matches accents that the file has as separate characters, and keeps to that', async () => {
  const { dir, edit_file } = setUpTools({ a: 'in Köln, José'.normalize('NFD') });
  await edit_file({ path: 'a', edits: [{ oldText: 'Köln', newText: 'Köln-Süd' }] });
  expect(fs.readFileSync(join(dir, 'a'), 'utf8')).toBe('in Köln-Süd, José'.normalize('NFD'));
});

describe('search_text', () => {
  const NFD = 'Müller'.normalize('NFD');
  test.for([
    ['decomposed accents in the file', `x\n${NFD}\n`, 'Müller', `a:2:${NFD}`],
    ['decomposed accents in the pattern', 'Müller\n', NFD, 'a:1:Müller'],
    ['a stray NUL', 'x\0y\nMüller\n', 'Müller', 'a:2:Müller'],
    ['a NUL at the end', 'Müller\n\0', 'Müller', 'a:1:Müller'],
    ['a late line', `${'日本語\r\n'.repeat(100_000)}Müller`, '^Müller$', 'a:100001:Müller'],
  ])('finds text despite %s', async ([, a, pattern, found]) => {
    expect(await setUpTools({ a }, { cwd: '.' }).search_text({ pattern })).toBe(found);
  });

  test('names a binary file only if it holds the words', async () => {
    const { search_text } = setUpTools({ a: '\0\0\0needle', b: '\0\0\0hay' });
    expect(await search_text({ pattern: 'needle' })).toMatch(/missing from: a \(binary[^)]*\)\. /);
  });
});
