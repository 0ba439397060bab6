import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { failureOf, setUp } from '../support/scratch.js';

const hex = (digits) => Buffer.from(digits, 'hex');
const latin1 = (text) => Buffer.from(text, 'latin1');
const namesEncoding = { code: 'unsupported_format', message: expect.stringMatching(/encoding/) };

/** An encoder that owes nothing to the library: ASCII, and the codes of a few other characters. */
const byTable = (table) => (text) => {
  const codes = [...text].map((one) =>
    one < '\x80' ? latin1(one) : table[one] && hex(table[one]),
  );
  return codes.includes(undefined) ? undefined : Buffer.concat(codes);
};
const utf16 = (text) => Buffer.from(text, 'utf16le');
const LATIN = { ç: 'e7', ã: 'e3', '€': '80', '’': '92' };
// Several of these end in the byte of an ASCII character: \, A or |.
const JAPANESE = { 表: '955c', ソ: '835c', ア: '8341', ポ: '837c', あ: '82a0', ｱ: 'b1' };
const CHINESE = { 中: 'd6d0', 乗: '815c', 丄: '8141', 文: 'cec4', 亅: '817c' };
const ANY = ['é', '表', '😀', 'ç', '上'];

const FORMS = [
  ['utf-8', '', ANY, Buffer.from],
  ['utf-8', '\ufeff', ANY, Buffer.from],
  ['utf-16le', '\ufeff', ANY, utf16],
  ['utf-16be', '\ufeff', ANY, (text) => utf16(text).swap16()],
  ['utf-16le', '', ANY, utf16],
  ['utf-16be', '', ANY, (text) => utf16(text).swap16()],
  ['windows-1252', '', Object.keys(LATIN), byTable(LATIN)],
  ['shift_jis', '', Object.keys(JAPANESE), byTable(JAPANESE)],
  ['gbk', '', Object.keys(CHINESE), byTable(CHINESE)],
];

test.for(FORMS)(
  'in %s with the mark %j, an edit gives the right bytes or a refusal',
  async (form) => {
    const [name, mark, letters, encode] = form;
    const { root, dir } = setUp();
    const textOf = (units, minLength, maxLength) =>
      fc.string({ unit: fc.constantFrom(...units), minLength, maxLength });
    const own = [...letters, ...'\\A| x=\n'];
    const content = textOf(own, 4, 30).map((text) => `${letters[0]}=${text}\n`);
    const oldText = fc.oneof(textOf(own, 1, 2), textOf([...'\\A|x='], 1, 1));
    const newText = fc.oneof(textOf([...own, '😀'], 0, 3), textOf([...'ab\\'], 0, 3));
    const landed = { with: 0, without: 0 };

    async function check(text, oldText, newText) {
      const before = encode(mark + text);
      const after = text.includes(oldText)
        ? encode(mark + text.split(oldText).join(newText))
        : undefined;
      for (const encoding of [name, undefined]) {
        fs.writeFileSync(join(dir, 'a'), before);
        const edits = [{ oldText, newText, all: true }];
        const { code, message } = await root
          .edit('a', edits, { encoding, durable: false })
          .catch((error) => error);
        expect(fs.readFileSync(join(dir, 'a'))).toEqual(code ? before : after);
        if (!code) landed[encoding ? 'with' : 'without']++;
        else if (text.includes(oldText)) expect({ code, message }).toMatchObject(namesEncoding);
        if (encoding || mark || name === 'utf-8')
          expect(code === undefined).toBe(after !== undefined);
      }
    }
    const numRuns = Number(process.env.ROOTGUARD_RUNS ?? 80);
    await fc.assert(fc.asyncProperty(content, oldText, newText, check), { seed: 17, numRuns });
    expect(landed.with).toBeGreaterThan(10);
    expect(landed.without > 0).toBe(mark !== '' || !name.startsWith('utf-16'));
  },
);

