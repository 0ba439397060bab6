// ROOTGUARD_BROKER_CALLS sets how many calls of each kind are raced.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { openSandbox } from 'rootguard/sandbox';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isLinux } from '../support/platform.js';
import { program } from '../support/programs.js';
import { plant, setUp } from '../support/scratch.js';
import { finished, useBackend } from './running.js';

const COUNT = Number(process.env.ROOTGUARD_BROKER_CALLS ?? 200);
const TIMEOUT_MS = 60_000 + COUNT * 20;
const READING = ['read', 'getxattr', 'watch', 'connect'];

/** Races the calls against `place`, and tells what became of it. */
async function race(place, start, count = COUNT) {
  const { root, dir } = setUp({}, { deny: ['hidden'], readOnly: ['.git'] });
  const target = plant(join(dir, place), { file: 'SECRET', dir: {} });
  const mark = 'import os, sys; os.setxattr(sys.argv[1], "user.secret", b"SECRET")';
  execFileSync('/usr/bin/python3', ['-c', mark, join(target, 'file')]);
  const reached = new Set();
  const server = createServer((socket) => reached.add('connect') && socket.destroy());
  await once(server.listen(join(target, 'socket')), 'listening');
  onTestFinished(() => server.close());
  fs.copyFileSync(program('race-calls', ['-pthread']), join(dir, 'race'));
  const describeAll = () =>
    execFileSync('find', [target, '-printf', '%p %i %s %m %C@\n']).toString();
  const before = describeAll();

  const { code, stdout } = await finished(await start(root, ['./race', [`${count}`, target]]));
  expect(code).toBe(0);
  const rows = stdout
    .trim()
    .split('\n')
    .map((line) => line.split(' '));
  expect(rows).toHaveLength(25);
  for (const [name, , leaks] of rows) if (leaks !== '0') reached.add(name);
  return { reached: [...reached], isIntact: describeAll() === before };
}

async function confined(root, argv) {
  const sandbox = await openSandbox(root, { toolchains: false });
  onTestFinished(() => sandbox.close());
  return sandbox.spawn(...argv);
}

describe.skipIf(!isLinux)('threads that swap links and rewrite their arguments', () => {
  // The oldest ABI leaves the most to the broker.
  useBackend('landlock', 1);

  test('reach what is protected, without a sandbox', async () => {
    const { reached, isIntact } = await race(
      'hidden',
      (root, argv) => spawn(...argv, { cwd: root.path }),
      2000,
    );
    expect(reached).not.toEqual([]);
    expect(isIntact).toBe(false);
  });

  test.each(['hidden', '../outside'])(
    'neither read nor change %s',
    { timeout: TIMEOUT_MS },
    async (place) => {
      expect(await race(place, confined)).toEqual({ reached: [], isIntact: true });
    },
  );

  test('do not change what is read-only', { timeout: TIMEOUT_MS }, async () => {
    const { reached, isIntact } = await race('.git', confined);
    expect(reached.filter((name) => !READING.includes(name))).toEqual([]);
    expect(isIntact).toBe(true);
  });
});
