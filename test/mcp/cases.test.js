// Situations that users of file servers have reported, each through a real client.
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { isWindows } from '../support/platform.js';
import { plant, scratch, snapshot } from '../support/scratch.js';
import { connect, OURS } from './client.js';
import { serve } from './serve.js';

let top;
let server;

beforeAll(async () => {
  top = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'rootguard-test-')));
  server = await connect([...OURS, top, '--deny', 'priv\u00e9*']);
});

afterAll(async () => {
  await server.close();
  fs.rmSync(top, { recursive: true });
});

/** Plants a tree in the served directory, and gives a function from names to paths. */
function served(tree) {
  const dir = plant(scratch(top), tree);
  return (name = '') => join(dir, name);
}

const latin1 = (text) => Buffer.from(text, 'latin1');
const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
const edit = (path, oldText, newText, all) => [
  'edit_file',
  { path, edits: [{ oldText, newText, all }] },
];

describe('edits', () => {
  test.for([
    [
      'red\r\ngreen\r\nblue\r\n',
      'red\ngreen',
      'red\namber\ngreen',
      'red\r\namber\r\ngreen\r\nblue\r\n',
    ],
    ['red\r\ngreen\r\nblue\r\n', 'red', 'red\namber', 'red\r\namber\r\ngreen\r\nblue\r\n'],
    ['one\ntwo\r\n10%\r90%\nend\n', 'end', 'fin', 'one\ntwo\r\n10%\r90%\nfin\n'],
    [latin1('# Grüße\nport=1\n'), 'port=1', 'port=2', latin1('# Grüße\nport=2\n')],
    [utf16('port=1\r\n'), 'port=1', 'port=2', utf16('port=2\r\n')],
    ['run CMD now\n', 'CMD', "$& $$ $' $1", "run $& $$ $' $1 now\n"],
    ['CMD CMD\n', 'CMD', '$&', '$& $&\n', true],
    ["it's it\u2019s\n", "it's", 'is', 'is it\u2019s\n'],
  ])('%# changes the match and no other byte', async ([before, oldText, newText, after, all]) => {
    const path = served({ file: before })('file');
    await server.ok(...edit(path, oldText, newText, all));
    expect(fs.readFileSync(path)).toEqual(Buffer.from(after));
  });

  test.for([
    ['na-na-na\n', 'na-na'],
    ['k=1\nk=1\n', 'k=1'],
  ])('in %j, %j is ambiguous', async ([file, oldText]) => {
    const at = served({ file });
    expect(await server.fails(...edit(at('file'), oldText, 'x'))).toContain('matches 2 times');
    expect(snapshot(at())).toEqual({ file });
  });
});

describe('versions', () => {
  test("touching is no conflict, a formatter's change is, and reading again ends it", async () => {
    const path = served({ 'a.txt': 'v1\n' })('a.txt');
    await server.ok('read_text_file', { path });
    fs.rmSync(path);
    fs.writeFileSync(path, 'v1\n');
    fs.utimesSync(path, 1, 1);
    await server.ok('write_file', { path, content: 'v2\n' });
    fs.writeFileSync(path, 'v2;\n');
    expect(await server.fails('write_file', { path, content: 'v3\n' })).toContain('Read it again');
    expect(await server.ok('read_text_file', { path })).toBe('v2;\n');
    await server.ok('write_file', { path, content: 'v3\n' });
  });

  test('twenty edits at once all land, from one server and from two', async () => {
    const other = await serve([top]);
    const lines = Array.from({ length: 20 }, (_, i) => `<${i}>`);
    const at = served({ one: lines.join('\n'), two: lines.join('\n'), race: 'v1' });
    await server.ok('read_text_file', { path: at('one') });
    await Promise.all(
      lines.flatMap((line, i) => [
        server.ok(...edit(at('one'), line, `${i}`)),
        [server, other][i % 2].ok(...edit(at('two'), line, `${i}`)),
      ]),
    );
    const edited = [...lines.keys()].join('\n');
    expect(snapshot(at())).toMatchObject({ one: edited, two: edited });

    const path = at('race');
    await Promise.all([server, other].map(({ ok }) => ok('read_text_file', { path })));
    const writes = await Promise.all(
      [server, other].map(({ call }, i) => call('write_file', { path, content: `${i}` })),
    );
    expect(writes.map(({ isError }) => !isError).sort()).toEqual([false, true]);
    expect(snapshot(at()).race).toBe(`${writes.findIndex(({ isError }) => !isError)}`);
  });
});

