import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { localStore } from 'rootguard/local-store';
import { expect, test } from 'vitest';
import { canMount, mountTmpfs } from '../support/mounts.js';
import { all } from './describe.js';

/** Takes every block and every inode that is left. */
function fill(disk) {
  expect(() => fs.writeFileSync(join(disk, 'filler'), Buffer.alloc(2 << 20))).toThrow('ENOSPC');
  expect(() => {
    for (let i = 0; i < 100; i++) fs.writeFileSync(join(disk, `empty-${i}`), '');
  }).toThrow('ENOSPC');
}

test.skipIf(!canMount)('on a full disk the local store still reads and deletes', async () => {
  const disk = mountTmpfs('1m');
  execFileSync('mount', ['-o', 'remount,nr_inodes=64', disk]);
  const store = localStore({ dir: join(disk, 'store') });
  const version = await store.writeRecord('a', 'one', null);
  await store.put('a/d/x', [Buffer.from('x')], { size: 1 });

  fill(disk);
  await expect(store.writeRecord('a', 'two', version)).rejects.toMatchObject({ code: 'ENOSPC' });
  expect(await store.readRecord('a')).toEqual({ text: 'one', version });
  expect(String(await all(await store.get('a/d/x')))).toBe('x');
  await store.delete(await all(store.list('a')));

  fill(disk);
  await store.deleteRecord('a', version);
  expect(await all(store.ids())).toEqual([]);
});
