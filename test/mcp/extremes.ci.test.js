import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  canMount,
  canMountOddDisk,
  mountBind,
  mountOddDisk,
  mountTmpfs,
} from '../support/mounts.js';
import { plant, scratch, snapshot } from '../support/scratch.js';
import { serve } from './serve.js';

test.for([1, 1000])('100,000 files in %i directories give bounded replies', async (folders) => {
  const dir = scratch(fs.existsSync('/dev/shm') ? '/dev/shm' : undefined);
  for (let i = 0; i < 100_000; i++) {
    if (i < folders) fs.mkdirSync(join(dir, `d${i}`));
    fs.writeFileSync(join(dir, `d${i % folders}`, `file-${i}.txt`), i % 10 ? '' : 'needle');
  }
  const { ok } = await serve([dir]);
  const calls = [
    ['directory_tree', { path: '.' }],
    ['search_files', { path: '.', pattern: '**/*.txt' }],
    ['search_text', { path: '.', pattern: 'needle' }],
  ];
  if (folders === 1)
    calls.push(['list_directory', { path: 'd0' }], ['list_directory_with_sizes', { path: 'd0' }]);
  for (const [name, input] of calls) {
    const text = await ok(name, input);
    expect(text.length, name).toBeLessThan(101_000);
    expect(text, name).toMatch(
      /\n\[Cut.*(with offset: \d+|Call directory_tree on one|list_directory gives).*\]$/,
    );
  }
  const last = await ok('search_files', { path: '.', pattern: '**/*.txt', offset: 99_999 });
  expect(last).toMatch(/^[^\n]*file-99999\.txt$/);
});

test('a request beyond the limit is refused, and the next is answered', async () => {
  const { call, ok } = await serve([scratch()]);
  const write = call('write_file', { path: 'vast', content: 'x'.repeat(2 ** 26) });
  await expect(write).rejects.toThrow('larger than 64 MiB');
  expect(await ok('list_directory', { path: '.' })).toBe('');
});

test('millions of arguments are refused, and the next call is answered', async () => {
  const { call, ok, fails } = await serve([scratch()]);
  const many = (item) => ({ paths: Array(8_000_000).fill(item) });
  expect(await fails('read_multiple_files', many(1))).toContain(
    '8000000 items, and may have 10000',
  );
  await expect(call('read_multiple_files', many({}))).rejects.toThrow('objects, arrays and keys');
  expect(await ok('list_directory', { path: '.' })).toBe('');
});

test('no glob hangs the server or exhausts its memory', async () => {
  const { ok, fails } = await serve([plant(scratch(), { ['a'.repeat(100)]: '' })]);
  for (const [name, input] of [
    ['search_files', { pattern: `${'*a'.repeat(30)}*b` }],
    ['search_files', { pattern: '*', excludePatterns: Array(1000).fill('{a,b}'.repeat(800)) }],
    ['directory_tree', { excludePatterns: ['+(*|a)+(*|a)+(*|a)b'] }],
    ['search_text', { pattern: 'x', include: `${'*a'.repeat(30)}*b` }],
  ])
    expect(await fails(name, { path: '.', ...input })).toContain('Use a simpler one');
  expect(await ok('search_files', { path: '.', pattern: 'a*' })).toContain('aaa');
});

test('a server killed in a write leaves the old or the new, and nothing in the way', async () => {
  const dir = plant(scratch(), { 'a.txt': 'old' });
  const content = 'x'.repeat(30_000_000);
  const { client, call } = await serve([dir]);
  const watcher = fs.watch(dir, () => {
    watcher.close();
    process.kill(client.transport.pid, 'SIGKILL');
  });
  await expect(call('write_file', { path: 'a.txt', content })).rejects.toThrow('closed');
  expect([3, content.length]).toContain(fs.statSync(join(dir, 'a.txt')).size);
  await (await serve([dir])).ok('write_file', { path: 'a.txt', content: 'next' });
  expect(snapshot(dir)).toEqual({ 'a.txt': 'next' });
});

test.skipIf(!canMount)(
  'a mounted file and a move between disks fail with nothing lost',
  async () => {
    const dir = plant(scratch(), { 'app.json': '', 'a.txt': 'A' });
    mountBind(join(plant(scratch(), { source: 'old' }), 'source'), join(dir, 'app.json'));
    const other = mountTmpfs();
    const { fails } = await serve([dir, other]);
    expect(await fails('write_file', { path: 'app.json', content: 'new' })).toContain(
      'mount point',
    );
    const move = { source: 'a.txt', destination: join(other, 'a.txt') };
    expect(await fails('move_file', move)).toContain('different file systems');
    expect([snapshot(dir), snapshot(other)]).toEqual([{ 'app.json': 'old', 'a.txt': 'A' }, {}]);
  },
);

test.skipIf(!canMountOddDisk).for([{ newInodes: true }, { lacks: 'EPERM' }, { lacks: 'EINVAL' }])(
  'on a disk with %j, writes work and a move still never replaces',
  async (oddities) => {
    const dir = mountOddDisk(oddities);
    const { ok, fails } = await serve([dir]);
    for (const content of ['1', '2']) await ok('write_file', { path: 'a', content });
    expect(await ok('read_text_file', { path: 'a' })).toBe('2');
    await ok('write_file', { path: 'b', content: 'B' });
    expect(await fails('move_file', { source: 'a', destination: 'b' })).toContain('EEXIST');
    await ok('move_file', { source: 'a', destination: 'c' });
    expect(snapshot(dir)).toEqual({ b: 'B', c: '2' });
  },
);
