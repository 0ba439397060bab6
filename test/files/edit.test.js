import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { isWindows } from '../support/platform.js';
import { failureOf, plant, refused, scratch, setUp, snapshot } from '../support/scratch.js';

const latin1 = (text) => Buffer.from(text, 'latin1');
const change = (oldText, newText, all) => ({ oldText, newText, all });

async function edited(content, ...edits) {
  const { root, dir } = setUp({ a: content });
  const { version } = await root.edit('a', edits);
  const bytes = fs.readFileSync(join(dir, 'a'));
  expect(version).toBe(createHash('sha256').update(bytes).digest('hex'));
  return typeof content === 'string' ? bytes.toString() : bytes;
}

async function refusalOf(content, ...edits) {
  const { root, dir } = setUp({ a: content });
  const error = await failureOf(() => root.edit('a', edits));
  expect(fs.readFileSync(join(dir, 'a')).equals(Buffer.from(content))).toBe(true);
  expect(fs.readdirSync(dir)).toEqual(['a']);
  return error;
}

describe('line endings', () => {
  const crlf = 'red\r\ngreen\r\nblue\r\n';
  test.each([
    [crlf, 'red\ngreen', 'red\namber\ngreen', 'red\r\namber\r\ngreen\r\nblue\r\n'],
    [crlf, 'red', 'red\namber', 'red\r\namber\r\ngreen\r\nblue\r\n'],
    [crlf, 'red\r\ngreen', 'a\r\nb', 'a\r\nb\r\nblue\r\n'],
    [crlf, '\ngreen', '', 'red\r\nblue\r\n'],
    [crlf, '\ngreen\r\n', '\nx\n', 'red\r\nx\r\nblue\r\n'],
    ['one\ntwo\r\n10%\r90%\nend\n', 'end', 'fin', 'one\ntwo\r\n10%\r90%\nfin\n'],
    ['a\nb\n', 'a\r\nb', 'c\r\nd', 'c\nd\n'],
    ['a\r\nb a\nb', 'a\r\nb', 'c', 'c a\nb'],
    ['a\r\nlast', 'last', 'b\nc', 'a\r\nb\r\nc'],
    ['a\rb\rc\r', 'a\nb', 'a\nx\r\nb', 'a\rx\rb\rc\r'],
    ['only', 'only', 'b\r\nc\n', 'b\r\nc\n'],
    ['\ufeffa\r\n', 'a\n', 'b\n', '\ufeffb\r\n'],
  ])('in %j, %j to %j gives %j', async (content, oldText, newText, result) => {
    expect(await edited(content, change(oldText, newText))).toBe(result);
  });

  test('each match takes the ending of its own line', async () => {
    expect(await edited('x\nx\r\nx', change('x', '1\n2', true))).toBe('1\n2\n1\r\n2\r\n1\r\n2');
  });
});

describe('encodings', () => {
  test('Latin-1 bytes survive', async () => {
    const result = await edited(latin1('# Gr\xfc\xdfe\nport=1\n'), change('port=1', 'port=2'));
    expect(result).toEqual(latin1('# Gr\xfc\xdfe\nport=2\n'));
    const error = await refusalOf(result, change('Grüße', 'Hello'));
    expect(error.message).toMatch(/not UTF-8/);
  });

  const little = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
  test.each([
    ['LE', little],
    ['BE', (text) => little(text).swap16()],
  ])('UTF-16%s stays UTF-16', async (_, encode) => {
    const result = await edited(encode('😀\r\nport=1\r\n'), change('port=1\n', 'port=2\né\n'));
    expect(result).toEqual(encode('😀\r\nport=2\r\né\r\n'));
  });

  test('UTF-16 that could not be written back is refused', async () => {
    const error = await refusalOf(little('\ud800p'), change('p', 'q'));
    expect(error.code).toBe('unsupported_format');
    const unmarked = await refusalOf(little('port=1').subarray(2), change('port=1', 'port=2'));
    expect(unmarked.message).toMatch(/UTF-16/);
  });
});

test.each([false, true])('new text is literal (all: %s)', async (all) => {
  expect(await edited('run CMD now\n', change('CMD', "$& $$ $' $1", all))).toBe(
    "run $& $$ $' $1 now\n",
  );
});

test.each([
  ['na-na-na\n', 'na-na', [1, 1]],
  ['k=1\nk=1\n', 'k=1', [1, 2]],
  ['a\r\nb\na\nb\n', 'a\nb', [1, 3]],
])('%j is ambiguous for %j', async (content, oldText, lines) => {
  const error = await refusalOf(content, change(oldText, 'x'));
  expect(error).toMatchObject({ code: 'ambiguous_match', count: 2, lines });
});

