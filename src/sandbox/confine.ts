// Starts a job in this platform's sandbox, and ends it.

import { type ChildProcess, type StdioOptions, spawn, spawnSync } from 'node:child_process';
import type { Socket } from 'node:net';
import { hasCode, RootguardError } from '../errors.js';
import { isWithin } from '../guard/spelling.js';
import { invalidOption } from '../options.js';
import { bubblewrap } from './bubblewrap.js';
import { writableAbove } from './grants.js';
import { mountOf } from './host.js';
import { type Job, type Sandbox, unavailable } from './job.js';
import { seatbelt } from './seatbelt.js';
import { arrange } from './view.js';

export interface Confined {
  child: ChildProcess;
  /** Settles when nothing of the command runs any more. */
  ended: Promise<void>;
}

const SANDBOXES: Partial<Record<NodeJS.Platform, Sandbox>> = {
  linux: bubblewrap,
  darwin: seatbelt,
};
// The shell can name no descriptor above 9, and the lifeline comes after the caller's.
const MOST_STDIO = 9;
// bubblewrap takes 9,000 arguments, and reads the whole mount table again for each mount.
const MOST_MOUNTS = 1500;

let checkedWith: string | undefined;

/** Where to look for the sandbox's own programs: nowhere that a command could have put one. */
function trustedPath(unsafe: readonly string[]): string {
  const directories = (process.env.PATH ?? '/usr/bin:/bin').split(':');
  const isSafe = (path: string): boolean =>
    !writableAbove(path) && !unsafe.some((top) => isWithin(path, top));
  const reals = directories.flatMap((path) => {
    const real = path.startsWith('/') && isSafe(path) && mountOf(path, 'read')?.path;
    return real && isSafe(real) ? [real] : [];
  });
  // An empty PATH would mean the working directory.
  return reals.join(':') || '/dev/null';
}

/** This platform's sandbox, tried once for real. Throws `sandbox_unavailable` with the fix. */
export function workingSandbox(unsafe: readonly string[] = []): Sandbox {
  const sandbox = SANDBOXES[process.platform];
  if (!sandbox) {
    const fix = 'Run this on Linux, which may be WSL 2 or a container, or on macOS.';
    throw unavailable(`there is no sandbox for ${process.platform}`, fix);
  }
  const PATH = trustedPath(unsafe);
  if (checkedWith !== PATH) {
    sandbox.check((argv) => {
      const trial = spawnSync('/bin/sh', ['-c', 'exec "$0" "$@"', ...argv], {
        cwd: '/',
        env: { PATH },
        encoding: 'utf8',
      });
      if (trial.error) throw trial.error;
      return trial.status === 0 ? undefined : trial.stderr.trim().replace(/\.$/, '') || 'it failed';
    });
    checkedWith = PATH;
  }
  return sandbox;
}

function signalGroup(child: ChildProcess, signal: NodeJS.Signals | number): boolean {
  try {
    return child.pid !== undefined && process.kill(-child.pid, signal);
  } catch (error) {
    // macOS answers EPERM for a group that holds only zombies.
    if (hasCode(error, 'ESRCH', 'EPERM')) return false;
    throw error;
  }
}

/** Signals to the child go to every process of the command. */
function signalAsGroup(child: ChildProcess): void {
  const signalLeader = child.kill.bind(child);
  child.kill = (signal = 'SIGTERM') => {
    const wasRunning = signalLeader(signal);
    if (wasRunning) signalGroup(child, signal);
    return wasRunning;
  };
}

export interface Wiring {
  stdio?: StdioOptions | undefined;
  signal?: AbortSignal | undefined;
  timeout?: number | undefined;
  killSignal?: NodeJS.Signals | number | undefined;
}

export function confine(job: Job, { stdio = 'pipe', ...wiring }: Wiring): Confined {
  const sandbox = workingSandbox(job.hidden);
  const given = typeof stdio === 'string' ? [stdio, stdio, stdio] : [...stdio];
  if (given.length > MOST_STDIO) throw invalidOption('stdio', `at most ${MOST_STDIO} entries long`);
  while (given.length < 3) given.push('pipe');

  const view = arrange(job.view);
  if (view.mounts.length > MOST_MOUNTS) {
    throw new RootguardError(
      'limit_exceeded',
      `Confining this command would take ${view.mounts.length} mounts, and at most ${MOST_MOUNTS} can be made. Each protected entry takes one, such as ${view.mounts[MOST_MOUNTS / 2]?.path}. Remove some, or protect whole directories instead of single files.`,
    );
  }

  const at = given.length;
  const launch = sandbox.prepare({ ...job, view }, at);
  // The lifeline closes when this process ends, however it ends, and a shell that waits for that
  // kills the group. bubblewrap's own --die-with-parent takes effect only once it is set up.
  const watched = `{ trap '' HUP INT TERM; read _ <&${at}; kill -KILL 0; } <&- >&- 2>&- & exec "$0" "$@"`;
  let child: ChildProcess;
  try {
    child = spawn('/bin/sh', ['-c', watched, ...launch.argv], {
      ...wiring,
      cwd: '/',
      env: { PATH: trustedPath(job.hidden) },
      // A session of its own has no terminal that the command could type into.
      detached: true,
      stdio: [
        ...given,
        'pipe',
        ...Array.from(launch.extras, (it) => (Buffer.isBuffer(it) ? 'pipe' : (it ?? 'ignore'))),
      ],
    });
  } catch (error) {
    void launch.ended('');
    throw error;
  } finally {
    launch.started?.();
  }
  if (child.pid === undefined) return { child, ended: launch.ended('') };

  const [lifeline, ...pipes] = (child.stdio as unknown[]).splice(at) as [Socket, ...Socket[]];
  for (const [i, extra] of launch.extras.entries()) {
    // A sandbox that fails before it has read everything says why itself.
    if (Buffer.isBuffer(extra))
      pipes[i]
        ?.on('error', () => {})
        .end(extra)
        .resume();
  }
  signalAsGroup(child);
  child.once('exit', () => {
    signalGroup(child, 'SIGKILL');
    lifeline.ref();
  });
  let said = '';
  lifeline.on('data', (chunk) => {
    said += chunk;
  });
  lifeline.on('error', () => {}).unref();
  const closed = new Promise((resolve) => lifeline.once('close', resolve));
  const exited = new Promise((resolve) => child.once('exit', resolve));
  return { child, ended: Promise.all([closed, exited]).then(() => launch.ended(said)) };
}
