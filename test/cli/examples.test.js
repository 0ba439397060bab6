import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { finished, hasSandbox } from '../sandbox/running.js';
import { isWindows } from '../support/platform.js';
import { scratch } from '../support/scratch.js';
import { BIN, shellIn } from './shell.js';

const TOP = fileURLToPath(new URL('../..', import.meta.url));
const example = (name) => fs.readFileSync(join(TOP, 'examples', name), 'utf8');

/** Runs a line as cron would, with hardly any environment and rootguard installed. */
function runLine(line, variables = {}) {
  const bin = scratch();
  fs.writeFileSync(join(bin, 'rootguard'), `#!/bin/sh\nexec node '${BIN}' "$@"`, { mode: 0o755 });
  const PATH = `${bin}:${dirname(process.execPath)}:/usr/bin:/bin`;
  return finished(spawn('/bin/sh', ['-c', line], { cwd: TOP, env: { PATH, ...variables } }));
}

test.skipIf(!hasSandbox)('the example manifest runs as its comment says', async () => {
  const { dir, workspaces } = shellIn();
  const line = /^# (rootguard .*\n)#(.*)/m.exec(example('manifest.yaml')).slice(1).join('');
  const { stdout } = await runLine(line, { ROOTGUARD_DIR: dir });
  expect(`${await workspaces.read(stdout.trim())}`).toMatch(/^ *3 inputs\/brief\.txt\n/);
});

test.skipIf(isWindows).each([
  ['crontab', /^\d+ \* \* \* \* (.*)/m],
  ['rootguard-reap.service', /^ExecStart=(.*)/m],
])("the line in the reaper's %s reaps", async (name, pattern) => {
  const { dir, workspaces } = shellIn();
  await (await workspaces.create({ id: 'r', keep: 0 })).close();
  const line = pattern.exec(example(`reaper/${name}`))[1];
  expect(line).toMatch(/ --dir \/var\/lib\/agent$/);
  expect(await runLine(line.replace('/var/lib/agent', `'${dir}'`))).toMatchObject({
    code: 0,
    stderr: '',
  });
  expect(fs.readdirSync(join(dir, 'runs'))).toEqual([]);
});
