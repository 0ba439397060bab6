import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { shellIn } from '../cli/shell.js';
import { finished, hasSandbox, trying } from '../sandbox/running.js';
import { plant, snapshot } from '../support/scratch.js';
import { site } from './servers.js';
import { sh } from './set-up.js';

const TREE = { 'app/.env': 'SECRET', 'app/.git/config': '', 'app/a.lock': '', beside: 'SECRET' };

test.each([
  [['nowhere', '--', 'true'], 'nowhere is not a directory'],
  [['', '--', 'true'], 'empty string'],
  [['.', '--allow', 'https://a.test/x', '--', 'true'], 'Give only its host: "a.test"'],
  [['.', '--memory', 'lots', '--', 'true'], 'a size, such as 500M'],
  [['.', '--network', '--allow', 'a.test', '--', 'true'], 'not both'],
])('rootguard exec %j is a mistake', async (args, message) => {
  expect(await shellIn().rootguard('exec', ...args)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});

describe.skipIf(!hasSandbox)('rootguard exec', () => {
  test("changes the directory in place under its rules, and exits with the command's code", async () => {
    const { rootguard, cwd } = shellIn(TREE);
    fs.linkSync(join(cwd, 'beside'), join(cwd, 'app/linked'));
    const attempts = ['cat .env', 'cat ../beside', 'echo x >.git/config', 'rm a.lock'];
    attempts.push('echo x >>linked', 'touch ../new');
    const script = `${trying(attempts)}; echo made >new; exit 9`;
    const rules = ['--deny', '.env', '--protect', '*.lock'];
    const before = snapshot(cwd);
    expect(await rootguard('exec', 'app', ...rules, ...sh(script))).toMatchObject({
      code: 9,
      stdout: 'done\n',
    });
    expect(snapshot(cwd)).toEqual({ ...before, 'app/new': 'made\n' });
  });

  test('a denied file stays hidden when an editor replaces it, and a signal is passed on', async () => {
    const { start, cwd } = shellIn(TREE);
    const script = 'trap "cat .env; exit 5" TERM; echo ready; read _; echo missed';
    const child = start('exec', 'app', '--deny', '.env', ...sh(script));
    await once(child.stdout, 'data');
    plant(cwd, { 'app/.env.swp': 'NEW SECRET' });
    fs.renameSync(join(cwd, 'app/.env.swp'), join(cwd, 'app/.env'));
    child.kill('SIGTERM');
    expect(await finished(child)).toMatchObject({ code: 5, stdout: '' });
  });

  test('runs a program from anywhere on the PATH, under --allow and the limits', async () => {
    const [allowed, other] = [await site('yes'), await site('no')];
    const script = `curl -s ${allowed.url}; curl -sf ${other.url}; head -c 3000000 /dev/zero >big`;
    const { rootguard, cwd, env } = shellIn({ app: {}, 'tools/mine': `#!/bin/sh\n${script}\n` });
    fs.chmodSync(join(cwd, 'tools/mine'), 0o755);
    env.PATH = `${cwd}/tools:${env.PATH}`;
    const ran = await rootguard(
      'exec',
      'app',
      '--allow',
      allowed.host,
      '--disk',
      '1M',
      '--',
      'mine',
    );
    expect(ran.stdout).toBe('yes');
    expect(ran.code).not.toBe(0);
    expect(ran.stderr).toContain('passed the limit on disk');
    expect(ran.stderr).toContain(`--allow ${other.host}`);
  });
});
