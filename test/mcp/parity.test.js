// One script of calls, sent to the reference server and to ours. The exceptions are those that
// docs/tools.md lists.
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isWindows } from '../support/platform.js';
import { plant, scratch, snapshot } from '../support/scratch.js';
import { OURS, REFERENCE } from './client.js';
import { serve } from './serve.js';

const numbered = (count) => Array.from({ length: count }, (_, i) => `line ${i + 1}`).join('\n');

const TREE = {
  'a/notes.txt': 'one\ntwo\nthree',
  'a/empty.txt': '',
  'a/crlf.txt': 'one\r\ntwo\r\nthree',
  'a/bom.txt': '\ufeffhello\n',
  'a/long.txt': `${numbered(3000)}\n`,
  'a/日記 2.md': '# 日記\n```js\nx\n```\n',
  'a/re\u0301sume\u0301.txt': 'cv\n',
  'a/.hidden': 'h',
  'a/Zebra.txt': 'z'.repeat(2048),
  'a/pic.PNG': Buffer.from('89504e470d0a1a0a00', 'hex'),
  'a/sound.mp3': Buffer.from('ID3'),
  'a/data.bin': Buffer.of(0, 255, 1),
  'a/top.js': 'if (x) {\n    go();\n}\n',
  'a/src/index.js': 'x',
  'a/src/(admin)/page.ts': 'x',
  'a/src/lib/deep/x10.js': 'x',
  'a/src/node_modules/p/index.js': 'x',
  'a/src.txt': 'x',
  'a/node_modules/q/index.js': 'x',
  'a/void': {},
  'a/alias.txt': { link: 'notes.txt' },
  'a/shortcut': { link: 'src' },
  'a/across': { link: '../b' },
  'b/other.txt': 'other\n',
  'outside/secret.txt': 'SECRET',
};

const GLOBS = `* ** *.js **/*.js **/*.{js,ts} {**/*.js,*.md} src/** src/* **/lib/** **/x{1..10}.js
  src/(admin)/* **/[a-n]*.js ?????.txt !*.txt **/+(index|page).* **/.* notes.txt index.js none`;
const EXCLUDES = [
  ['node_modules'],
  ['**/node_modules'],
  ['node_modules/**'],
  ['*.txt', 'lib/deep'],
];

const edit = (path, pairs, dryRun) => [
  'edit_file',
  { path, edits: pairs.map(([oldText, newText]) => ({ oldText, newText })), dryRun },
];

const succeeding = (a, b) => [
  ['list_allowed_directories', {}],
  ...Object.keys(TREE)
    .filter((name) => /^a.*\.(txt|md)$/.test(name))
    .map((name) => ['read_text_file', { path: join(a, '..', name) }]),
  ...['notes.txt', 'r\u00e9sum\u00e9.txt', '../b/other.txt', 'across/other.txt', '~/b/other.txt']
    .concat(`${a}/../b/other.txt`, `${a}//src/./index.js`)
    .map((path) => ['read_file', { path }]),
  ...['notes.txt', 'crlf.txt', 'empty.txt'].flatMap((path) =>
    [0, 1, 2, 9].flatMap((count) => [
      ['read_text_file', { path, head: count }],
      ['read_text_file', { path, tail: count }],
    ]),
  ),
  ['read_text_file', { path: 'long.txt', head: 2500 }],
  ['read_text_file', { path: 'long.txt', head: 9000 }],
  ...['pic.PNG', 'sound.mp3', 'data.bin'].map((path) => ['read_media_file', { path }]),
  ['read_multiple_files', { paths: ['notes.txt', join(b, 'other.txt'), 'empty.txt'] }],
  ...[a, 'void', 'shortcut', 'src/', b].flatMap((path) => [
    ['list_directory', { path }],
    ['list_directory_with_sizes', { path }],
    ['list_directory_with_sizes', { path, sortBy: 'size' }],
    ['directory_tree', { path }],
    ['search_files', { path, pattern: '**/*' }],
  ]),
  ...GLOBS.split(/\s+/).map((pattern) => ['search_files', { path: a, pattern }]),
  ...EXCLUDES.flatMap((excludePatterns) => [
    ['search_files', { path: a, pattern: '**', excludePatterns }],
    ['directory_tree', { path: a, excludePatterns }],
  ]),
  ...['notes.txt', 'src', 'alias.txt'].map((path) => ['get_file_info', { path }]),
  ['write_file', { path: 'new.txt', content: 'fresh 🌱\n' }],
  ['write_file', { path: 'new.txt', content: '' }],
  ['write_file', { path: 'alias.txt', content: 'one\ntwo\nthree\n' }],
  ['write_file', { path: 'r\u00e9sum\u00e9.txt', content: 'new cv\n' }],
  ['write_file', { path: 'across/made.txt', content: 'made\n' }],
  edit('notes.txt', [['two', '2']], true),
  edit('notes.txt', [
    ['two', '$& $1'],
    ['$1\nthree\n', 'end'],
  ]),
  edit('notes.txt', []),
  edit('long.txt', [
    ['line 100\n', ''],
    ['line 108\n', 'near\n'],
    ['line 2000\n', 'far\naway\n'],
  ]),
  edit('日記 2.md', [['x', 'y']]),
  edit('top.js', [['  go();  ', 'stop();']]),
  edit('crlf.txt', [['one\ntwo', 'uno\ndos']], true),
  ['create_directory', { path: 'x/y/z' }],
  ['create_directory', { path: 'src' }],
  ['move_file', { source: 'new.txt', destination: 'x/y/moved.txt' }],
  ['move_file', { source: 'x', destination: join(b, 'x') }],
  ['directory_tree', { path: b }],
];

