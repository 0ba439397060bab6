import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shellIn } from '../cli/shell.js';
import { finished, hasSandbox } from '../sandbox/running.js';
import { git } from '../workspace/repository.js';
import { onEachBackend } from './set-up.js';

const sh = (script) => ['--', 'sh', '-c', script];

function project() {
  const shell = shellIn({ '.gitignore': 'dist\n', 'a.txt': 'old\n', 'private/key': 'SECRET' });
  git(shell.cwd, 'init');
  git(shell.cwd, 'config', 'user.name', 'test');
  git(shell.cwd, 'config', 'user.email', 'test@example.com');
  git(shell.cwd, 'add', '.gitignore', 'a.txt');
  git(shell.cwd, 'commit', '-m', 'first');
  return { ...shell, read: (path) => fs.readFileSync(join(shell.cwd, path), 'utf8') };
}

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

onEachBackend('rootguard wrap', () => {
  test('keeps the run, which diff, --continue, undo and apply then find', async () => {
    const { rootguard, json, read } = project();
    const script = `echo new >a.txt && git commit -qam mine && mkdir dist && touch dist/x &&
      echo remembered >~/note; cat private/key; curl -s http://unlisted.test >/dev/null`;
    expect(await json('wrap', '--deny', '/private', ...sh(script))).toMatchObject({
      code: 0,
      result: {
        files: [{ path: 'a.txt', status: 'modified' }],
        ignored: [expect.stringMatching(/^dist/)],
        refusedHosts: ['unlisted.test'],
      },
    });
    expect(read('a.txt')).toBe('old\n');
    expect((await rootguard('diff')).stdout).toContain('-old\n+new\n');

    const second = sh('git log -1 --format=%s; cat ~/note private/key; rm a.txt; exit 7');
    expect(await rootguard('wrap', '--continue', '--apply', ...second)).toMatchObject({
      code: 7,
      stdout: 'mine\nremembered\n',
      stderr: expect.stringContaining('Nothing was applied, because the command failed'),
    });
    expect((await rootguard('undo')).code).toBe(0);
    expect((await rootguard('apply')).code).toBe(0);
    expect(read('a.txt')).toBe('new\n');
  });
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
