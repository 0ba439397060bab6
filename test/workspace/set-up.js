import { fork } from 'node:child_process';
import { createHash } from 'node:crypto';
import { on, once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openWorkspaces } from 'rootguard';
import { onTestFinished } from 'vitest';
import { plant, scratch, snapshot } from '../support/scratch.js';

export const allow = { authorize: () => true };
export const sha256 = (data) => createHash('sha256').update(data).digest('hex');
export const inDays = (days) => ({ now: new Date(Date.now() + days * 86_400_000) });
export const coded = (code, more) => ({ code, ...more });

/** Workspaces in a fresh directory. `create` also plants files in the run, as a command could. */
export function setUp(options = {}) {
  const dir = options.dir ?? join(scratch(), 'agent');
  const workspaces = openWorkspaces({ ...options, dir });
  const closing = (ws) => {
    onTestFinished(() => ws.close().catch(() => {}));
    return ws;
  };
  async function create(manifest, tree = {}) {
    const ws = closing(await workspaces.create(manifest));
    plant(ws.path, tree);
    return ws;
  }
  const resume = async (id) => closing(await workspaces.resume(id, allow));
  return { dir, workspaces, create, resume };
}

/** Whatever lies beneath `dir` apart from its three folders. */
export function leftIn(dir) {
  if (!fs.existsSync(dir)) return [];
  return Object.keys(snapshot(dir)).filter((path) => !['runs', 'locks', 'store'].includes(path));
}

/** Starts one of worker.js's jobs in another process. `next()` gives its next message. */
export function startWorker(job, settings) {
  const path = fileURLToPath(new URL('worker.js', import.meta.url));
  const child = fork(path, [job, JSON.stringify(settings)], { execArgv: [] });
  const messages = on(child, 'message');
  const closed = once(child, 'close');
  const kill = () => {
    child.kill('SIGKILL');
    return closed;
  };
  onTestFinished(kill);
  const died = closed.then(() => Promise.reject(new Error('the worker has ended')));
  died.catch(() => {});
  const next = async () => (await Promise.race([messages.next(), died])).value[0];
  return { child, next, kill, closed };
}

/** Waits until `check` holds. */
export async function until(check) {
  while (!(await check())) await new Promise((resolve) => setTimeout(resolve, 20));
}