const failing = (a) => [
  ...[
    'read_text_file',
    'read_media_file',
    'list_directory',
    'directory_tree',
    'get_file_info',
  ].flatMap((name) =>
    ['missing', join(a, '../outside'), '../outside/secret.txt', 'C:\\x'].map((path) => [
      name,
      { path },
    ]),
  ),
  ['read_text_file', { path: 'src' }],
  ['read_text_file', { path: 'notes.txt', head: 1, tail: 1 }],
  ['read_text_file', {}],
  ['read_multiple_files', { paths: [] }],
  ['list_directory', { path: 'notes.txt' }],
  ['list_directory_with_sizes', { path: '.', sortBy: 'age' }],
  ['search_files', { path: '..', pattern: '*' }],
  ['write_file', { path: '../outside/x', content: 'x' }],
  ['write_file', { path: 'src', content: 'x' }],
  edit('notes.txt', [
    ['one', '1'],
    ['absent', 'x'],
  ]),
  edit('missing', [['a', 'b']]),
  ['create_directory', { path: 'notes.txt' }],
  ['move_file', { source: 'notes.txt', destination: 'crlf.txt' }],
  ['move_file', { source: 'notes.txt', destination: '../outside/x' }],
  ['move_file', { source: 'notes.txt', destination: 'no/parent' }],
  ['move_file', { source: 'missing', destination: 'x' }],
  ['no_such_tool', {}],
];

async function start(command, tree = TREE) {
  const top = plant(scratch(), tree);
  const [a, b] = [join(top, 'a'), join(top, 'b')];
  const server = await serve([a, b], { env: { HOME: top } }, command);
  return { ...server, top, a, b };
}

const both = (tree) => Promise.all([start(OURS, tree), start(REFERENCE, tree)]);

/** A result without what depends on where and when its tree was made. */
function portable(value, { top }) {
  const text = JSON.stringify(value).replaceAll(top, '/TOP');
  return JSON.parse(text.replace(/\w{3} \w{3} \d\d \d{4} [\d:]{8} GMT/g, 'DATE'));
}

