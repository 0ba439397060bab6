// All that runs a command on macOS apart from sandbox-exec itself, which is left out here.
import { once } from 'node:events';
import fs from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Guard } from '../../src/guard/guard.ts';
import { Limiter } from '../../src/sandbox/limits/index.ts';
import { Sandbox } from '../../src/sandbox/sandbox.ts';
import { seatbelt } from '../../src/sandbox/seatbelt.ts';
import { isWindows } from '../support/platform.js';
import { scratch } from '../support/scratch.js';
import { finished } from './running.js';

vi.mock('../../src/sandbox/profile.ts', async (original) => ({
  ...(await original()),
  commandLine: () => ['/usr/bin/env'],
}));

function open(options = {}, isSingle = false) {
  const guard = Guard.open(scratch(), null);
  const site = {
    backend: seatbelt,
    guard,
    hidden: [],
    hardLinks: 'allow',
    writable: [],
    mounts: () => [],
  };
  const limiter = new Limiter(undefined, []);
  const sandbox = new Sandbox({ ...site, limiter }, { toolchains: false, ...options }, isSingle);
  onTestFinished(() => sandbox.close().then(() => guard.close()));
  return sandbox;
}

describe.skipIf(isWindows)("Seatbelt's commands", () => {
  test('share a home, and have only their own variables', async () => {
    const sandbox = open({ env: { GIVEN: '$x "y"' } });
    await sandbox.exec('echo kept >~/a');
    const { stdout } = await sandbox.exec('cat ~/a; echo "$GIVEN|$VITEST"; echo ~');
    const [kept, variables, home] = stdout.split('\n');
    expect([kept, variables]).toEqual(['kept', '$x "y"|']);
    await sandbox.close();
    expect(fs.existsSync(home)).toBe(false);
  });

  test.each([false, true])(
    'leave no process behind, with a sandbox for one: %s',
    async (isSingle) => {
      const sandbox = open({}, isSingle);
      const child = sandbox.spawn('sh', ['-c', 'sleep 99 & cat; exit 3']);
      const closed = finished(child);
      child.stdin.end('in');
      await once(child, 'exit');
      if (!isSingle) await sandbox.close();
      // The output ends only when `sleep` has.
      expect(await closed).toMatchObject({ code: 3, stdout: 'in', stderr: '' });
    },
  );

  test('get a terminal', async () => {
    const { stdout } = await open().exec('stty size </dev/tty', { tty: { columns: 91, rows: 17 } });
    expect(stdout).toContain('17 91\r\n');
  });

  test('reach their proxy', async () => {
    const { stdout } = await open({ network: [] }).exec('curl -s http://unlisted.invalid');
    expect(stdout).toContain('unlisted.invalid');
  });
});
