// Tells when commands have written too much. A volume's free space is cheap to ask for, but it is
// everyone's, so it only says when to walk the commands' own directories.
import type { Stats } from 'node:fs';
import { dirname } from 'node:path';
import * as direct from '../../guard/direct.js';
import { failed } from '../../guard/failure.js';
import { Guard } from '../../guard/guard.js';
import type { Task } from '../../native/task.js';
import { childPath, walk } from '../../tree/walk.js';
import { host } from '../host.js';
import { BLOCK_SIZE } from './processes.js';

const MIB = 2 ** 20;
const LARGEST_RESERVE = 256 * MIB;
const RESERVE_SHARE = 1 / 20;
/** Growth that is too small to count as filling a disk. */
const SLACK = MIB / 4;
// An empty file takes no block, but it does take an inode and room in its directory.
const ENTRY_BYTES = 256;
// Walks that nothing calls for take at most a twentieth of the time.
const REST_PER_WALK = 20;
const CHEAP_WALK_MS = 100;
// File times come from a clock that can be one tick behind.
const TICK_MS = 20;
const OWNER_LISTS = 0o500;

interface Usage {
  bytes: number;
  /** The bytes of the files that changed since a given time. */
  recent: number;
  /** A directory has been closed to its own owner, so what it holds is unknown. */
  isPartial: boolean;
}

function isClosed(stats: Stats): boolean {
  const isOurs = stats.uid !== 0 && stats.uid === process.geteuid?.();
  return isOurs && stats.isDirectory() && (stats.mode & OWNER_LISTS) !== OWNER_LISTS;
}

function* usageOf(directories: readonly string[], since: number): Task<Usage> {
  const usage = { bytes: 0, recent: 0, isPartial: false };
  const linked = new Set<string>();
  for (const directory of directories) {
    const own = yield* direct.stat(host(), directory.slice(1), { directory: true }).attempt();
    if (failed(own)) continue;
    usage.isPartial ||= isClosed(own);
    const top = Guard.open(directory, null);
    try {
      const calls: ReturnType<typeof direct.stat>[] = [];
      yield* walk(top, {
        sameMount: true,
        visit: (folder, name) =>
          calls.push(direct.stat(top, childPath(folder, name), { noFollow: true })) > 0,
        unlisted() {
          // A mount, or another user's directory, is nothing that commands have filled.
        },
      });
      for (const stats of yield* direct.attemptAll(calls)) {
        if (failed(stats)) continue;
        usage.isPartial ||= isClosed(stats);
        if (stats.nlink > 1 && linked.size === linked.add(`${stats.dev}:${stats.ino}`).size)
          continue;
        const bytes = Math.max(stats.blocks * BLOCK_SIZE, ENTRY_BYTES);
        usage.bytes += bytes;
        if (stats.ctimeMs >= since - TICK_MS) usage.recent += bytes;
      }
    } finally {
      top.close();
    }
  }
  return usage;
}

/** A path on each volume that these directories lie on, or will lie on once they are made. */
export function volumesOf(directories: readonly string[]): [device: number, path: string][] {
  return directories.flatMap((directory): [number, string][] => {
    for (const path of [directory, dirname(directory)]) {
      const stats = host().sync(direct.stat(host(), path.slice(1)).attempt());
      if (!failed(stats)) return [[stats.dev, path]];
    }
    return [];
  });
}

/** The free bytes above the reserve, on the fullest volume of these directories. */
export function roomIn(directories: readonly string[]): number {
  const rooms = directories.map((directory) => {
    const volume = host().sync(direct.statfs(host(), directory.slice(1)).attempt());
    // Some network and FUSE volumes report no size.
    if (failed(volume) || volume.blocks === 0n) return Infinity;
    const reserve = Math.min(LARGEST_RESERVE, Number(volume.blocks * volume.bsize) * RESERVE_SHARE);
    return Number(volume.bavail * volume.bsize) - reserve;
  });
  return Math.min(Number.MAX_SAFE_INTEGER, ...rooms);
}

/** Notices commands that are taking the last free space of a volume. */
export class Reserve {
  #since = Date.now();
  #room: number;

  constructor(room: number) {
    this.#room = room;
  }

  async isTaken(directories: readonly string[], room: number, unnamed: () => Promise<number>) {
    const taken = this.#room - room;
    const since = this.#since;
    if (taken >= 0 && (room >= 0 || taken < SLACK)) return false;
    this.#since = Date.now();
    this.#room = room;
    if (taken < 0) return false;
    // Several runs may be filling the volume at once, so a share of the loss is enough.
    const { recent, isPartial } = await host().async(usageOf(directories, since));
    return isPartial || recent + (await unnamed()) >= Math.max(taken / 4, SLACK);
  }
}

/** Notices when directories have grown by more than a number of bytes. */
export class Quota {
  readonly #limit: number;
  readonly #baselines = new Map<string, number>();
  /** The growth that the last walk found. */
  #growth = 0;
  /** Once the limit is passed, commands may still run, for instance to clean up, but not add. */
  #ceiling: number;
  #room: number | undefined;
  /** All that the volume has lost since the last walk. */
  #lost = 0;
  #nextWalk = 0;

  constructor(limit: number) {
    this.#limit = limit;
    this.#ceiling = limit;
  }

  /** Notes what new directories hold, which must be known before a command can add to it. */
  include(directories: readonly string[]): void {
    for (const directory of directories) {
      if (this.#baselines.has(directory)) continue;
      this.#baselines.set(directory, host().sync(usageOf([directory], 0)).bytes);
    }
  }

  async isPassed(directories: readonly string[], room: number, unnamed: () => Promise<number>) {
    this.#lost += Math.max((this.#room ?? room) - room, 0);
    this.#room = room;
    const estimate = this.#growth + this.#lost;
    const started = performance.now();
    if (estimate <= this.#ceiling && started < this.#nextWalk) return false;
    this.#lost = 0;
    const { bytes, isPartial } = await host().async(usageOf(directories, 0));
    this.#nextWalk = performance.now() + (performance.now() - started) * REST_PER_WALK;
    const baseline = directories.reduce((sum, path) => sum + (this.#baselines.get(path) ?? 0), 0);
    // A command can close a directory to hide what is in it.
    const named = Math.max(bytes - baseline, isPartial ? estimate : -Infinity);
    this.#growth = named + (await unnamed());
    const isPassed = this.#growth > this.#ceiling;
    const allowed = named > this.#limit ? named + SLACK : this.#limit;
    this.#ceiling = isPassed ? allowed : Math.min(this.#ceiling, allowed);
    return isPassed;
  }

  /** Makes the next look a walk if that is cheap, since others' deletions can hide growth. */
  doubt(): void {
    this.#nextWalk -= CHEAP_WALK_MS * REST_PER_WALK;
  }

  /** Accepts what commands wrote between the look that ended them and their end. */
  async pardon(directories: readonly string[], room: number): Promise<void> {
    this.#nextWalk = 0;
    await this.isPassed(directories, room, async () => 0);
  }
}
