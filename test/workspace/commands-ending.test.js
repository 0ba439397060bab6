import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { describe, expect, test } from 'vitest';
import { BACKENDS, finished, hasSandbox, startRun, useBackend } from '../sandbox/running.js';
import { isLinux } from '../support/platform.js';
import { failureOf, plant, scratch } from '../support/scratch.js';

/** A script that leaves a daemon behind, and a count of the processes that carry its mark. */
function marked() {
  const mark = `99.${Math.random().toString().slice(2)}`;
  const list = () => execFileSync('ps', ['-A', '-ww', '-o', 'args='], { encoding: 'utf8' });
  return {
    // On macOS, a process that leaves its group lives on.
    daemon: `trap '' TERM HUP; (${isLinux ? 'setsid' : ''} sleep ${mark} &); echo ready`,
    count: () =>
      list()
        .split('\n')
        .filter((line) => line.includes(mark)).length,
  };
}

/** Runs `body` in a controller of its own, with a run open as `ws`. */
function controller(body, env = {}, stdio = 'pipe') {
  const source = `import { openWorkspaces } from 'rootguard';
    const ws = await openWorkspaces({ dir: process.env.DIR }).create({}); ${body}`;
  return spawn(process.execPath, ['--input-type=module', '-e', source], {
    env: { ...process.env, DIR: scratch(), ...env },
    stdio,
  });
}

describe.skipIf(!hasSandbox).each(BACKENDS)(
  'under %s, no process of a command outlives',
  (backend) => {
    useBackend(backend);

    test.each(['close', 'cancel', 'deliver'])('ws.%s()', async (end) => {
      const { ws } = await startRun();
      const { daemon, count } = marked();
      await once(ws.spawn('sh', ['-c', `${daemon}; sleep 99`]).stdout, 'data');
      ws.spawn('sh', ['-c', `${daemon}; sleep 99`]);
      expect(count()).toBeGreaterThan(0);
      await ws[end]();
      expect(count()).toBe(0);
      expect((await failureOf(() => ws.spawn('true'))).code).toBe('invalid_state');
    });

    test("the run's timeout", async () => {
      const { ws } = await startRun({}, { timeout: '1s' });
      expect((await finished(ws.spawn('sleep', ['99']))).signal).toBe('SIGKILL');
    });

    test('the command itself, or child.kill()', async () => {
      const { ws, sh } = await startRun();
      const { daemon, count } = marked();
      expect(await sh(daemon)).toMatchObject({ code: 0, stdout: 'ready\n' });
      const child = ws.spawn('sh', ['-c', `${daemon}; sleep 99`]);
      await once(child.stdout, 'data');
      expect(child.kill()).toBe(true);
      expect((await finished(child)).signal).toBe('SIGTERM');
      await expect.poll(count).toBe(0);
    });

    test.each([
      ['once the command runs', 'child.stdout.on("data", die)'],
      ['while the sandbox is set up', 'setTimeout(die, 8)'],
      ['at once', 'die()'],
    ])('a controller that is killed %s', async (_, when) => {
      const { daemon, count } = marked();
      const body = `const die = () => process.kill(process.pid, 'SIGKILL');
      const child = ws.spawn('sh', ['-c', process.env.SCRIPT]); ${when}`;
      const ended = await finished(controller(body, { SCRIPT: `${daemon}; sleep 99` }));
      expect(ended).toMatchObject({ signal: 'SIGKILL', stderr: '' });
      await expect.poll(count).toBe(0);
    });

    test.skipIf(!isLinux)(
      'a controller that is killed after its command has stopped its group',
      async () => {
        const { daemon, count } = marked();
        const body = `ws.spawn('sh', ['-c', process.env.SCRIPT]).stdout.on('data', () =>
      setTimeout(() => process.kill(process.pid, 'SIGKILL'), 50));`;
        await finished(controller(body, { SCRIPT: `${daemon}; kill -STOP 0` }));
        await expect.poll(count).toBe(0);
      },
    );

    test.skipIf(!isLinux)('the worker thread that started it', async () => {
      const { daemon, count } = marked();
      const source = `const { parentPort, workerData: [entry, dir, script] } = require('node:worker_threads');
      import(entry).then(({ openWorkspaces }) => openWorkspaces({ dir }).create({})).then((ws) =>
        ws.spawn('sh', ['-c', script]).stdout.on('data', () => parentPort.postMessage('ready')));`;
      const entry = new URL('../../dist/index.js', import.meta.url).href;
      const worker = new Worker(source, {
        eval: true,
        workerData: [entry, scratch(), `${daemon}; sleep 99`],
      });
      await once(worker, 'message');
      expect(count()).toBeGreaterThan(0);
      await worker.terminate();
      await expect.poll(count).toBe(0);
    });

    test.skipIf(!isLinux)(
      'its run, though it keeps moving to a new process and session',
      async () => {
        const { ws, dir } = await startRun();
        const hop = `use POSIX; open my $log, '>', 'work/log'; $| = 1; print 'ready';
      for (1 .. 20000) { exit if fork; setsid; syswrite $log, '.' }`;
        await once((await ws.sandbox()).spawn('perl', ['-e', hop]).stdout, 'data');
        await ws.cancel();
        const { size } = fs.statSync(join(dir, 'work/log'));
        await setTimeout(50);
        expect(fs.statSync(join(dir, 'work/log')).size).toBe(size);
        expect(size).toBeLessThan(20_000);
      },
    );
  },
);

test.skipIf(!hasSandbox).each(BACKENDS)(
  'under %s, a descriptor that the controller inherited stays outside',
  async (backend) => {
    const fd = fs.openSync(join(plant(scratch(), { secret: 'SECRET' }), 'secret'));
    const stdio = ['pipe', 'pipe', 'pipe', ...Array(197).fill('ignore'), fd];
    const body = `import { spawnSync } from 'node:child_process';
    const read = ['bash', ['-c', 'cat /dev/fd/200; echo .'], { stdio: 'inherit' }];
    spawnSync(...read);
    ws.spawn(...read).on('close', () => ws.close());`;
    const { stdout } = await finished(controller(body, { ROOTGUARD_SANDBOX: backend }, stdio));
    fs.closeSync(fd);
    expect(stdout).toBe('SECRET.\n.\n');
  },
);
