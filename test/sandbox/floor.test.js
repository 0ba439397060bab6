// What every back end promises. test/workspace/commands-ending.test.js has the part on ending.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { isLinux } from '../support/platform.js';
import { program } from '../support/programs.js';
import { scratch } from '../support/scratch.js';
import { finished, startRun, useBackend } from './running.js';

const CONTROLLER = fileURLToPath(new URL('floor-controller.js', import.meta.url));
// A kernel may lack these, so that they fail without a sandbox too.
const OPTIONAL = /MPTCP|IPv6|fast open/;

async function attack(how, env = {}, wrapper = []) {
  const [command, ...args] = [...wrapper, process.execPath, CONTROLLER, scratch(), how];
  // It leads a group of its own, at which one of the signals is aimed.
  const options = { env: { ...process.env, TOKEN: 'SECRET', ...env }, detached: true };
  const { stdout, stderr } = await finished(spawn(command, args, options));
  expect(stderr).toBe('');
  const { achieved, ...rest } = JSON.parse(stdout);
  const names = (outcome) => Object.keys(achieved).filter((name) => achieved[name] === outcome);
  return { ...rest, succeeded: names(true), failed: names(false) };
}

function landlockAbis() {
  const ask = 'import ctypes; print(ctypes.CDLL(None).syscall(444, None, 0, 1))';
  const newest = isLinux ? Number(execFileSync('/usr/bin/python3', ['-c', ask])) : 0;
  const all = Array.from({ length: newest }, (_, i) => i + 1);
  return process.env.ROOTGUARD_TESTS === 'all'
    ? all
    : all.filter((abi) => [1, newest].includes(abi));
}

describe.skipIf(!isLinux)('the floor', () => {
  test('without a sandbox, each attempt succeeds', async () => {
    const { failed, succeeded, isIntact } = await attack('free');
    expect(failed.filter((name) => !OPTIONAL.test(name))).toEqual([]);
    expect(succeeded.length).toBeGreaterThan(200);
    expect(isIntact).toBe(false);
  });

  const holds = (backend) => ({ backend, succeeded: [], isIntact: true });

  test('holds in namespaces', async () => {
    expect(await attack('confined', { ROOTGUARD_SANDBOX: 'namespaces' })).toMatchObject(
      holds('namespaces'),
    );
  });

  test.each(landlockAbis())('holds under Landlock of ABI %i', async (abi) => {
    const env = { ROOTGUARD_SANDBOX: 'landlock', ROOTGUARD_LANDLOCK_ABI: `${abi}` };
    expect(await attack('confined', env)).toMatchObject(holds('landlock'));
  });

  test("holds under Docker's filter, where Landlock is chosen unasked", async () => {
    const result = await attack('confined', { ROOTGUARD_SANDBOX: '' }, [program('as-in-docker')]);
    expect(result).toMatchObject(holds('landlock'));
  });
});

describe.skipIf(!isLinux)('a daemon whose launcher is killed', () => {
  useBackend('landlock');

  test('changes nothing more, and cannot answer its own calls', async () => {
    const { ws, outside } = await startRun();
    const script = `import ctypes, errno, os, platform, struct
libc = ctypes.CDLL(None, use_errno=True)
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
seccomp = 317 if platform.machine() == "x86_64" else 277
server = os.getppid()
if os.fork(): os.wait()
print(server, flush=True)
while os.access("work", os.F_OK): pass
libc.syscall(seccomp, 1, 8, struct.pack("HP", 1, ctypes.addressof(allow)))
print(errno.errorcode[ctypes.get_errno()], libc.chmod(b"${outside}/secret.txt", 0), libc.mkdir(b"work/d", 0))`;
    const { stdout } = ws.spawn('/usr/bin/python3', ['-c', script], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const server = Number(await once(stdout, 'data'));
    const launcher = Number(
      /^PPid:\t(\d+)/m.exec(fs.readFileSync(`/proc/${server}/status`, 'utf8'))[1],
    );
    expect(fs.readFileSync(`/proc/${launcher}/cmdline`, 'utf8')).toBe('rootguard-launcher\0');
    process.kill(launcher, 'SIGKILL');
    expect(`${await once(stdout, 'data')}`).toBe('EBUSY -1 -1\n');
  });
});
