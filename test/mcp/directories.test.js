import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { plant, scratch, snapshot } from '../support/scratch.js';
import { OURS } from './client.js';
import { serve } from './serve.js';

function places(more = {}) {
  const top = plant(scratch(), { 'a/x.txt': 'A', 'b/x.txt': 'B', 'c/x.txt': 'C', ...more });
  return { top, a: join(top, 'a'), b: join(top, 'b'), c: join(top, 'c') };
}

const allowed = (...dirs) => `Allowed directories:\n${dirs.join('\n')}`;

test('a missing directory gets a warning, and relative paths start at the first', async () => {
  const { top, a, b, c } = places({ 'b/only-b.txt': '', 'c/only-c.txt': '' });
  const { ok, fails, warnings } = await serve([a, join(top, 'gone'), b], { cwd: c });
  expect(await ok('list_allowed_directories')).toBe(allowed(a, b));
  expect(warnings()).toMatch(/skipping .*gone: ENOENT/);
  expect(await ok('read_text_file', { path: 'x.txt' })).toBe('A');
  expect(await ok('read_text_file', { path: join(b, 'x.txt') })).toBe('B');
  for (const path of ['only-b.txt', 'only-c.txt'])
    expect(await fails('read_text_file', { path })).toContain('ENOENT');
  expect(await fails('read_text_file', { path: join(c, 'x.txt') })).toContain(`are ${a}, ${b}`);
});

test("the client's roots neither widen nor replace the operator's directories", async () => {
  const { top, a, b, c } = places();
  const roots = [top];
  const { client, ok, fails } = await serve([a, b], { roots });
  for (const next of [c, top]) {
    expect(await ok('list_allowed_directories')).toBe(allowed(a, b));
    expect(await ok('read_text_file', { path: join(b, 'x.txt') })).toBe('B');
    expect(await fails('read_text_file', { path: join(c, 'x.txt') })).toContain('outside');
    roots[0] = next;
    await client.sendRootsListChanged();
  }
});

describe.for([
  ['2025', {}],
  ['2026-07-28', { versionNegotiation: { mode: { pin: '2026-07-28' } } }],
])('with no directory, on protocol %s', ([era, clientOptions]) => {
  test("the client's roots are served from the first call on, under the rules", async () => {
    const { top, a, b } = places({ 'a/.env': 'KEY', 'my dir/x.txt': 'M' });
    const roots = [a, join(top, 'my dir')];
    const { client, ok, fails } = await serve(['--deny', '.env'], { roots, clientOptions });
    const change = async (...dirs) => {
      roots.splice(0, roots.length, ...dirs);
      if (era === '2025') await client.sendRootsListChanged();
    };
    expect(await ok('read_text_file', { path: join(top, 'my dir/x.txt') })).toBe('M');
    expect(await fails('read_text_file', { path: '.env' })).toContain('denied');
    await change(b);
    expect(await ok('read_text_file', { path: 'x.txt' })).toBe('B');
    expect(await fails('read_text_file', { path: join(a, 'x.txt') })).toContain('outside');
    await change();
    expect(await fails('read_text_file', { path: 'x.txt' })).toContain('No directory is allowed');
  });

  test('a client without roots reaches nothing, not even the launch directory', async () => {
    const { fails } = await serve([], { cwd: places().a, clientOptions });
    expect(await fails('read_text_file', { path: 'x.txt' })).toContain('rootguard mcp DIR');
  });
});