test('only an exact match counts', async () => {
  expect(await edited("it's it’s", change("it's", 'it is'))).toBe('it is it’s');
});

test('all takes matches from the left, and none that overlap', async () => {
  expect(await edited('na-na-na\n', change('na-na', 'x', true))).toBe('x-na\n');
});

test('edits apply in order, and all or none', async () => {
  expect(await edited('a c', change('a', 'b'), change('b c', 'd'))).toBe('d');
  const error = await refusalOf('a c', change('a', 'b'), change('a', 'x'));
  expect(error).toMatchObject({ code: 'no_match', index: 1 });
});

describe('no_match gives the closest text', () => {
  const source =
    'import x;\r\n\r\nfunction total(items) {\r\n\treturn sum(items);\r\n}\r\nlet timeout = 30;\r\n';
  test.each([
    [
      'function total(items) {\n    return sum(items);',
      'function total(items) {\n\treturn sum(items);',
      3,
    ],
    ['let timeOut = 60;', 'let timeout = 30;', 6],
    ['import y;', 'import x;', 1],
    ['§§§', '', undefined],
  ])('%j', async (oldText, closest, line) => {
    const error = await refusalOf(source, change(oldText, ''));
    expect([error.code, error.closest, error.line]).toEqual(['no_match', closest, line]);
  });

  test.each(['a=1  \nb=2\n', 'a=1\rb=2\n'])(
    'and names white space as the cause in %j',
    async (content) => {
      const { message } = await refusalOf(content, change('a=1\nb=2', ''));
      expect(message).toMatch(/only in spaces, tabs or line breaks/);
    },
  );

  test('and only a part of a very long line', async () => {
    const content = `${'x'.repeat(50_000)}needle=1${'y'.repeat(50_000)}`;
    const { closest } = await refusalOf(content, change('needle=2', ''));
    expect(closest).toMatch(/^x{1,300}needle=1y{1,300}$/);
  });
});

test('a dry run gives what the edit would, and writes nothing', async () => {
  const { root, dir } = setUp({ 'a.txt': 'one\ntwo\n' });
  const preview = await root.edit('a.txt', [change('two', '2')], { dryRun: true });
  expect(preview.diff).toBe('--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n');
  expect(snapshot(dir)).toEqual({ 'a.txt': 'one\ntwo\n' });
  expect(await root.edit('a.txt', [change('two', '2')])).toEqual(preview);
});

test('an edit that changes nothing leaves the file alone', async () => {
  const { root, dir } = setUp({ a: 'same\n' });
  fs.utimesSync(join(dir, 'a'), 1000, 1000);
  expect((await root.edit('a', [change('same', 'same')])).diff).toBe('');
  expect(fs.statSync(join(dir, 'a')).mtimeMs).toBe(1_000_000);
});

test('an edit checks the version, the rules and its arguments', async () => {
  const { root, dir } = setUp({ a: 'x', '.git/HEAD': 'x' }, { readOnly: ['.git'] });
  const before = snapshot(dir);
  const edits = [change('x', 'y')];
  const { version } = await root.read('a');
  for (const [call, error] of [
    [
      ['a', edits, { ifVersion: 'old' }],
      { code: 'version_conflict', expected: 'old', actual: version },
    ],
    [['.git/HEAD', edits], refused('read_only')],
    [['../outside/secret.txt', edits], refused('outside')],
    [['no/such', edits], { code: 'ENOENT' }],
    [['none', edits], { code: 'ENOENT', path: 'none' }],
    [['a', edits, { dryrun: true }], { code: 'invalid_option', suggestion: 'dryRun' }],
    [['a', edits, { dryRun: 'no' }], { code: 'invalid_option' }],
    [['a', edits[0]], { code: 'invalid_option' }],
    [['a', [undefined]], { code: 'invalid_option' }],
    [['a', [change('', 'y')]], { key: 'oldText' }],
    [['a', [change('x')]], { key: 'newText' }],
    [['a', [change('x', '\ud83d')]], { key: 'newText' }],
    [['a', [{ ...edits[0], replaceAll: true }]], { key: 'replaceAll' }],
  ])
    await expect(root.edit(...call)).rejects.toMatchObject(error);
  expect(snapshot(dir)).toEqual(before);
});

test('a match is found wherever the stretches of a scan meet', async () => {
  const filler = 'a\r\n'.repeat(699_050);
  const result = await edited(`${filler}a\r\nb\r\n`, change('\na\na\nb', '!'));
  expect(result === `${filler.slice(0, -5)}!\r\n`).toBe(true);
});

