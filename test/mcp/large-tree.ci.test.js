import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { scratch } from '../support/scratch.js';
import { connect, OURS } from './client.js';

test.for([1, 1000])('100,000 files in %i directories give bounded replies', async (folders) => {
  const dir = scratch(fs.existsSync('/dev/shm') ? '/dev/shm' : undefined);
  for (let i = 0; i < 100_000; i++) {
    if (i < folders) fs.mkdirSync(join(dir, `d${i}`));
    fs.writeFileSync(join(dir, `d${i % folders}`, `file-${i}.txt`), i % 10 ? '' : 'needle');
  }
  const { ok, close } = await connect([...OURS, dir]);
  onTestFinished(close);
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
    expect(text, name).toMatch(/\n\[Cut.*(with offset: \d+|Call directory_tree on one).*\]$/);
  }
  const last = await ok('search_files', { path: '.', pattern: '**/*.txt', offset: 99_999 });
  expect(last).toMatch(/^[^\n]*file-99999\.txt$/);
});