test('rules hold under an alias, through a link to another directory, and in a nested one', async () => {
  const { top, a, b } = places({
    'a/(my) app/secret/key': 'KEY',
    'a/(my) app/out': {},
    'a/.git/to-b': { link: '../../b/out/x' },
    'a/to-b': { link: '../b' },
    'a/to-c': { link: '../c' },
    'a/round': { link: '../b/round' },
    'b/round': { link: '../a/round' },
    'b/secret': 'KEY',
    'b/out/x': 'X',
    alias: { link: 'a/(my) app' },
  });
  const alias = join(top, 'alias');
  const rules = ['--deny', '/secret', '--writable', 'out', '--protect', '*.lock'];
  const { ok, fails } = await serve([a, b, alias, ...rules]);
  const before = snapshot(top);
  for (const path of ['(my) app/secret/key', join(alias, 'secret/key'), 'to-b/secret'])
    expect(await fails('read_text_file', { path })).toContain('denied by the rule');
  expect(await ok('search_text', { path: a, pattern: 'KEY' })).toBe('No matches found');
  expect(await fails('read_text_file', { path: 'to-c/x.txt' })).toContain('outside');
  expect(await fails('read_text_file', { path: 'round' })).toContain('outside');
  for (const path of ['x.txt', '.git/to-b', 'to-b/x.txt', 'out/a.lock'])
    expect(await fails('write_file', { path, content: '' })).toContain('read-only');
  expect(snapshot(top)).toEqual(before);
  await ok('write_file', { path: join(alias, 'out/y'), content: 'Y' });
  expect(await ok('read_text_file', { path: '(my) app/out/y' })).toBe('Y');
});

test('a directory given by an alias has the same rules and versions under both names', async () => {
  const { top, a } = places({ 'a/.env': 'KEY', alias: { link: 'a' } });
  const alias = join(top, 'alias');
  const { ok, fails } = await serve([alias, '--deny', '/.env']);
  for (const [one, other] of [
    [a, alias],
    [alias, a],
  ]) {
    expect(await fails('read_text_file', { path: join(one, '.env') })).toContain('denied');
    await ok('read_text_file', { path: join(one, 'x.txt') });
    plant(a, { 'x.txt': one });
    const input = { path: join(other, 'x.txt'), content: '' };
    expect(await fails('write_file', input)).toContain('was changed');
  }
});

test('calls piped in are answered after the input ends, and junk between them is passed over', () => {
  const params = { name: 'read_text_file', arguments: { path: 'x.txt' } };
  const call = (id) => JSON.stringify({ jsonrpc: '2.0', id, method: 'tools/call', params });
  const input = `\ufeff${call(1)}\r\n\n{"cut\nnull\n[1]\n${call(2)}\n`;
  const run = spawnSync(process.execPath, [...OURS, places().a], { input, encoding: 'utf8' });
  const answers = run.stdout.trim().split('\n').map(JSON.parse);
  expect(answers.map(({ id, result }) => id + result.content[0].text).sort()).toEqual(['1A', '2A']);
  expect(run.status).toBe(0);
});

test('--read-only refuses every change', async () => {
  const { a } = places();
  const { ok, fails } = await serve([a, '--read-only']);
  for (const [name, input] of [
    ['write_file', { path: 'y', content: '' }],
    ['edit_file', { path: 'x.txt', edits: [{ oldText: 'A', newText: 'a' }] }],
    ['create_directory', { path: 'd' }],
    ['move_file', { source: 'x.txt', destination: 'y' }],
  ])
    expect(await fails(name, input)).toContain('read-only');
  expect(await ok('read_text_file', { path: 'x.txt' })).toBe('A');
  expect(snapshot(a)).toEqual({ 'x.txt': 'A' });
});

test('--allow-git-writes and --max-output take effect', async () => {
  const { ok } = await serve([places().a, '--allow-git-writes', '--max-output=1000']);
  await ok('write_file', { path: '.git/config', content: 'x'.repeat(1001) });
  expect(await ok('read_text_file', { path: '.git/config' })).toContain('offset: 1000.');
});

test.for([
  [['--help'], 0, /^Usage: rootguard mcp/],
  [['gone'], 1, /none of the directories/],
  [['.', '--readonly'], 2, /Did you mean --read-only\?/],
  [['.', '--deny'], 2, /--deny needs a value/],
  [['--deny', '!x'], 2, /negation/],
  [['.', '--max-output', '1MB'], 2, /--max-output must be a number of bytes/],
  [[''], 2, /empty string/],
])('rootguard mcp %j, with its input closed, exits with %i', ([args, status, message]) => {
  const run = spawnSync(process.execPath, [...OURS, ...args], { cwd: scratch(), encoding: 'utf8' });
  expect(run.status).toBe(status);
  expect(args[0] === '--help' ? run.stdout : run.stderr).toMatch(message);
  if (args[0] !== '--help') expect(run.stdout).toBe('');
});
