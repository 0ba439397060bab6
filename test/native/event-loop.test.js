import { AsyncLocalStorage } from 'node:async_hooks';
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { openRoot } from 'rootguard';
import { expect, test } from 'vitest';
import { canMountOddDisk, mountOddDisk, mountOverlay } from '../support/mounts.js';
import { isLinux } from '../support/platform.js';
import { plant, scratch, setUp } from '../support/scratch.js';

const fastDisk = isLinux ? '/dev/shm' : undefined;

test('a hot loop of awaited calls does not starve timers', async () => {
  const { fs } = setUp({ a: '' }, undefined, fastDisk);
  let fired = false;
  setTimeout(() => {
    fired = true;
  }, 1);
  for (let calls = 0; !fired && calls < 1e6; calls++) await fs.promises.stat('a');
  expect(fired).toBe(true);
});

test('a callback never runs before its call returns, and keeps its async context', async () => {
  const { fs } = setUp({ a: '', large: Buffer.alloc(1e6) }, undefined, fastDisk);
  const storage = new AsyncLocalStorage();
  const call = (path) =>
    new Promise((resolve) => {
      let returned = false;
      storage.run(path, () => fs.readFile(path, () => resolve([returned, storage.getStore()])));
      returned = true;
    });
  expect(await Promise.all(['a', '..', 'large'].map(call))).toEqual([
    [true, 'a'],
    [true, '..'],
    [true, 'large'],
  ]);
});

/** How many of `calls` settle while the disk is frozen. It then thaws, and all of them end. */
async function countSettledThenThaw(calls, backing) {
  let settled = 0;
  const counted = calls.map((call) => call.finally(() => settled++));
  await new Promise((resolve) => setTimeout(resolve, 50));
  const settledWhileFrozen = settled;
  nodeFs.unlinkSync(join(backing, 'frozen'));
  await Promise.all(counted);
  return settledWhileFrozen;
}

// The disk answers only once this test's timer has fired, or else gives up and lets the calls through.
test.skipIf(!canMountOddDisk).each([
  ['is the root', undefined],
  ['lies in a root on disk', undefined],
  ['lies in a root in memory', fastDisk],
])('no async call waits on the event loop for a slow mount that %s', async (where, parent) => {
  const dir = plant(scratch(parent), { slow: {} });
  const backing = plant(scratch(), { f: 'F', d: {}, l: { link: 'f' } });
  mountOddDisk({ backing, frozenBy: join(backing, 'frozen') }, join(dir, 'slow'));
  const [root, at] =
    where === 'is the root' ? [openRoot(join(dir, 'slow')), '.'] : [openRoot(dir), 'slow'];
  const { promises } = root.fs;
  nodeFs.writeFileSync(join(backing, 'frozen'), '');
  const calls = [
    promises.readFile(`${at}/f`),
    promises.readFile(`${at}/l`),
    promises.stat(at),
    promises.lstat(`${at}/l`),
    promises.access(`${at}/f`),
    promises.readdir(at),
    promises.readdir(at, { recursive: true }),
    promises.readlink(`${at}/l`),
    promises.realpath(`${at}/l`),
    promises.writeFile(`${at}/new`, ''),
    promises.mkdir(`${at}/d/e/f`, { recursive: true }),
    promises.copyFile(`${at}/f`, `${at}/g`),
    promises.chmod(`${at}/f`, 0o644),
    promises.rm(`${at}/none`, { force: true }),
    promises.open(`${at}/f`).then((handle) => handle.close()),
    root.read(`${at}/f`),
    root.write(`${at}/w`, ''),
  ];
  const settledWhileFrozen = await countSettledThenThaw(calls, backing);
  root.close();
  expect(settledWhileFrozen).toBe(0);
});

test.skipIf(!canMountOddDisk)(
  'no async call waits on the event loop for a slow mount beneath an overlay',
  async () => {
    const backing = plant(scratch(), { 'd/f': 'F', l: { link: 'd/f' } });
    const root = openRoot(
      mountOverlay(mountOddDisk({ backing, frozenBy: join(backing, 'frozen'), keepsNames: true })),
    );
    const { promises } = root.fs;
    const start = () => [promises.stat('d/f'), promises.stat('l'), promises.readFile('d/f')];
    // Only names that the kernel has cached are tried on the event loop at all.
    await Promise.all(start());
    nodeFs.writeFileSync(join(backing, 'frozen'), '');
    const calls = start();
    const settledWhileFrozen = await countSettledThenThaw(calls, backing);
    root.close();
    expect(settledWhileFrozen).toBe(0);
  },
);
