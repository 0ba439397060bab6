// Finds the processes of a sandbox, and what they hold, from /proc.
import type { Stats } from 'node:fs';
import * as direct from '../../guard/direct.js';
import { failed } from '../../guard/failure.js';
import type { Task } from '../../native/task.js';
import { host } from '../host.js';

// biome-ignore lint/plugin: only the kernel can follow the links in /proc/PID, which lead to no path
const { stat } = process.getBuiltinModule('node:fs/promises');

export interface ProcessUsage {
  pid: number;
  /** Bytes that no file backs. Pages that several processes share count for each. */
  memory: number;
}

/** The bytes of files that are open and have no name, which no walk can find. */
interface UnnamedFiles {
  memory: number;
  disk: number;
}

export const BLOCK_SIZE = 512;

function* readEach(pids: readonly number[], name: string): Task<(string | undefined)[]> {
  const files = yield* direct.attemptAll(
    pids.map((pid) => direct.readFile(host(), `proc/${pid}/${name}`)),
  );
  return files.map((file) => (failed(file) ? undefined : file.toString('latin1')));
}

function sumOf(text: string, fields: RegExp): number {
  return [...text.matchAll(fields)].reduce((sum, [, kB]) => sum + Number(kB) * 1024, 0);
}

/**
 * Follows the descendants of launchers. A launcher is a subreaper or holds a PID namespace, so no
 * descendant ever leaves it, and a process needs to be placed only once.
 */
export class Descendants {
  /** The launcher of each process, or 0, and how many generations lie between them. */
  readonly #places = new Map<number, { launcher: number; depth: number }>();

  *#place(pids: number[], launchers: readonly number[]): Task<void> {
    const statuses = yield* readEach(pids, 'status');
    const parents = new Map(
      pids.map((pid, i) => [pid, /^PPid:\s+(\d+)/m.exec(statuses[i] ?? '')?.[1]]),
    );
    const places = this.#places;
    places.set(0, { launcher: 0, depth: 0 });
    for (const launcher of launchers) places.set(launcher, { launcher, depth: 0 });
    for (const pid of pids) {
      const chain = new Set<number>();
      let at = pid;
      while (!places.has(at) && !chain.has(at) && parents.get(at) !== undefined) {
        chain.add(at);
        at = Number(parents.get(at));
      }
      // A parent that ended meanwhile leaves its descendants for the next look.
      const known = places.get(at);
      if (!known) continue;
      for (const [i, each] of [...chain].entries())
        places.set(each, { launcher: known.launcher, depth: known.depth + chain.size - i });
    }
  }

  /** The commands' processes: neither the launchers nor the one child that each has for itself. */
  *list(launchers: readonly number[]): Task<ProcessUsage[]> {
    const { names } = yield* direct.list(host(), 'proc').run();
    const all = new Set(names.map(Number).filter(Number.isInteger));
    for (const pid of this.#places.keys()) if (!all.has(pid)) this.#places.delete(pid);
    const unplaced = [...all].filter((pid) => !this.#places.has(pid));
    yield* this.#place(unplaced, launchers);
    const pids = [...this.#places].flatMap(([pid, { launcher, depth }]) =>
      depth > 1 && launchers.includes(launcher) ? [pid] : [],
    );
    return (yield* readEach(pids, 'status')).flatMap((status, i) => {
      if (status === undefined) return [];
      const memory = sumOf(status, /^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)/gm);
      return [{ pid: pids[i] as number, memory }];
    });
  }
}

/**
 * The memory of processes with each shared page counted once. It takes the kernel a walk of their
 * page tables. `inFiles` is what files in memory hold, which they may also have mapped.
 */
export function* exactMemory(processes: readonly ProcessUsage[], inFiles: number): Task<number> {
  const pids = processes.map(({ pid }) => pid);
  const rollups = yield* readEach(pids, 'smaps_rollup');
  const remains = yield* readEach(pids, 'status');
  let own = 0;
  let shared = 0;
  for (const [i, rollup] of rollups.entries()) {
    if (rollup?.includes('Pss_Anon')) {
      own += sumOf(rollup, /^(?:Pss_Anon|SwapPss):\s+(\d+)/gm);
      shared += sumOf(rollup, /^Pss_Shmem:\s+(\d+)/gm);
    } else if (remains[i]?.includes('RssAnon')) {
      own += (processes[i] as ProcessUsage).memory;
    }
  }
  return own + Math.max(shared, inFiles);
}

function* unnamedDescriptors(pids: readonly number[]): Task<[path: string, target: string][]> {
  const listings = yield* direct.attemptAll(
    pids.map((pid) => direct.list(host(), `proc/${pid}/fd`)),
  );
  const paths = listings.flatMap((listing, i) =>
    failed(listing) ? [] : listing.names.map((fd) => `proc/${pids[i]}/fd/${fd}`),
  );
  const targets = yield* direct.attemptAll(paths.map((path) => direct.readlink(host(), path)));
  return targets.flatMap((target, i): [string, string][] =>
    !failed(target) && target.endsWith(' (deleted)') ? [[`/${paths[i]}`, target]] : [],
  );
}

export async function unnamedFiles(processes: readonly ProcessUsage[]): Promise<UnnamedFiles> {
  const descriptors = await host().async(unnamedDescriptors(processes.map(({ pid }) => pid)));
  const found = { memory: 0, disk: 0 };
  const counted = new Set<string>();
  for (const [path, target] of descriptors) {
    const stats: Stats | undefined = await stat(path).catch(() => undefined);
    if (stats?.nlink !== 0 || counted.has(`${stats.dev}:${stats.ino}`)) continue;
    counted.add(`${stats.dev}:${stats.ino}`);
    found[target.startsWith('/memfd:') ? 'memory' : 'disk'] += stats.blocks * BLOCK_SIZE;
  }
  return found;
}

/** Where there is no /proc: the members of process groups, with their resident sizes. */
export async function processesInGroups(groups: readonly number[]): Promise<ProcessUsage[]> {
  const { execFile } = process.getBuiltinModule('node:child_process');
  const { promisify } = process.getBuiltinModule('node:util');
  const { stdout } = await promisify(execFile)('/bin/ps', ['-axo', 'pid=,pgid=,rss=']);
  return stdout.split('\n').flatMap((line) => {
    const [pid = 0, group = 0, kB = 0] = line.trim().split(/\s+/).map(Number);
    return groups.includes(group) ? [{ pid, memory: kB * 1024 }] : [];
  });
}
