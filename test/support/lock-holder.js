import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';

/** Another process, which holds the lock on `dir` until it is killed or the test ends. Linux only. */
export async function lockHolder(dir) {
  const holder = spawn('flock', ['--no-fork', dir, 'sh', '-c', 'echo; exec cat']);
  onTestFinished(() => holder.kill());
  await once(holder.stdout, 'data');
  return holder;
}