test.skipIf(isWindows)('one script gives the same results and leaves the same files', async () => {
  const servers = await both();
  const [ours, theirs] = await Promise.all(
    servers.map(async (server) => {
      const results = [];
      for (const [name, input] of succeeding(server.a, server.b)) {
        const result = await server.call(name, input);
        expect(result.isError, JSON.stringify([name, input, result])).toBeUndefined();
        results.push({ name, input, result });
      }
      for (const [name, input] of failing(server.a)) {
        const { isError, content } = await server.call(name, input);
        results.push({ name, input, isError, shape: content.map(({ type }) => type) });
      }
      return portable(results, server);
    }),
  );
  for (const [i, result] of ours.entries()) expect.soft(result).toEqual(theirs[i]);
  expect(ours.filter(({ isError }) => isError)).toHaveLength(failing('').length);
  expect(snapshot(servers[0].top)).toEqual(snapshot(servers[1].top));

  const shapeOf = ({ type, default: preset, enum: choices, required }) => [
    type,
    preset,
    choices,
    required,
  ];
  for (const { name, title, annotations, inputSchema, outputSchema } of servers[1].tools) {
    const tool = servers[0].tools.find((candidate) => candidate.name === name);
    expect(tool).toMatchObject({ title, annotations });
    expect(tool.inputSchema.required).toEqual(inputSchema.required);
    expect(tool.outputSchema.properties.content.type).toBe(outputSchema.properties.content.type);
    for (const [key, property] of Object.entries(inputSchema.properties)) {
      const whole = property.type === 'number' ? { type: 'integer' } : {};
      expect(shapeOf(tool.inputSchema.properties[key])).toEqual(shapeOf({ ...property, ...whole }));
    }
  }
});

test.skipIf(isWindows)('the differences that the docs list are real', async () => {
  const servers = await both({
    'a/twice.txt': 'k=1\nk=1\n',
    'a/crlf.txt': 'one\r\ntwo\r\n',
    'a/nested.py': '    if x:\n        go()\n',
    'a/utf16.txt': Buffer.from('\ufeffhi', 'utf16le'),
    'a/.git/config': '',
    'a/target.txt': 'T',
    'a/link': { link: 'target.txt' },
    'a/leak/out': { link: '../../outside.txt' },
    'a/far': { link: 'x/y' },
    'a/x/y': {},
    'a/x/target.txt': 'deep',
    ...Object.fromEntries(Array.from({ length: 1000 }, (_, i) => [`b/1/2/3/4/${i}`, ''])),
    'outside.txt': 'SECRET',
  });
  const differ = async (name, input) => {
    const results = await Promise.all(servers.map((server) => server.call(name, input)));
    return results.map(({ isError, content }, i) =>
      isError ? 'error' : portable(content[0].text, servers[i]),
    );
  };
  const files = (name) => servers.map(({ a }) => fs.readFileSync(join(a, name), 'utf8'));
  const wrote = expect.stringMatching(/^Successfully|^```diff/);

  expect(await differ('read_file', { path: 'twice.txt', tail: 1 })).toEqual(['k=1\n', '']);
  expect(await differ('read_file', { path: 'utf16.txt' })).toEqual(['hi', '\ufffd\ufffdh\0i\0']);
  expect(await differ('read_file', { path: 'target.txt', limit: 1 })).toEqual(['error', 'T']);
  expect(await differ('read_file', { path: '~/a/far/../target.txt' })).toEqual(['deep', 'T']);
  expect(await differ(...edit('twice.txt', [['k=1', 'k=2']]))).toEqual(['error', wrote]);
  await differ(...edit('crlf.txt', [['one', '1']]));
  expect(files('crlf.txt')).toEqual(['1\r\ntwo\r\n', '1\ntwo\n']);
  await differ(...edit('nested.py', [['if x:\n    go()', 'if y:\n    go()']]));
  expect(files('nested.py')).toEqual(['    if y:\n        go()\n', '    if y:\n    go()\n']);
  expect(await differ('write_file', { path: '.git/config', content: 'x' })).toEqual([
    'error',
    wrote,
  ]);
  expect(await differ('write_file', { path: 'no/parent', content: 'x' })).toEqual([wrote, 'error']);
  await differ('move_file', { source: 'link', destination: 'moved' });
  expect(servers.map(({ a }) => snapshot(a).moved)).toEqual([{ link: 'target.txt' }, 'T']);
  const [bare, indented] = await differ('directory_tree', { path: '~/b' });
  expect(JSON.parse(bare)).toEqual(JSON.parse(indented));
  expect([bare.includes(' '), indented.includes(' ')]).toEqual([false, true]);
  expect(await differ('search_files', { path: 'leak', pattern: '*' })).toEqual([
    '/TOP/a/leak/out',
    'No matches found',
  ]);
  expect(await differ('list_directory_with_sizes', { path: 'leak' })).toEqual([
    expect.stringContaining('size: 0 B'),
    expect.stringContaining('size: 6 B'),
  ]);
});
