// Which back end is chosen, and what is said when there is none.
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { isLinux } from '../support/platform.js';
import { program } from '../support/programs.js';
import { failureOf, scratch } from '../support/scratch.js';
import { finished, hasSandbox, startRun } from './running.js';

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

async function inDocker(flags, args) {
  const env = {
    ...process.env,
    ROOTGUARD_SANDBOX: '',
    ROOTGUARD_DIR: scratch(),
    TMPDIR: scratch(),
  };
  const result = await finished(
    spawn(program('as-in-docker'), [...flags, process.execPath, ...args], { env }),
  );
  // A back end that is tried in vain leaves nothing behind.
  expect(fs.readdirSync(env.TMPDIR)).toEqual([]);
  return result;
}

describe.skipIf(!isLinux)("under Docker's filter", () => {
  test('doctor names the back end, what it lacks and how to get the better one', async () => {
    const { code, stdout } = await inDocker([], [CLI, 'doctor', '--json']);
    expect(code).toBe(0);
    expect(JSON.parse(stdout).sandbox).toEqual({
      ok: true,
      detail: 'landlock',
      lacks: expect.arrayContaining(['a private /tmp']),
      better: expect.stringMatching(/making a user namespace failed.*seccomp=unconfined/),
    });
  });

  test('with no Landlock either, nothing runs, and the error has both fixes', async () => {
    const dir = scratch();
    const script = `const ws = await require('rootguard').openWorkspaces({ dir: process.argv[1] }).create({ id: 'r' });
      await ws.exec(': >work/ran').catch(({ code, message }) => console.log(code, message));`;
    const { stdout } = await inDocker(
      ['--no-landlock'],
      ['-e', `(async () => { ${script} })()`, dir],
    );
    expect(stdout).toMatch(
      /^sandbox_unavailable .*finding Landlock failed.*seccomp=unconfined.*Linux 5\.14/,
    );
    expect(fs.readdirSync(`${dir}/runs/r/work`)).toEqual([]);
  });
});

test('ROOTGUARD_SANDBOX must name a back end of this platform, and Windows has none', async () => {
  const { ws } = await startRun();
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv('ROOTGUARD_SANDBOX', 'bubblewrap');
  expect(await failureOf(() => ws.spawn('true'))).toMatchObject(
    hasSandbox
      ? { code: 'invalid_option', key: 'ROOTGUARD_SANDBOX' }
      : { code: 'sandbox_unavailable', fix: expect.stringContaining('WSL 2') },
  );
});
