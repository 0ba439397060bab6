// The sole right to change a run: its lock on this machine, and the lease in its record.
import { setTimeout as sleep } from 'node:timers/promises';
import { removeLockFile, takeLockFile } from '../../files/lock-file.js';
import type { OpenFile } from '../../guard/open-file.js';
import { runAsync } from '../../native/task.js';
import type { Context } from './context.js';
import { usingReserve } from './full-disk.js';
import { busy, type RecordChange, RecordWriter } from './record-writer.js';
import type { VersionedRecord } from './store-client.js';

const LONGEST_WAIT = 10_000;

// A lock ends when its file is garbage-collected, and a caller may keep only `ws.root`, so claims
// are kept alive here until they are released.
const claims = new Set<Claim>();

interface ClaimOptions {
  /** Waits a while for a holder that is not running the run, such as a reaper. */
  waits?: boolean;
  /** The time to record if the run turns out to have crashed. */
  now?: number | undefined;
  /** Takes a run whose record is damaged as well. */
  damagedToo?: boolean;
}

export class Claim extends RecordWriter {
  private constructor(
    context: Context,
    id: string,
    private readonly lock: OpenFile,
    now: number | undefined,
  ) {
    super(context, id, now);
    claims.add(this);
  }

  /** Throws `workspace_busy` if someone else, here or elsewhere, holds the run. */
  static async take(context: Context, id: string, options: ClaimOptions = {}): Promise<Claim> {
    const { waits, now, damagedToo } = options;
    await context.stopping.get(id);
    for (const deadline = Date.now() + LONGEST_WAIT; ; await sleep(25)) {
      const lock = await usingReserve(context, id, () =>
        context.locks.run((locks) => takeLockFile(locks, id)),
      );
      const claim = lock && new Claim(context, id, lock, now);
      let stored: VersionedRecord | undefined;
      try {
        stored = await context.store.readRecord(id, damagedToo);
        if (claim && !(stored && (await context.isHeldElsewhere(stored.record)))) {
          claim.stored = stored;
          if (stored && context.lease !== undefined) claim.copy = await context.copyHere(id);
          return claim;
        }
      } catch (error) {
        await claim?.release();
        throw error;
      }
      await claim?.release();
      if (waits && stored?.record.status !== 'running' && Date.now() < deadline) continue;
      const until = claim ? `, whose lease lasts until ${stored?.record.lease?.until}` : '';
      throw busy(id, `is in use by a live process${until}`);
    }
  }

  static async during<T>(
    context: Context,
    id: string,
    options: ClaimOptions,
    work: (claim: Claim) => Promise<T>,
  ): Promise<T> {
    const claim = await Claim.take(context, id, options);
    try {
      return await work(claim);
    } finally {
      await claim.release();
    }
  }

  /** Releases the run, whether or not the last change can be written. */
  async release(change?: RecordChange): Promise<void> {
    if (!claims.delete(this)) return;
    try {
      await this.finish(change);
    } finally {
      // A lock file that stays means nothing once it is unlocked, and the reaper removes it.
      await this.context.locks
        .run((locks) => removeLockFile(locks, this.id, this.lock))
        .catch(() => {});
      await runAsync(this.lock.close());
    }
  }
}
