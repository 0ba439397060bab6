// The right to change a run: its lock here and, from the first write on, its record's lease.
// Each write is conditional, so a holder that was given up for dead can change nothing.
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from '../../concurrency.js';
import { RootguardError } from '../../errors.js';
import type { OpenFile } from '../../guard/open-file.js';
import { runAsync } from '../../native/task.js';
import type { Store } from '../../store/store.js';
import { newKey } from '../manifest/manifest.js';
import { isoTime } from './format.js';
import type { Home, Stored } from './home.js';
import { dropLock, takeLock } from './lock.js';
import { isOurs, newRecord, objectsOf, type RunRecord } from './record.js';

const RENEWALS_PER_LEASE = 4;
const PATIENCE = 10_000;
const MOST_TRIES = 3;

export type Put = Store['put'];
type Change = Partial<RunRecord> | ((record: RunRecord) => Partial<RunRecord>);

// A lock ends when its file is collected, and an agent may keep working through the root alone.
const holds = new Set<Hold>();

export function busy(id: string, why: string): RootguardError {
  return new RootguardError('workspace_busy', `Run "${id}" ${why}.`, { id });
}

export interface HoldOptions {
  /** Waits a while for a holder that is not running the run, such as a reaper. */
  waits?: boolean;
  /** The time to record if the run turns out to have crashed. */
  now?: number | undefined;
  /** Takes a run whose record is damaged as well. */
  damagedToo?: boolean;
}

export class Hold {
  /** The token of the directory that the holder works in. */
  copy: string | null = null;
  /** Called once, if another takes the run over. */
  onLost: ((error: RootguardError) => void) | undefined;
  readonly #token = newKey();
  readonly #writes = new Queue();
  #stored: Stored | undefined;
  #lost: RootguardError | undefined;
  #renewal: NodeJS.Timeout | undefined;
  #hasWritten = false;

  private constructor(
    readonly home: Home,
    readonly id: string,
    private readonly lock: OpenFile,
    private readonly now: number | undefined,
  ) {
    holds.add(this);
  }

  /** Throws `workspace_busy` if someone else, here or elsewhere, holds the run. */
  static async take(home: Home, id: string, options: HoldOptions = {}): Promise<Hold> {
    const { waits, now, damagedToo } = options;
    await home.stopping.get(id);
    for (const deadline = Date.now() + PATIENCE; ; await sleep(25)) {
      const lock = await home.locks.run((locks) => takeLock(locks, id));
      const hold = lock && new Hold(home, id, lock, now);
      let stored: Stored | undefined;
      try {
        stored = await home.readRecord(id, damagedToo);
        if (hold && !(stored && (await home.isHeldElsewhere(stored.record)))) {
          hold.#stored = stored;
          if (stored && home.lease !== undefined) hold.copy = await home.copyHere(id);
          return hold;
        }
      } catch (error) {
        await hold?.release();
        throw error;
      }
      await hold?.release();
      if (waits && stored?.record.status !== 'running' && Date.now() < deadline) continue;
      const until = hold ? `, whose lease lasts until ${stored?.record.lease?.until}` : '';
      throw busy(id, `is in use by a live process${until}`);
    }
  }

  static async during<T>(
    home: Home,
    id: string,
    options: HoldOptions,
    work: (hold: Hold) => Promise<T>,
  ): Promise<T> {
    const hold = await Hold.take(home, id, options);
    try {
      return await work(hold);
    } finally {
      await hold.release();
    }
  }

  /** The record as it was last read or written. */
  get record(): RunRecord | undefined {
    return this.#stored?.record;
  }

