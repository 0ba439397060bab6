// Every tool, through the official client over stdio, against the reference server.
import assert from 'node:assert';
import fs from 'node:fs';
import { join } from 'node:path';
import { connect, OURS, REFERENCE } from '../../test/mcp/client.js';
import { compare, plantTree, scratch } from '../measure.js';

const PEER = 'server-filesystem';
const text = (lines) =>
  Array.from({ length: lines }, (_, i) => `const value${i} = ${i};`.padEnd(39)).join('\n');
const SMALL = text(100);
const LARGE = text(50_000);

function plant(dir) {
  for (const name of ['few', 'many']) fs.mkdirSync(join(dir, name));
  for (let i = 0; i < 5000; i++) fs.writeFileSync(join(dir, `many/file-${i}.js`), 'x');
  for (let i = 0; i < 10; i++) fs.writeFileSync(join(dir, `few/file-${i}.js`), SMALL);
  plantTree(join(dir, 'tree'), 20_000);
  plantTree(join(dir, 'twig'), 100);
  fs.writeFileSync(join(dir, 'large.js'), LARGE);
  fs.writeFileSync(join(dir, 'small.png'), Buffer.alloc(4096, 1));
  fs.writeFileSync(join(dir, 'large.png'), Buffer.alloc(2_000_000, 1));
  return dir;
}

const paths = (folder, count) => Array.from({ length: count }, (_, i) => `${folder}/file-${i}.js`);

const TREES = [
  ['search_files', '20,000 files, 11 found', { path: 'tree', pattern: '**/module-1234*.js' }, 5],
  ['search_files', '20,000 files, all found', { path: 'tree', pattern: '**/*.js' }, 5],
  ['directory_tree', '20,000 files', { path: 'tree' }, 5],
];

const LOOKS = [
  ['list_allowed_directories', 'one', {}],
  ['get_file_info', 'one file', { path: 'large.js' }],
  ['read_file', '4 KB', { path: 'few/file-0.js' }],
  ['read_text_file', '4 KB', { path: 'few/file-0.js' }],
  ['read_text_file', '2 MB', { path: 'large.js' }],
  ['read_text_file', 'head of 2 MB', { path: 'large.js', head: 20 }],
  ['read_text_file', 'tail of 2 MB', { path: 'large.js', tail: 20 }],
  ['read_media_file', '4 KB', { path: 'small.png' }],
  ['read_media_file', '2 MB', { path: 'large.png' }],
  ['read_multiple_files', '3 files', { paths: paths('few', 3) }],
  ['read_multiple_files', '200 files', { paths: paths('many', 200) }],
  ['list_directory', '10 entries', { path: 'few' }],
  ['list_directory', '5,000 entries', { path: 'many' }],
  ['list_directory_with_sizes', '10 entries', { path: 'few' }],
  ['list_directory_with_sizes', '5,000 entries', { path: 'many' }],
  ['search_files', '100 files', { path: 'twig', pattern: '**/*.js' }],
  ['directory_tree', '100 files', { path: 'twig' }],
  ...TREES,
];

const swap = (path) => (n) => {
  const [oldText, newText] = n % 2 ? ['other50 ', 'value50 '] : ['value50 ', 'other50 '];
  return { path, edits: [{ oldText, newText }] };
};

// Each takes the number of calls that its server has had.
const CHANGES = [
  ['write_file', '4 KB, new', (n) => ({ path: `new/${n}.js`, content: SMALL })],
  ['write_file', '4 KB, replacing', () => ({ path: 'small.js', content: SMALL })],
  ['write_file', '2 MB, replacing', () => ({ path: 'large.js', content: LARGE })],
  ['edit_file', '4 KB', swap('small.js')],
  ['edit_file', '2 MB', swap('large.js')],
  ['create_directory', 'one', (n) => ({ path: `new/${n}` })],
  ['create_directory', 'five levels', (n) => ({ path: `new/deep-${n}/a/b/c/d` })],
  ['move_file', 'a file', (n) => ({ source: `file-${n}`, destination: `file-${n + 1}` })],
  ['move_file', 'a directory', (n) => ({ source: `dir-${n}`, destination: `dir-${n + 1}` })],
];

// A server gets faster over its first few thousand calls, so both have them before the clock starts.
async function start(command, dir, ...flags) {
  const server = await connect([...command, dir, ...flags]);
  for (let i = 0; i < 1500; i++) await server.ok('list_allowed_directories', {});
  return server;
}

async function* looking(dir) {
  // Without a limit both servers send the same, which is checked. Only they indent a large tree.
  const servers = [await start(OURS, dir, '--max-output=32000000'), await start(REFERENCE, dir)];
  const [ours, theirs] = servers;
  const row = (us, [name, size, input, target], remark = '') =>
    compare({
      work: `${name}, ${size}${remark}`,
      target,
      rounds: name === 'search_files' && target > 1 ? 3 : 11,
      ours: () => us.ok(name, input),
      peers: { [PEER]: () => theirs.ok(name, input) },
    });
  try {
    for (const look of LOOKS) {
      const [name, , input] = look;
      const resultOf = async ({ call, ok }) =>
        name === 'directory_tree' ? JSON.parse(await ok(name, input)) : call(name, input);
      assert.deepStrictEqual(await resultOf(ours), await resultOf(theirs));
      yield await row(ours, look);
    }
    servers.push(await start(OURS, dir));
    for (const look of TREES.slice(1)) yield await row(servers[2], look, ', default limit');
  } finally {
    for (const server of servers) await server.close();
  }
}

async function* changing(disk, changes, remark = '', commands = [OURS, REFERENCE]) {
  const servers = [];
  try {
    for (const command of commands) {
      const dir = scratch(disk);
      for (const name of ['new', 'dir-0']) fs.mkdirSync(join(dir, name));
      fs.writeFileSync(join(dir, 'file-0'), SMALL);
      servers.push(await start(command, dir));
    }
    for (const [name, size, inputFor] of changes) {
      const [ours, theirs] = servers.map(({ ok }) => {
        let calls = 0;
        return () => ok(name, inputFor(calls++));
      });
      const work = `${name}, ${size}, ${disk}${remark}`;
      yield await compare({ work, rounds: 11, ours, peers: { [PEER]: theirs } });
    }
  } finally {
    for (const server of servers) await server.close();
  }
}

export default async function* () {
  const dir = plant(scratch('tmpfs'));
  const launch = (command) => async () => (await connect([...command, dir])).close();
  yield await compare({
    work: 'start, list the tools and stop',
    rounds: 3,
    ours: launch(OURS),
    peers: { [PEER]: launch(REFERENCE) },
  });
  yield* looking(dir);
  yield* changing('tmpfs', CHANGES);
  yield* changing('disk', CHANGES);
  // The reference server never waits for the disk. Here both sides do, and then neither.
  const writes = CHANGES.filter(([name]) => /^(write|edit)/.test(name));
  const syncing = ['--import', import.meta.resolve('../with-syncs.js'), ...REFERENCE];
  yield* changing('disk', writes, ', both synced', [OURS, syncing]);
  yield* changing('disk', writes, ', neither synced', [[...OURS, '--no-fsync'], REFERENCE]);
}