test('on arbitrary bytes, an edit does what a regular expression does, and no more', async () => {
  const { root, dir } = setUp();
  const text = (minLength) =>
    fc.string({ unit: fc.constantFrom('a', 'b', '\n'), minLength, maxLength: 4 });
  const byte = fc.oneof(fc.nat(255), ...[...'aab\r\n\n'].map((c) => fc.constant(c.charCodeAt(0))));
  const bytes = fc
    .array(byte, { maxLength: 200, size: 'max' })
    .map((all) => Buffer.from([35, 10, ...all]));
  let landed = 0;
  const property = fc.asyncProperty(
    bytes,
    text(1),
    text(0),
    fc.boolean(),
    async (content, oldText, newText, all) => {
      fs.writeFileSync(join(dir, 'a'), content);
      const before = content.toString('latin1');
      const pattern = oldText.replaceAll('\n', '(?:\r\n|(?<!\r)\n)');
      const count = [...before.matchAll(new RegExp(`(?=${pattern})`, 'g'))].length;
      const outcome = await root
        .edit('a', [change(oldText, newText, all)], { durable: false, encoding: 'latin1' })
        .catch((error) => error);
      const code = count === 0 ? 'no_match' : count > 1 && !all ? 'ambiguous_match' : undefined;
      expect(outcome.code).toBe(code);
      const after = before.replace(new RegExp(pattern, 'g'), (_, at) => {
        const end = before.includes('\n', at) ? before.indexOf('\n', at) : before.lastIndexOf('\n');
        return before[end - 1] === '\r' ? newText.replaceAll('\n', '\r\n') : newText;
      });
      expect(fs.readFileSync(join(dir, 'a'), 'latin1')).toBe(code ? before : after);
      if (!code) landed++;
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 600 });
  expect(landed).toBeGreaterThan(150);
});

describe.skipIf(isWindows)('git apply takes the diff', () => {
  async function expectToApply(files, editsOf) {
    const { root, dir } = setUp(files);
    const copy = plant(scratch(), files);
    let patch = '';
    for (const name of Object.keys(files))
      patch += (await root.edit(join(dir, name), editsOf(name), { durable: false })).diff;
    execFileSync('git', ['apply', '--whitespace=nowarn'], { cwd: copy, input: patch });
    expect(snapshot(copy)).toEqual(snapshot(dir));
    return patch;
  }

  test('of random edits to random text', async () => {
    const unit = fc.constantFrom(
      'a',
      'b',
      'é',
      '😀',
      ' ',
      '\n',
      '\n',
      '\nline\n',
      '\r\n',
      '\r',
      '\\',
      '--',
      '\ufeff',
    );
    const text = (maxLength) => fc.string({ unit, maxLength, size: 'max' });
    const step = fc.tuple(fc.nat(), fc.integer({ min: 1, max: 12 }), text(6));
    const cases = fc.sample(fc.tuple(text(80), fc.array(step, { minLength: 1, maxLength: 4 })), {
      seed: 4,
      numRuns: 300,
    });
    const { root, dir } = setUp();
    const [files, edits] = [{}, {}];
    for (const [name, [content, steps]] of cases.entries()) {
      files[name] = content;
      edits[name] = [];
      fs.writeFileSync(join(dir, 'trial'), content);
      // Each edit is drawn from the text that the one before left.
      for (const [at, length, newText] of steps) {
        const now = [...(await root.read('trial', 'utf8')).data];
        if (now.length === 0) break;
        edits[name].push(change(now.splice(at % now.length, length).join(''), newText, true));
        await root.edit('trial', edits[name].slice(-1), { durable: false });
      }
    }
    const patch = await expectToApply(files, (name) => edits[name]);
    expect(patch.match(/^@@ /gm).length).toBeGreaterThan(250);
  });

  test('of files with awkward names', async () => {
    const names = ['with space.txt', 'dir/日記.txt', 'quo"te', 'back\\slash', 'new\nline', 'tab\t'];
    await expectToApply(Object.fromEntries(names.map((name) => [name, 'x'])), () => [
      change('x', ''),
    ]);
  });

  test('and it shows only the lines that differ', async () => {
    const lines = Array.from({ length: 6000 }, (_, i) => `line ${i}\n`);
    const oldText = lines.join('');
    const few = oldText.replace('line 10\n', 'ten\n').replace('line 5000\n', '');
    const patch = await expectToApply({ a: oldText }, () => [change(oldText, few)]);
    expect(patch.match(/^[-+][a-z].*/gm)).toEqual(['-line 10', '+ten', '-line 5000']);
    await expectToApply({ a: oldText }, () => [change(oldText, lines.toReversed().join(''))]);
  });
});
