import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import nodeFs from 'node:fs';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CALLS, NAMES, paths, perform } from '../support/operations.js';
import { isLinux } from '../support/platform.js';
import { setUp } from '../support/scratch.js';

const entry = createRequire(import.meta.url).resolve('rootguard');
const WORKERS = Number(process.env.ROOTGUARD_WORKERS ?? 30);

/** What this process has open beneath `dir`. */
function openBeneath(dir) {
  const says = (fd) => {
    try {
      return nodeFs.readlinkSync(`/proc/self/fd/${fd}`);
    } catch {
      return '';
    }
  };
  return nodeFs
    .readdirSync('/proc/self/fd')
    .map(says)
    .filter((path) => path.startsWith(dir));
}

test.skipIf(!isLinux)(
  '100,000 mixed calls, failing ones included, leak no descriptor',
  { timeout: 300_000 },
  async () => {
    const tree = {
      'a/a': 'A',
      'a/b/c': 'C',
      b: { link: 'a/b' },
      'c/a': { link: '../../outside' },
      'c/b': { link: 'b' },
    };
    const { fs, dir, top } = setUp(tree, { deny: ['d/d'], readOnly: ['/c'] }, '/dev/shm');
    const calls = {
      ...CALLS,
      'readdir -r': [1, [{ recursive: true }]],
      cp: [2, [{ recursive: true }]],
      opendir: [1, []],
    };
    const step = fc.record({
      call: fc.constantFrom(...Object.keys(calls)),
      first: paths(NAMES),
      second: paths(NAMES),
      sync: fc.boolean(),
    });
    const steps = fc.sample(step, { seed: 7, numRuns: 5000 });
    let failures = 0;
    for (let i = 0; i < 100_000; i++)
      if ((await perform(fs, calls, steps[i % steps.length])).code) failures++;
    expect(failures).toBeGreaterThan(10_000);
    expect(failures).toBeLessThan(95_000);
    expect(openBeneath(top)).toEqual([dir]);
  },
);

test('a worker that is terminated mid-call leaves no descriptor and no lock', {
  timeout: 600_000,
}, async () => {
  const { root, dir, top } = setUp({
    'a.txt': 'start',
    'tree/a/b': '',
    big: Buffer.alloc(1 << 20),
  });
  const script = `
    const { parentPort, workerData } = require('node:worker_threads');
    const root = require(workerData.entry).openRoot(workerData.dir);
    const { promises } = root.fs;
    const forEver = async (call) => { for (;;) await call(); };
    root.fs.openSync('big');
    forEver(() => root.write('a.txt', 'worker', { durable: false }));
    forEver(() => promises.readFile('big'));
    forEver(() => promises.writeFile('other', Buffer.alloc(1 << 18)));
    forEver(() => promises.open('big').then((handle) => handle.close()));
    forEver(() => promises.readdir('.', { recursive: true }).then(() => root.fs.readFileSync('big')));
    root.write('a.txt', 'worker', { durable: false }).then(() => parentPort.postMessage('running'));`;
  for (let i = 0; i < WORKERS; i++) {
    const worker = new Worker(script, { eval: true, workerData: { entry, dir } });
    await once(worker, 'message');
    await new Promise((resolve) => setTimeout(resolve, i % 4));
    await worker.terminate();
  }
  if (isLinux) expect(openBeneath(top)).toEqual([dir]);
  await root.write('a.txt', 'main', { ifVersion: (await root.read('a.txt')).version });
  expect(root.fs.readFileSync('a.txt', 'utf8')).toBe('main');
});

test.skipIf(!isLinux)('closing a root releases its subs too', () => {
  const { root, top } = setUp({ 'a/b': {} });
  const subs = Array.from({ length: 200 }, () => root.sub('a').sub('b'));
  expect(openBeneath(top).length).toBe(1 + 2 * subs.length);
  root.close();
  expect(openBeneath(top)).toEqual([]);
});

test.skipIf(!isLinux)('a child process inherits no descriptor', () => {
  const { fs, dir } = setUp({ a: '' });
  const fd = fs.openSync('a');
  expect(String(execFileSync('ls', ['-l', '/proc/self/fd']))).not.toContain(dir);
  fs.closeSync(fd);
});

test("Node's permission model is asked when a root is opened", () => {
  const { dir, outside } = setUp({ a: 'A' });
  const script = `const { openRoot } = require(${JSON.stringify(entry)});
    const failure = (run) => { try { run(); } catch (error) { return error.reason ?? error.code; } };
    const { fs } = openRoot(process.argv[1]);
    console.log(fs.readFileSync('a', 'utf8'), failure(() => fs.writeFileSync('a', '')), failure(() => openRoot(process.argv[2])));`;
  const flag = process.allowedNodeEnvironmentFlags.has('--permission')
    ? '--permission'
    : '--experimental-permission';
  const readable = [process.cwd(), dir, '/etc/alpine-release', process.env.ROOTGUARD_PREBUILD]
    .filter(Boolean)
    .map((path) => `--allow-fs-read=${path}`);
  const output = execFileSync(
    process.execPath,
    [flag, '--allow-addons', ...readable, '-e', script, dir, outside],
    { stdio: 'pipe' },
  );
  expect(String(output)).toBe('A read_only ERR_ACCESS_DENIED\n');
});
