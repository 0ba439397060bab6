import nodeFs from 'node:fs';
import { expect, test } from 'vitest';
import { mountTmpfs } from '../support/mounts.js';
import { withFewDescriptors } from './shapes.js';

test('a tree of 1,000,000 entries is listed, copied and removed', { timeout: 600_000 }, () => {
  const dir = mountTmpfs('1g');
  // Half lie in one directory, and half in a thousand.
  const body = `fs.mkdirSync('tree/flat', { recursive: true });
    for (let i = 0; i < 1000; i++) fs.mkdirSync('tree/' + i);
    for (let i = 1001; i < 1e6; i++) fs.writeFileSync('tree/' + (i % 2 ? 'flat' : (i >> 1) % 1000) + '/' + i, '', { flag: 'wx' });
    await fs.promises.cp('tree', 'copy', { recursive: true });
    fs.rmSync('tree', { recursive: true });
    const count = (await fs.promises.readdir('copy', { recursive: true })).length;
    await fs.promises.rm('copy', { recursive: true });
    return count;`;
  expect(withFewDescriptors(dir, body)).toBe(1e6);
  expect(nodeFs.readdirSync(dir)).toEqual([]);
});