describe('an edit', () => {
  test('that would mix UTF-8 into a Windows-1252 file needs its encoding', async () => {
    const { root, dir } = setUp({ a: latin1('ação: sim\n') });
    const edits = [{ oldText: 'sim', newText: 'não' }];
    for (const options of [{}, { encoding: 'utf8' }])
      expect(await failureOf(() => root.edit('a', edits, options))).toMatchObject(namesEncoding);
    const { diff } = await root.edit('a', edits, { encoding: 'windows-1252' });
    expect(diff).toContain('-ação: sim\n+ação: não\n');
    expect(fs.readFileSync(join(dir, 'a'))).toEqual(latin1('ação: não\n'));
  });

  test.for([
    ['a character that the encoding lacks', latin1('a\xe9'), '→', 'cp1252', /no "→" \(U\+2192\)/],
    ['a character that would come back as another', latin1('a'), '¥', 'shift_jis', /U\+00A5/],
    ['bytes that are not valid', hex('6181'), 'b', 'shift_jis', /not valid shift_jis/],
    ['the second of two codes for a character', hex('61879a'), 'b', 'cp932', /write differently/],
  ])('is refused for %s', async ([, bytes, newText, encoding, message]) => {
    const { root, dir } = setUp({ a: bytes });
    await expect(root.edit('a', [{ oldText: 'a', newText }], { encoding })).rejects.toThrow(
      message,
    );
    expect(fs.readFileSync(join(dir, 'a'))).toEqual(bytes);
  });

  test.for([
    ['a stray NUL', latin1('a=1\nb\0c\n'), latin1('a=2\nb\0c\n')],
    ['the mark of UTF-32', hex('fffe000031000000'), hex('fffe000032000000')],
  ])('needs no encoding in a file with %s', async ([, before, after]) => {
    const { root, dir } = setUp({ a: before });
    await root.edit('a', [{ oldText: '1', newText: '2' }]);
    expect(fs.readFileSync(join(dir, 'a'))).toEqual(after);
  });

  test('that misses only by its accents says so', async () => {
    const { root } = setUp({ a: 'Herr Müller\n'.normalize('NFD') });
    const edits = [{ oldText: 'Herr Müller', newText: '' }];
    await expect(root.edit('a', edits)).rejects.toThrow('accents');
  });

  test('of a file beyond the limit is refused', async () => {
    const { root, dir } = setUp({ a: 'x' });
    fs.truncateSync(join(dir, 'a'), 2 ** 28 + 1);
    const error = await failureOf(() => root.edit('a', [{ oldText: 'x', newText: 'y' }]));
    expect(error).toMatchObject({
      code: 'limit_exceeded',
      message: expect.stringMatching('256 MiB'),
    });
  });
});

test.for([
  ['shift_jis', hex('955c'), '表'],
  ['windows-1252', hex('80'), '€'],
  ['latin1', hex('80'), '\x80'],
  ['utf-16', utf16('\ufeffé'), '\ufeffé'],
  ['utf8', Buffer.from('\ufeffé'), '\ufeffé'],
])('what is read as %s is written back as the same bytes', async ([encoding, bytes, text]) => {
  const { root } = setUp({ a: bytes });
  const { data, version } = await root.read('a', encoding);
  expect([data, (await root.read('a', { encoding })).data]).toEqual([text, text]);
  expect(await root.write('a', data, { encoding })).toEqual({ version });
});

test('a write with an encoding keeps its place among the calls', async () => {
  const { root } = setUp();
  await Promise.all([root.write('a', 'first', { encoding: 'gbk' }), root.write('a', 'second')]);
  expect((await root.read('a', 'utf8')).data).toBe('second');
});

test('a read that would garble the text is refused', async () => {
  const { root } = setUp({ latin: latin1('ação'), wide: utf16('\ufeffa') });
  expect(await failureOf(() => root.read('latin', 'utf8'))).toMatchObject(namesEncoding);
  await expect(root.read('wide', 'windows-1252')).rejects.toThrow('byte order mark of utf-16le');
  expect((await root.read('latin', 'hex')).data).toBe('61e7e36f');
});

test.for(['ansi', 'base64', '', 1252])(
  '%j is no encoding to edit or write in',
  async (encoding) => {
    const { root } = setUp({ a: 'a' });
    const refused = { code: 'invalid_option', key: 'encoding' };
    await expect(root.write('a', 'b', { encoding })).rejects.toMatchObject(refused);
    const edits = [{ oldText: 'a', newText: 'b' }];
    await expect(root.edit('a', edits, { encoding })).rejects.toMatchObject(refused);
    await expect(root.write('a', hex('62'), { encoding: 'gbk' })).rejects.toMatchObject(refused);
  },
);
