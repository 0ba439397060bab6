import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shellIn } from '../cli/shell.js';
import { finished, hasSandbox } from '../sandbox/running.js';
import { project, sh } from './set-up.js';

test.each([
  [['wrap', 'claude'], 2, 'rootguard wrap -- claude'],
  [['wrap', '/', '--', 'true'], 2, 'all of your home directory'],
  [['wrap', '--', 'cladue'], 127, 'no program cladue'],
  [['wrap', '--', 'npm test'], 127, "sh -c 'npm test'"],
  [['wrap', '--continue'], 5, 'has left no run'],
  [['diff'], 5, 'has left no run'],
])('rootguard %j says what to do, and makes no run', async (args, code, advice) => {
  const { rootguard, workspaces } = shellIn();
  expect(await rootguard(...args)).toMatchObject({ code, stderr: expect.stringContaining(advice) });
  expect(await workspaces.list()).toEqual([]);
});

test.skipIf(!hasSandbox)(
  '--apply leaves sensitive files, and the home outlasts an interrupted run',
  async () => {
    const { start, rootguard, read, cwd } = project();
    const child = start('wrap', ...sh('echo new >~/note; echo ready; sleep 50'));
    await once(child.stdout, 'data');
    child.kill('SIGINT');
    expect(await finished(child)).toMatchObject({
      code: 130,
      stderr: expect.stringContaining('rootguard wrap --continue'),
    });
    const { stderr } = await rootguard('wrap', '--apply', ...sh('cp ~/note a.txt; touch .envrc'));
    expect(stderr).toMatch(/\.envrc +\(sensitive.*Applied 1 change/s);
    expect([read('a.txt'), fs.existsSync(join(cwd, '.envrc'))]).toEqual(['new\n', false]);
  },
);
