import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { plant, snapshot } from '../support/scratch.js';
import { delivered, shellIn } from './shell.js';

test('ls lists runs, and rm removes one', async () => {
  const { rootguard, json, workspaces } = shellIn();
  await delivered(workspaces, { a: '' }, { owner: 'ci' });
  await (await workspaces.create({ id: 's' })).close();
  expect((await rootguard('ls')).stdout).toMatch(
    /^ID .*\nr +delivered .* 1 +ci\ns +suspended .*\n$/,
  );
  expect((await json('ls', '--status', 'suspended')).result).toMatchObject([{ id: 's' }]);
  expect((await rootguard('rm', 's')).code).toBe(0);
  expect((await rootguard('show', 's')).code).toBe(5);
});

test('get saves files, and replaces one only with --force', async () => {
  const { rootguard, json, workspaces, cwd } = shellIn({ 'out/b/c.txt': 'mine' });
  await delivered(workspaces, { 'a.bin': Buffer.of(0xff, 0), 'b/c.txt': 'theirs' });
  expect(await rootguard('get', 'r')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('a.bin, b/c.txt'),
  });
  expect((await rootguard('get', 'r', '-o', 'out')).code).toBe(6);
  expect(snapshot(join(cwd, 'out'))).toEqual({ b: {}, 'b/c.txt': 'mine' });
  expect((await rootguard('get', 'r', '-o', 'out', '--force')).code).toBe(0);
  expect(fs.readFileSync(join(cwd, 'out/a.bin'))).toEqual(Buffer.of(0xff, 0));
  await rootguard('get', 'r', 'b/c.txt', '-o', 'new/copy.txt');
  expect(snapshot(join(cwd, 'new'))).toEqual({ 'copy.txt': 'theirs' });
  expect((await json('get', 'r', 'a.bin')).result).toMatchObject({
    encoding: 'base64',
    content: '/wA=',
  });
});

test('get follows no link out of the directory that it was given', async () => {
  const { rootguard, workspaces, cwd } = shellIn({ 'out/b': { link: '../other' }, other: {} });
  await delivered(workspaces, { 'b/c.txt': 'theirs' });
  expect((await rootguard('get', 'r', '-o', 'out', '--force')).code).toBe(1);
  expect(snapshot(join(cwd, 'other'))).toEqual({});
});

test('reap says what it would do, does it, and is quiet when there is nothing', async () => {
  const { rootguard, workspaces, dir } = shellIn();
  const ws = await workspaces.create({ id: 'r', keep: 0 });
  plant(ws.root.path, { 'work/draft': 'kept' });
  await ws.close();
  expect((await rootguard('reap', '--dry-run')).stdout).toMatch(/^r +removed/);
  expect(fs.readdirSync(join(dir, 'runs'))).toEqual(['r']);
  expect((await rootguard('reap')).stdout).toMatch(/^r +removed/);
  expect(fs.readdirSync(join(dir, 'runs'))).toEqual([]);
  expect(await rootguard('reap')).toMatchObject({ code: 0, stdout: '', stderr: '' });
});
