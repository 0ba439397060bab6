import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { plant, scratch } from './support/scratch.js';

const WINDOWS = ['platforms/windows.test.js', 'on Windows a name is refused'];
const OTHER = ['guard/paths.test.js', 'a name is refused'];

test.each([
  ['a pass', OTHER, 'passed', 0, '1 passed, 0 failed\n'],
  ['a failure', OTHER, 'failed', 1, '0 passed, 1 failed\n'],
  ['a listed skip', WINDOWS, 'skipped', 0, '0 passed, 0 failed\n'],
  ['another skip', OTHER, 'skipped', 1, `UNEXPECTED SKIP in 20-test: ${OTHER.join(' > ')}\n`],
])('CI judges %s', (_, [file, fullName], status, code, output) => {
  const testResults = [{ name: `/project/test/${file}`, assertionResults: [{ fullName, status }] }];
  const results = plant(scratch(), { '20-test/report.json': JSON.stringify({ testResults }) });
  const counted = spawnSync(process.execPath, ['.ci/count.js', results, '0'], { encoding: 'utf8' });
  expect(counted).toMatchObject({ status: code, stdout: expect.stringContaining(output) });
});
