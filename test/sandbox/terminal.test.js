import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { scratch } from '../support/scratch.js';
import { BACKENDS, hasSandbox, startRun, useBackend } from './running.js';

const { O_RDONLY, O_WRONLY, O_NONBLOCK } = fs.constants;

/** Runs a script on a terminal whose output goes to a full pipe. `read` empties that. */
function showOnFullPipe(place, script) {
  const path = join(scratch(), 'screen');
  execFileSync('mkfifo', [path]);
  const [reading, writing] = [O_RDONLY, O_WRONLY].map((way) => fs.openSync(path, way | O_NONBLOCK));
  expect(() => {
    for (;;) fs.writeSync(writing, Buffer.alloc(512));
  }).toThrow('EAGAIN');
  const child = place.spawn('sh', ['-c', script], { tty: true, stdio: ['ignore', writing] });
  fs.closeSync(writing);
  let shown;
  const read = () => {
    shown ??= text(new Socket({ fd: reading, writable: false }));
    return shown.then((all) => all.replaceAll('\0', ''));
  };
  onTestFinished(() => void read());
  return { child, read };
}

describe.skipIf(!hasSandbox).each(BACKENDS)('a terminal under %s', (backend) => {
  useBackend(backend);

  test.each([
    ['a sandbox', (ws) => ws.sandbox()],
    ['a run', (ws) => ws],
  ])('loses no output when %s is closed as its command exits', async (_, placeIn) => {
    const place = await placeIn((await startRun()).ws);
    const { child, read } = showOnFullPipe(place, 'echo last');
    const closed = once(child, 'exit').then(() => place.close());
    await Promise.race([closed, setTimeout(300)]);
    expect(await read()).toBe('last\r\n');
    await closed;
  });

  test('waits for a slow reader although the command had a signal and survived it', async () => {
    const { ws, dir } = await startRun();
    const sandbox = await ws.sandbox();
    const script = "trap 'echo last; exit' USR1; touch work/ready; sleep 99 & wait";
    const { child, read } = showOnFullPipe(sandbox, script);
    await expect.poll(() => fs.existsSync(join(dir, 'work/ready'))).toBe(true);
    child.kill('SIGUSR1');
    const closed = once(child, 'exit').then(() => sandbox.close());
    // Longer than a command that was killed waits.
    await Promise.race([closed, setTimeout(1500)]);
    expect(await read()).toContain('last\r\n');
    await closed;
  });

  test('gives all of a long output', async () => {
    const { ws } = await startRun();
    for (const place of [ws, await ws.sandbox()]) {
      const { stdout } = await place.exec('seq 20000', { tty: true });
      expect(stdout).toBe(Array.from({ length: 20000 }, (_, i) => `${i + 1}\r\n`).join(''));
    }
  });

  test.each([
    ['killed', (child) => child.kill()],
    ['closed', (_, sandbox) => sandbox.close()],
  ])('that nobody reads does not keep a command from being %s', async (_, stop) => {
    const { ws, dir } = await startRun();
    const sandbox = await ws.sandbox();
    const { child } = showOnFullPipe(sandbox, 'echo unread; touch work/said; sleep 99');
    const exited = once(child, 'exit');
    await expect.poll(() => fs.existsSync(join(dir, 'work/said'))).toBe(true);
    await stop(child, sandbox);
    expect((await exited)[1]).toMatch(/^SIG(TERM|KILL)$/);
  });

  test.each([
    ['silent', 'sleep 99'],
    ['endless', 'yes'],
  ])('hangs up when its command exits, on a process that is %s', async (_, program) => {
    const sandbox = await (await startRun()).ws.sandbox();
    const script = `trap '' HUP; ${program} & echo last`;
    const child = sandbox.spawn('sh', ['-c', script], { tty: true });
    expect(await text(child.stdout)).toContain('last\r\n');
  });
});
