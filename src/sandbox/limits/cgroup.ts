// Lets the kernel enforce limits, where a part of the cgroup v2 tree is delegated to this process.
import { randomUUID } from 'node:crypto';
import { basename, dirname, resolve } from 'node:path';
import { readFile, writeFile } from '../../guard/contents.js';
import * as direct from '../../guard/direct.js';
import { failed, ifPresent } from '../../guard/failure.js';
import type { Task } from '../../native/task.js';
import { invalidOption } from '../../options.js';
import { host } from '../host.js';
import type { LimitName, Limits } from './options.js';

// pids.max counts threads, so it is only a backstop for the count of processes.
const THREADS_PER_PROCESS = 64;

function* textOf(path: string): Task<string> {
  return (yield* ifPresent(readFile(host(), path, 0, 'utf8'))) ?? '';
}

function* hasControllers(directory: string): Task<boolean> {
  const enabled = (yield* textOf(`${directory}/cgroup.subtree_control`)).split(/\s/);
  return enabled.includes('memory') && enabled.includes('pids');
}

/**
 * A cgroup that holds processes can have no limited children, so a service that is given one runs
 * in a leaf of it (systemd's DelegateSubgroup) and the commands become that leaf's siblings.
 */
function* delegated(): Task<string | undefined> {
  const named = process.env.ROOTGUARD_CGROUP;
  if (named) {
    if (yield* hasControllers(resolve(named))) return resolve(named);
    throw invalidOption(
      'ROOTGUARD_CGROUP',
      'a cgroup v2 directory with "memory" and "pids" in its cgroup.subtree_control',
    );
  }
  const own = /^0::(.*)$/m.exec(yield* textOf(`/proc/${process.pid}/cgroup`))?.[1] ?? '/';
  const parent = `/sys/fs/cgroup${dirname(own)}`;
  if (!/^(?!user@).*\.(?:service|scope)$/.test(basename(parent))) return undefined;
  const stats = yield* direct.stat(host(), parent.slice(1)).attempt();
  const isOurs = !failed(stats) && stats.uid === process.geteuid?.();
  return isOurs && (yield* hasControllers(parent)) ? parent : undefined;
}

export class Cgroup {
  readonly #events = { memory: 0, processes: 0 };

  private constructor(readonly path: string) {}

  static *create({ memory, processes }: Limits): Task<Cgroup | undefined> {
    const parent = yield* delegated();
    if (!parent) return undefined;
    const path = `${parent}/rootguard-${randomUUID()}`;
    yield* direct.mkdir(host(), path.slice(1)).run();
    if (memory) {
      yield* writeFile(host(), `${path}/memory.max`, `${memory}`);
      const swap = `${path}/memory.swap.max`;
      if (yield* textOf(swap)) yield* writeFile(host(), swap, '0');
    }
    if (processes) {
      const most = Math.min((processes + 1) * THREADS_PER_PROCESS, 2 ** 22);
      yield* writeFile(host(), `${path}/pids.max`, `${most}`);
    }
    return new Cgroup(path);
  }

  /** The limit that the kernel has enforced since the last call, if any. */
  *enforced(): Task<LimitName | undefined> {
    const memory = /^oom_kill (\d+)/m.exec(yield* textOf(`${this.path}/memory.events`));
    const processes = /^max (\d+)/m.exec(yield* textOf(`${this.path}/pids.events`));
    const before = { ...this.#events };
    Object.assign(this.#events, { memory: +(memory?.[1] ?? 0), processes: +(processes?.[1] ?? 0) });
    return (['memory', 'processes'] as const).find((name) => this.#events[name] > before[name]);
  }

  /** It stays if a process is still in it, and then goes with the service. */
  *remove(): Task<void> {
    yield* direct.rmdir(host(), this.path.slice(1)).attempt();
  }
}