  checkNotLost(): void {
    if (this.#lost) throw this.#lost;
  }

  /** Changes the record, or makes it. Without a change, this proves that the run is still ours. */
  update(change: Change = {}): Promise<RunRecord> {
    return this.#writes.add(() => this.#write(change, true));
  }

  /** The record that a change starts from. One that another left running has crashed. */
  #base(): RunRecord {
    const record = this.record ?? newRecord(this.id);
    if (!this.record || record.holder === this.#token || record.status !== 'running') return record;
    const stoppedAt = isoTime(this.now ?? Date.now());
    return { ...record, status: 'crashed', stoppedAt, epoch: record.epoch + 1 };
  }

  async #write(change: Change, leased: boolean): Promise<RunRecord> {
    const { home, id } = this;
    for (let tries = 1; !this.#lost; tries++) {
      const base = this.#base();
      const until = home.lease !== undefined && leased && isoTime(Date.now() + home.lease);
      const record: RunRecord = {
        ...base,
        ...(typeof change === 'function' ? change(base) : change),
        revision: base.revision + 1,
        holder: this.#token,
        lease: until ? { until, copy: this.copy } : null,
      };
      const expected = this.#stored?.version ?? null;
      const text = `${JSON.stringify(record)}\n`;
      const version = await home.ask((store) => store.writeRecord(id, text, expected));
      if (version !== undefined) return this.#wrote({ record, version });

      // A write of ours may have landed although its answer never came.
      const found = await home.readRecord(id);
      if (found?.record.holder === this.#token) {
        this.#wrote(found);
        if (JSON.stringify(found.record) === JSON.stringify(record)) return record;
      } else if (found?.version !== (expected ?? undefined)) {
        this.#lose();
      }
      if (tries === MOST_TRIES) throw home.blame(new Error('it refuses conditional writes'));
    }
    throw this.#lost;
  }

  #wrote(stored: Stored): RunRecord {
    this.#stored = stored;
    const { lease } = this.home;
    if (lease !== undefined && !this.#hasWritten && holds.has(this)) this.#renewSoon(lease);
    this.#hasWritten = true;
    return stored.record;
  }

  #renewSoon(lease: number): void {
    this.#renewal = setTimeout(async () => {
      // An outage may end before the lease does, and until someone takes the run it stays ours.
      await this.update().catch(() => {});
      if (this.#renewal) this.#renewSoon(lease);
    }, lease / RENEWALS_PER_LEASE).unref();
  }

  #stopRenewing(): void {
    clearTimeout(this.#renewal);
    this.#renewal = undefined;
  }

  #lose(): void {
    this.#lost = busy(this.id, 'has been taken over by another process');
    this.#stopRenewing();
    this.onLost?.(this.#lost);
  }

  /** Stores objects and then the change that needs them. After a failure it takes them back. */
  async publish(store: (put: Put) => Promise<Change>): Promise<RunRecord> {
    const { home } = this;
    const keys: string[] = [];
    let change: Change | undefined;
    try {
      change = await store((key, chunks, options) => {
        keys.push(key);
        return home.ask((store) => store.put(key, chunks, options), options.signal);
      });
      return await this.update(change);
    } catch (error) {
      // What cannot be taken back now goes with a later sweep.
      await this.#takeBack(keys, change !== undefined).catch(() => {});
      throw error;
    }
  }

  async #takeBack(keys: readonly string[], mayHaveLanded: boolean): Promise<void> {
    const { home } = this;
    // A write that went unanswered could still land, until another has taken its place.
    if (mayHaveLanded && home.lease !== undefined && !this.#lost) await this.update();
    const found = mayHaveLanded ? await home.readRecord(this.id) : undefined;
    const needed = found && objectsOf(found.record);
    await home.store.delete(keys.filter((key) => !needed?.has(key)));
  }

  /** Deletes the objects that the record does not need. None may be on its way up meanwhile. */
  async sweep(): Promise<void> {
    const { home, id } = this;
    const listed = (await home.collect((store) => store.list(id))).filter(isOurs);
    const unneeded = (record: RunRecord): string[] => {
      const needed = objectsOf(record);
      return listed.filter((key) => !needed.has(key));
    };
    if (unneeded(this.#base()).length === 0) return;
    // The run was still ours after the listing, so nothing in it belongs to a later owner.
    const doomed = unneeded(await this.update());
    await home.ask((store) => store.delete(doomed));
  }

  /** The last thing that a hold does, after a write of its own. */
  async deleteRecord(): Promise<void> {
    this.#stopRenewing();
    await this.#writes.add(async () => {
      const { version } = this.#stored as Stored;
      await this.home.ask((store) => store.deleteRecord(this.id, version));
      this.#stored = undefined;
    });
  }

  /** Lets go, whether or not the last change can be written. */
  async release(change?: Change): Promise<void> {
    if (!holds.delete(this)) return;
    this.#stopRenewing();
    try {
      await this.#writes.add(async () => {
        if (change) await this.#write(change, false);
        // A lease that cannot be given back lapses by itself.
        else if (this.#hasWritten && this.record?.lease)
          await this.#write({}, false).catch(() => {});
      });
    } finally {
      // A lock file that stays means nothing once it is unlocked, and the reaper removes it.
      await this.home.locks.run((locks) => dropLock(locks, this.id, this.lock)).catch(() => {});
      await runAsync(this.lock.close());
    }
  }
}
