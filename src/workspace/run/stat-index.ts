// A run's index of stat data, with which a snapshot reads only the files that may have changed.
// It is a cache: without its file, or with a damaged one, every result is the same.

import { Readable } from 'node:stream';
import { writeAtomic } from '../../files/write.js';
import * as direct from '../../guard/direct.js';
import { failed } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import { statfs } from '../../guard/metadata.js';
import type { Task } from '../../native/task.js';
import { decodeScans, encodeScans } from '../../tree/index-file.js';
import type { DirectoryScan } from '../../tree/scan.js';
import {
  type KnownHashes,
  Pass,
  type Snapshot,
  type SnapshotOptions,
  TreeView,
  type ViewFilter,
} from '../../tree/view.js';

const FOLDER = '.rootguard';
const FILE = `${FOLDER}/index`;
// A write sets its file's times before it copies its bytes, so very recent times prove nothing.
const MARGIN_SECONDS = 0.02;
const LONG_AGO = 1e9;
const TMPFS = 0x01021994n;
const RAMFS = 0x858458f6n;

/** How many of a run's sandboxes may have a live process, and how many commands were ever started. */
export interface Activity {
  running: number;
  started: number;
}

export interface PassOptions {
  known?: KnownHashes | undefined;
  /** Skips the scan of a large pin. Only for calls that check the hash of each byte that they use. */
  trustsPins?: boolean | undefined;
}

export class StatIndex {
  /** Whether the present pass may take a pin as it was last checked. */
  trustsPins = false;
  activity: () => Activity = () => ({ running: 0, started: 0 });
  #guard: Guard;
  #scans: Map<string, DirectoryScan> | undefined;
  readonly #views = new WeakMap<ViewFilter, TreeView>();
  /** Whether a new memory map's first write to a file is sure to change the file's times. */
  #timesShowMaps = false;
  #beforeMappings = 0;
  /** The count of started commands at the last snapshot, if all of them had ended by then. */
  #ended: number | undefined = 0;
  #isDoubted = false;
  #isSaved = true;
  #pass: Pass | undefined;

  /** `guard` is the run's directory. */
  constructor(guard: Guard) {
    this.#guard = guard;
  }

  /** Carries on in the same directory after it has been renamed and opened again. */
  moveTo(guard: Guard): void {
    this.#guard = guard;
  }

  /** Runs `task`, whose snapshots then scan each directory only once. */
  *inOnePass<T>(task: Task<T>, { known, trustsPins = false }: PassOptions = {}): Task<T> {
    if (this.#pass) return yield* task;
    const scans = this.#scans ?? (yield* this.#load());
    const now = yield* this.#volumeTime();
    const { running, started } = this.activity();
    if (running === 0) this.#beforeMappings = now;
    if (this.#isDoubted || (!this.#timesShowMaps && started !== this.#ended)) {
      // The agent cannot write to a pin.
      for (const path of scans.keys()) if (!path.startsWith('inputs/')) scans.delete(path);
    }
    this.#ended = running === 0 ? started : undefined;
    this.trustsPins = trustsPins && !this.#isDoubted;
    this.#isDoubted = false;
    this.#isSaved = false;
    this.#pass = new Pass(this.#guard, scans, { now, beforeMappings: this.#beforeMappings }, known);
    try {
      return yield* task;
    } finally {
      this.#pass = undefined;
      this.trustsPins = false;
    }
  }

  /** What `filter` lets through of the run. Passing the same filter again saves most of the work. */
  *snapshot(filter: ViewFilter, options?: SnapshotOptions): Task<Snapshot> {
    if (!this.#pass) return yield* this.inOnePass(this.snapshot(filter, options));
    const view = this.#views.get(filter) ?? new TreeView(filter);
    this.#views.set(filter, view);
    return yield* view.snapshot(this.#pass, options);
  }

  /** Makes the next snapshot read every byte that the agent could have written. */
  doubt(): void {
    this.#isDoubted = true;
  }

  /** Writes the index for the next process. It need not be durable, nor succeed. */
  *save(): Task<void> {
    if (this.#isSaved || !this.#scans || !this.#timesShowMaps) return;
    this.#isSaved = true;
    const content = Readable.from(yield* encodeScans(this.#scans));
    try {
      yield* writeAtomic(this.#guard, FILE, content, { durable: false, mode: 0o600 });
    } catch {
      // The next process reads the files that changed since the index before this one.
    }
  }

  *#load(): Task<Map<string, DirectoryScan>> {
    // A file system in memory maps a page writable when it is first read, and so sees no write.
    const { type } = yield* statfs(this.#guard, '.');
    this.#timesShowMaps = process.platform === 'linux' && type !== TMPFS && type !== RAMFS;
    const file = this.#timesShowMaps && (yield* direct.readFile(this.#guard, FILE).attempt());
    this.#scans = file && !failed(file) ? yield* decodeScans(file) : new Map();
    return this.#scans;
  }

  /**
   * The present on the volume's own clock, at its own resolution: the change time of an entry that
   * has just been changed. A volume that keeps no change times reports the modification time, which
   * is set far back so that nothing there is ever trusted.
   */
  *#volumeTime(): Task<number> {
    const guard = this.#guard;
    const touch = direct.utimes(guard, FOLDER, { mtime: LONG_AGO });
    if (failed(yield* touch.attempt())) {
      yield* direct.mkdir(guard, FOLDER, 0o700).attempt();
      if (failed(yield* touch.attempt())) return 0;
    }
    return (yield* direct.stat(guard, FOLDER).run()).ctimeMs / 1e3 - MARGIN_SECONDS;
  }
}
