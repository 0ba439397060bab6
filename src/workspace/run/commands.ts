// A run's commands, confined by the same rules as its root.

import type { ChildProcess } from 'node:child_process';
import { hasCode, RootguardError, systemError } from '../../errors.js';
import type { Guard } from '../../guard/guard.js';
import type { EntryType } from '../../guard/listing.js';
import { realpath, stat } from '../../guard/metadata.js';
import type { RootOptions } from '../../guard/rules.js';
import type { Scope } from '../../guard/scope.js';
import { isWithin, under } from '../../guard/spelling.js';
import { toNative } from '../../native/names.js';
import { Op, type Result } from '../../native/table.js';
import type { Task } from '../../native/task.js';
import { type Confined, confine, workingSandbox } from '../../sandbox/confine.js';
import { grantedView } from '../../sandbox/grants.js';
import { mountOf } from '../../sandbox/host.js';
import {
  argvOf,
  checkSpawnOptions,
  environmentOf,
  type SpawnOptions,
} from '../../sandbox/options.js';
import { systemView } from '../../sandbox/system.js';
import type { Access, Mount } from '../../sandbox/view.js';
import { childPath, walk } from '../../tree/walk.js';

export type { SpawnOptions };

export interface CommandsOf {
  /** Without rules, on the run directory. */
  guard: Guard;
  /** Those of the run's root. */
  rules: RootOptions;
  /** Real paths that a command must never see. */
  hidden: string[];
}

/** The option that shows a directory of staged copies, read-only, as `outputs/`. */
export const STAGED = Symbol('staged');

const SHOWN = ['inputs', 'manifest.json', 'work', 'outputs'];
const R_OK = 4;

function accessTo(scope: Scope): Access {
  if (scope.denied) return 'none';
  return scope.isWritable ? 'write' : 'read';
}

/** A mount for each entry whose rules differ from those of its directory. */
function* mountsIn(guard: Guard, rules: RootOptions, reclaim: boolean): Task<Mount[]> {
  const found: [path: string, type: EntryType, access: Access][] = [];
  const ruled = yield* guard.sub('.', rules);
  try {
    yield* walk(ruled, {
      reclaim,
      visit(folder, name, type, scope) {
        const isTop = folder.path === '';
        // Nothing can be mounted on a link, and it shows only what is mounted where it leads.
        if ((type !== 'd' && type !== 'f') || (isTop && !SHOWN.includes(name))) return false;
        const access = accessTo(scope);
        if (isTop || access !== accessTo(folder.scope))
          found.push([childPath(folder, name), type, access]);
        return !scope.denied && !scope.readOnly && !(isTop && name === 'inputs');
      },
    });
  } finally {
    ruled.close();
  }
  const mounts: Mount[] = [{ path: guard.path, access: 'names', isDirectory: true }];
  for (const [path, type, access] of found) {
    // A file that its owner cannot read cannot be opened for mounting, but it can be masked.
    const readable: Result =
      type === 'f' ? yield [Op.access, guard.handle, toNative(path), 0, R_OK] : 0;
    mounts.push({
      path: under(guard.path, path),
      access: readable === 0 ? access : 'none',
      isDirectory: type === 'd',
    });
  }
  return mounts;
}

function* workingDirectory(guard: Guard, cwd: string): Task<string> {
  const real = yield* realpath(guard, cwd, 'chdir');
  if ((yield* stat(guard, real)).isDirectory()) return real;
  throw systemError('ENOTDIR', { syscall: 'chdir', path: cwd });
}

export class Commands {
  readonly #run: CommandsOf;
  readonly #running = new Set<Confined>();
  #isStopped = false;

  constructor(run: CommandsOf) {
    this.#run = run;
  }

  spawn(
    command: string,
    args: readonly string[] | SpawnOptions = [],
    options: SpawnOptions & { [STAGED]?: string } = {},
  ): ChildProcess {
    if (!Array.isArray(args)) return this.spawn(command, [], args as SpawnOptions);
    if (this.#isStopped)
      throw new RootguardError('invalid_state', 'The run has stopped, so it starts no command.');
    checkSpawnOptions(options);
    const argv = argvOf(command, args, options);
    const env = environmentOf(options);
    const { guard, hidden } = this.#run;
    workingSandbox(hidden);

    const { network = false, stdio, signal, timeout, killSignal } = options;
    const cwd = guard.sync(workingDirectory(guard, options.cwd ?? '.'));
    const system = systemView();
    const granted = grantedView(options, hidden);
    const masks = hidden.flatMap((path) => mountOf(path, 'none') ?? []);
    const view = {
      mounts: [...system.mounts, ...granted.mounts, ...masks, ...this.#mounts()],
      aliases: [...system.aliases, ...granted.aliases],
    };
    const source = options[STAGED];
    if (source) {
      const path = under(guard.path, 'outputs');
      view.mounts = view.mounts.filter((mount) => !isWithin(mount.path, path));
      view.mounts.push({ path, source, access: 'read', isDirectory: true });
    }
    const job = { argv, cwd, env, network, view, hidden };
    const confined = confine(job, { stdio, signal, timeout, killSignal });
    this.#running.add(confined);
    void confined.ended.then(() => this.#running.delete(confined));
    return confined.child;
  }

  /** Kills every command, and settles when none of their processes is left. No more can start. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    for (const { child } of this.#running) {
      child.ref();
      child.kill('SIGKILL');
    }
    await Promise.all([...this.#running].map(({ ended }) => ended));
  }

  #mounts(): Mount[] {
    const { guard, rules } = this.#run;
    try {
      return guard.sync(mountsIn(guard, rules, false));
    } catch (error) {
      if (!hasCode(error, 'EACCES')) throw error;
      // A command may close a directory to hide what must be protected in it.
      return guard.sync(mountsIn(guard, rules, true));
    }
  }
}
