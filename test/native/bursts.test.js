// Look-ups that are made in one turn of the event loop share trips to the pool.
import { AsyncLocalStorage } from 'node:async_hooks';
import { execFileSync } from 'node:child_process';
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { setUp } from '../support/scratch.js';

// Otherwise the kernel's cache would answer most of them on the event loop.
beforeEach(() => void vi.stubEnv('ROOTGUARD_BACKEND', 'pool'));
afterEach(() => vi.unstubAllEnvs());

const COUNT = 100;
const each = (make) => Array.from({ length: COUNT }, (_, i) => make(i));
const files = () => Object.fromEntries(each((i) => [`d${i >> 3}/f${i}`, 'x'.repeat(i)]));

test('each call of a burst gets its own answer', async () => {
  const links = { in: { link: 'd0' }, out: { link: '../outside' }, hidden: { link: 'd1' } };
  const { fs } = setUp({ ...files(), ...links }, { deny: ['/d1'] });
  const paths = (i) => [
    `d${i >> 3}/f${i}`,
    `in/f${i}`,
    'out/secret.txt',
    'hidden/f8',
    `d0/f0/${i}`,
  ];
  const calls = each((i) => paths(i).map((path) => ['stat', path])).flat();
  for (const path of ['d0', 'in', 'out', 'd1', 'none'])
    calls.push(['readdir', path], ['readlink', path], ['access', path]);
  const answer = (run) =>
    (async () => run())().then(
      (value) => value?.size ?? value,
      (error) => error.reason ?? error.code,
    );
  const together = await Promise.all(
    calls.map(([name, path]) => answer(() => fs.promises[name](path))),
  );
  const alone = await Promise.all(
    calls.map(([name, path]) => answer(() => fs[`${name}Sync`](path))),
  );
  expect(together).toEqual(alone);
  expect(together).toEqual(expect.arrayContaining([COUNT - 1, 'outside', 'denied', 'ENOENT']));
});

test('each callback keeps its async context, and closing the root lets the burst finish', async () => {
  const { root, fs } = setUp(files());
  const storage = new AsyncLocalStorage();
  const calls = each(
    (i) =>
      new Promise((resolve) =>
        storage.run(i, fs.stat, `d${i >> 3}/f${i}`, (_, stats) =>
          resolve([storage.getStore(), stats.size]),
        ),
      ),
  );
  root.close();
  expect(await Promise.all(calls)).toEqual(each((i) => [i, i]));
});

test('a burst sees what changed since the one before', async () => {
  const { fs, dir } = setUp({ 'd/f': 'old', 'e/f': 'newer' });
  const sizes = async () =>
    new Set(await Promise.all(each(async () => (await fs.promises.stat('d/f')).size)));
  expect(await sizes()).toEqual(new Set([3]));
  nodeFs.renameSync(join(dir, 'd'), join(dir, 'gone'));
  nodeFs.renameSync(join(dir, 'e'), join(dir, 'd'));
  expect(await sizes()).toEqual(new Set([5]));
});

test('callbacks that throw cost the others nothing', () => {
  const script = `
    const { fs } = require('rootguard').openRoot(process.argv[1]);
    let thrown = 0;
    process.on('uncaughtException', () => thrown++).on('exit', () => console.log(thrown));
    for (let i = 0; i < ${COUNT}; i++) fs.stat('.', () => { throw new Error('mine'); });`;
  const options = { cwd: import.meta.dirname, encoding: 'utf8' };
  expect(execFileSync(process.execPath, ['-e', script, setUp().dir], options)).toBe(`${COUNT}\n`);
});
