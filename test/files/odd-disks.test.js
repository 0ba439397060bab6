import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  canMount,
  canMountExfat,
  canMountOddDisk,
  mountBind,
  mountExfat,
  mountOddDisk,
  mountTmpfs,
} from '../support/mounts.js';
import { failureOf, setUp, snapshot } from '../support/scratch.js';
import { CHANGES, runWriter } from './writers.js';

test.skipIf(!canMount)('a full disk gives ENOSPC and keeps the old content', async () => {
  const { root, dir } = setUp({ a: 'old' }, undefined, mountTmpfs('256k'));
  const large = 'x'.repeat(300_000);
  for (const call of [
    () => root.write('a', large),
    () => root.write('a', [large]),
    () => root.edit('a', [{ oldText: 'old', newText: large }]),
  ])
    expect(await failureOf(call)).toMatchObject({ code: 'ENOSPC', path: 'a' });
  expect(snapshot(dir)).toEqual({ a: 'old' });
});

test.skipIf(!canMount)('a write beneath a mount stays on that disk', async () => {
  const { root, dir } = setUp({ data: {} });
  mountTmpfs('1m', join(dir, 'data'));
  await root.write('data/a', 'A');
  expect(snapshot(dir)).toEqual({ data: {}, 'data/a': 'A' });
});

test.skipIf(!canMount)(
  'a file that is a mount cannot be replaced, only written in place',
  async () => {
    const { root, dir, outside } = setUp({ 'app.json': '' });
    fs.writeFileSync(join(outside, 'app.json'), 'old');
    mountBind(join(outside, 'app.json'), join(dir, 'app.json'));
    for (const change of Object.values(CHANGES)) {
      const error = await failureOf(() => change(root, 'app.json'));
      expect(error).toMatchObject({ code: 'EBUSY', message: expect.stringMatching(/mount point/) });
    }
    expect(snapshot(dir)).toEqual({ 'app.json': 'old' });
    root.fs.writeFileSync('app.json', 'in place');
    expect(snapshot(dir)).toEqual({ 'app.json': 'in place' });
  },
);

const DISKS = [
  ['exFAT', canMountExfat, mountExfat],
  [
    'a disk with new inode numbers at each look-up',
    canMountOddDisk,
    () => mountOddDisk({ newInodes: true }),
  ],
  ...['EPERM', 'ENOTSUP', 'EINVAL', 'ENOENT'].map((lacks) => [
    `a share that answers ${lacks} for what it lacks`,
    canMountOddDisk,
    () => mountOddDisk({ lacks }),
  ]),
];

for (const [name, isAvailable, mount] of DISKS) {
  test.skipIf(!isAvailable)(`on ${name}, writes work and versions hold`, async () => {
    const { root, dir } = setUp({}, undefined, mount());
    const first = await root.write('d/a.txt', 'first', { ifVersion: null });
    await root.write('d/a.txt', 'second', { ifVersion: first.version });
    await root.write('d/a.txt', 'old');
    const { version } = await CHANGES.edit(root, 'd/a.txt');
    expect(await root.read('d/a.txt', 'utf8')).toEqual({ data: 'new', version });
    function* overtaken() {
      yield 'mine';
      fs.writeFileSync(join(dir, 'd/b.txt'), 'theirs');
    }
    for (const [path, data] of [
      ['d/a.txt', 'mine'],
      ['d/b.txt', overtaken()],
    ])
      await expect(root.write(path, data, { ifVersion: null })).rejects.toMatchObject({
        code: 'version_conflict',
      });
    expect(snapshot(join(dir, 'd'))).toEqual({ 'a.txt': 'new', 'b.txt': 'theirs' });
  });
}

test.skipIf(!canMountOddDisk)(
  'new inode numbers do not let two processes past the lock',
  async () => {
    const { dir } = setUp({ count: '0' }, undefined, mountOddDisk({ newInodes: true }));
    await Promise.all([1, 2].map(() => runWriter('increment', dir, 30)));
    expect(snapshot(dir)).toEqual({ count: '60' });
  },
);
