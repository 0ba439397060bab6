import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const checkout = fileURLToPath(new URL('../../.cache/node-tests', import.meta.url));
const preload = fileURLToPath(new URL('preload.cjs', import.meta.url));
let runs = 0;

export function testFiles() {
  return readdirSync(join(checkout, 'test/parallel')).filter((name) => /\.m?js$/.test(name));
}

/** Runs one of Node's test files on root.fs. */
export function runFile(name) {
  const file = join(checkout, 'test/parallel', name);
  const flags =
    /^\/\/ Flags: (.*)/m.exec(readFileSync(file, 'utf8'))?.[1].trim().split(/\s+/) ?? [];
  const env = {
    ...process.env,
    NODE_TESTS_ROOT: checkout,
    // Children that run the test file again are guarded too.
    NODE_OPTIONS: `--require ${JSON.stringify(preload)}`,
    NODE_TEST_KNOWN_GLOBALS: '0',
    TEST_SERIAL_ID: `${process.pid}-${runs++}`,
  };
  return new Promise((resolve) => {
    execFile(
      process.execPath,
      [...flags, file],
      { cwd: checkout, env, timeout: 40_000 },
      (error, stdout, stderr) =>
        resolve({ passed: !error, skipped: stdout.includes('# Skipped'), output: stdout + stderr }),
    );
  });
}
