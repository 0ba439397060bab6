import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shellIn } from '../cli/shell.js';
import { finished, hasSandbox, trying } from '../sandbox/running.js';
import { project, sh } from './set-up.js';

test.each([
  [['wrap', 'claude'], 2, 'rootguard wrap -- claude'],
  [['wrap', '/', '--', 'true'], 2, 'all of your home directory'],
  ...(hasSandbox
    ? [
        [['wrap', '--', 'cladue'], 127, 'no program cladue'],
        [['wrap', '--', 'npm test'], 127, "sh -c 'npm test'"],
      ]
    : [[['wrap', '--', 'cmd'], 7, 'WSL 2']]),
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

test.skipIf(!hasSandbox)('--deny hides a name from the copy, the pin and the history', async () => {
  const { rootguard, cwd } = project();
  const absolute = await rootguard('wrap', '--deny', join(cwd, 'private'), '--', 'true');
  expect(absolute).toMatchObject({ code: 2, stderr: expect.stringContaining('write "/private"') });

  const rules = ['a.txt', '/private', 'inputs'].flatMap((glob) => ['--deny', glob]);
  const reads = ['.gitignore', 'a.txt', 'private/key'].flatMap((path) => [
    `cat ${path}`,
    `cat ../../inputs/project/${path}`,
    `git show HEAD:${path}`,
  ]);
  const { stdout } = await rootguard('wrap', ...rules, ...sh(trying(reads)));
  expect(stdout).toBe(`${reads.slice(0, 3).join('\n')}\ndone\n`);
});

test.skipIf(!hasSandbox)('a fork goes on by wrap, and resume does not end it', async () => {
  const { rootguard, cwd } = project();
  await rootguard('wrap', ...sh('echo run >a.txt'));
  const forked = await rootguard('fork', '--id', 'other');
  expect(forked.stderr).toContain(`rootguard wrap ${cwd} --continue`);
  expect(await rootguard('resume', 'other', '--', 'true')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--continue'),
  });
  expect(await rootguard('wrap', '--continue', ...sh('cat a.txt'))).toMatchObject({
    stdout: 'run\n',
    stderr: expect.stringContaining('Continuing other.'),
  });
  expect((await rootguard('show')).stdout).toMatch(/^Run +other$/m);

  fs.writeFileSync(join(cwd, 'a.txt'), 'mine\n');
  expect((await rootguard('apply')).stderr).toMatch(/"rootguard merge" first.* --only\./);
});