describe('paths', () => {
  test('a single look-alike is found, two are not guessed between, and rules hold', async () => {
    const at = served({
      'Shot 9.15\u202fAM.png': 'shot',
      're\u0301sume\u0301.txt': 'cv',
      'a\u00a0b': 'no-break',
      'a\u202fb': 'narrow',
      'c d': 'exact',
      'c\u00a0d': 'twin',
      'prive\u0301 key': 'KEY',
    });
    const read = (name) => server.ok('read_text_file', { path: at(name) });
    const { content } = await server.call('read_media_file', { path: at('Shot 9.15 AM.png') });
    expect(content).toEqual([{ type: 'image', mimeType: 'image/png', data: btoa('shot') }]);
    expect(await read('r\u00e9sum\u00e9.txt')).toBe('cv');
    expect(await read('c d')).toBe('exact');
    expect(await server.fails('read_text_file', { path: at('a b') })).toMatch(/a\u00a0b.*a\u202fb/);
    expect(await server.fails('read_text_file', { path: at('priv\u00e9 key') })).toContain(
      'denied',
    );
    await server.ok('move_file', {
      source: at('Shot 9.15 AM.png'),
      destination: at('Shot 9.15 AM.png'),
    });
    expect(snapshot(at())['Shot 9.15 AM.png']).toBe('shot');
  });

  test('links inside are followed and stay links, and those that lead out are refused', async () => {
    const outside = plant(scratch(), { secret: 'SECRET' });
    const at = served({ 'docs/notes.md': 'a', 'NOTES.md': { link: 'docs/notes.md' } });
    plant(at(), { current: { link: at('docs/notes.md') }, out: { link: outside } });
    await server.ok('write_file', { path: at('NOTES.md'), content: 'b' });
    await server.ok(...edit(at('NOTES.md'), 'b', 'c'));
    expect(await server.ok('read_text_file', { path: at('current') })).toBe('c');
    expect(snapshot(at())['NOTES.md']).toEqual({ link: 'docs/notes.md' });
    expect(await server.fails('read_text_file', { path: at('out/secret') })).toContain('outside');
  });

  test('a file: URL is its path', async () => {
    const at = served({});
    await server.ok('write_file', { path: pathToFileURL(at('my file')).href, content: 'a' });
    expect(snapshot(at())).toEqual({ 'my file': 'a' });
  });

  test("a hard-linked file is read, and changed without touching its store's copy", async () => {
    const store = plant(scratch(), { 'index.js': 'a' });
    const path = served({})('index.js');
    fs.linkSync(join(store, 'index.js'), path);
    expect(await server.ok('read_text_file', { path })).toBe('a');
    await server.ok(...edit(path, 'a', 'b'));
    expect([fs.readFileSync(path, 'utf8'), snapshot(store)]).toEqual(['b', { 'index.js': 'a' }]);
  });
});

describe('replacing', () => {
  test.skipIf(isWindows).for([0o750, 0o600])('keeps mode %d and the owner', async (mode) => {
    const path = served({ file: 'a' })('file');
    fs.chmodSync(path, mode);
    const uid = process.getuid() || 1234;
    fs.chownSync(path, uid, -1);
    await server.ok(...edit(path, 'a', 'b'));
    await server.ok('write_file', { path, content: 'c' });
    expect(fs.statSync(path)).toMatchObject({ mode: fs.constants.S_IFREG | mode, uid });
  });

  test.skipIf(isWindows || process.getuid() === 0)(
    'is refused for a file of mode 0444',
    async () => {
      const at = served({ frozen: 'a' });
      fs.chmodSync(at('frozen'), 0o444);
      expect(await server.fails('write_file', { path: at('frozen'), content: '' })).toMatch(
        'EACCES',
      );
      expect(await server.fails(...edit(at('frozen'), 'a', 'b'))).toMatch('EACCES');
      expect(snapshot(at())).toEqual({ frozen: 'a' });
    },
  );

  test('never happens in a move, even when the destination appears at that moment', async () => {
    const at = served({ 'a.txt': 'A', 'b.txt': 'B' });
    const move = (source, destination) => [
      'move_file',
      { source: at(source), destination: at(destination) },
    ];
    expect(await server.fails(...move('a.txt', 'b.txt'))).toContain('That name is taken');
    expect(snapshot(at())).toEqual({ 'a.txt': 'A', 'b.txt': 'B' });

    const names = Array.from({ length: 50 }, (_, i) => `racer-${i}`);
    plant(at(), Object.fromEntries(names.map((name) => [name, name])));
    const results = await Promise.all(names.map((name) => server.call(...move(name, 'goal'))));
    expect(results.filter(({ isError }) => !isError)).toHaveLength(1);
    expect(Object.values(snapshot(at())).sort()).toEqual(['A', 'B', ...names].sort());
  });
});

describe('sizes', () => {
  test('a file of 200 MB in one line gives a bounded reply that leads on', async () => {
    const path = served({ huge: 'x'.repeat(300_000) })('huge');
    fs.truncateSync(path, 200_000_000);
    for (const range of [{}, { head: 1 }, { tail: 1 }]) {
      expect(await server.ok('read_text_file', { path, ...range })).toBe(
        `${'x'.repeat(100_000)}\n\n[Cut after byte 100000 of 200000000. For more, repeat the call to read_text_file with offset: 100000.]`,
      );
    }
    expect(await server.ok('read_text_file', { path, offset: 199_999_999 })).toBe('\0');
    expect(await server.ok('search_text', { path, pattern: 'x' })).toContain('huge (over 64 MiB)');
    expect(await server.fails('read_media_file', { path })).toContain('at most 3750000');
  });

  test('after a large request, accepted or not, the next is answered', async () => {
    const at = served({});
    const content = 'x'.repeat(2_000_000);
    await server.ok('write_file', { path: at('big'), content });
    expect(fs.statSync(at('big')).size).toBe(2_000_000);
    expect((await server.fails('read_text_file', { path: content })).length).toBeLessThan(5000);
    expect(await server.ok('list_directory', { path: at() })).toBe('[FILE] big');
  });
});
