import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { plant, scratch } from '../support/scratch.js';

const canTrace = spawnSync('strace', ['-o', '/dev/null', 'true']).status === 0;

test.skipIf(!canTrace).each([
  [3, /fsync\(\d+<[^>]*work\/repo\/2>/],
  [300, /syncfs\(/],
])('an editable copy of %i files is on the disk before its run begins', (count, flush) => {
  const source = plant(
    scratch(),
    Object.fromEntries(Array.from({ length: count }, (_, i) => [i, 'text'])),
  );
  const script = `require('rootguard').openWorkspaces({ dir: process.argv[1] })
    .create({ inputs: { repo: { from: process.argv[2], editable: true } } })`;
  const traced = [
    '-f',
    '-y',
    '-e',
    'trace=fsync,syncfs',
    process.execPath,
    '-e',
    script,
    scratch(),
    source,
  ];
  expect(String(spawnSync('strace', traced).stderr)).toMatch(flush);
});
