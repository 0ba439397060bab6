// An open workspace's status, and the queue of its calls. It keeps its claim for as long as the
// run is running. Afterwards each call takes a new claim, so that a workspace that is never closed
// cannot keep the reaper away.

import { Queue } from '../../concurrency.js';
import { hasCode, RootguardError } from '../../errors.js';
import { runAsync } from '../../native/task.js';
import { Claim } from './claim.js';
import type { Context } from './context.js';
import type { RunDirectory } from './directory.js';
import { isoTime } from './format.js';
import { usingReserve } from './full-disk.js';
import type { RunRecord, StoredDelivery } from './record.js';
import { busy } from './record-writer.js';
import { messageOf } from './store-client.js';
import type { Status, Watch } from './types.js';

const LONGEST_TIMER = 2 ** 31 - 1;
const LONGEST_ERROR = 4000;

export class Lifecycle {
  readonly context: Context;
  status: Status = 'running';
  readonly #claim: Claim;
  readonly #run: RunDirectory;
  readonly #stopAgent: (why: string) => Promise<void>;
  readonly #epoch: number;
  readonly #aborter = new AbortController();
  readonly #calls = new Queue();
  readonly #deliveries = new Queue();
  #timer: NodeJS.Timeout | undefined;
  #stopping: Promise<void> | undefined;
  #isClaimed = true;
  #hasEnded = false;

  /** `stopAgent` makes the root read-only at once, and settles when the commands have ended. */
  constructor(claim: Claim, run: RunDirectory, stopAgent: (why: string) => Promise<void>) {
    const { epoch, delivery } = claim.record as RunRecord;
    this.context = claim.context;
    this.#claim = claim;
    this.#run = run;
    this.#stopAgent = stopAgent;
    this.#epoch = epoch;
    claim.onLost = (error) => this.stopInBackground('crashed', error);
    const { timeout } = run.manifest;
    if (delivery) this.stopInBackground('delivered');
    else if (timeout !== null) this.#timeOutIn(timeout);
  }

  get signal(): AbortSignal {
    return this.#aborter.signal;
  }

  #timeOutIn(ms: number): void {
    const expire = (): void =>
      this.stopInBackground('timed_out', `it ran for longer than ${this.#run.manifest.timeout} ms`);
    const next = ms > LONGEST_TIMER ? () => this.#timeOutIn(ms - LONGEST_TIMER) : expire;
    this.#timer = setTimeout(next, Math.min(ms, LONGEST_TIMER)).unref();
  }

  cannot(what: string): RootguardError {
    const { status } = this;
    const state = this.#hasEnded ? `${status} and closed` : status;
    const advice = status === 'delivered' ? '' : ' Resume it first.';
    const message = `Run "${this.#run.id}" is ${state}, so it cannot ${what}.${advice}`;
    return new RootguardError('invalid_state', message, { status });
  }

  /** The options of a call that also ends when the run, if it is running now, stops. */
  withRunSignal<T extends Watch>(options: T): T & { signal: AbortSignal } {
    const signals = [options.signal, this.status === 'running' ? this.signal : undefined];
    return {
      ...options,
      signal: AbortSignal.any(signals.filter((signal) => signal !== undefined)),
    };
  }

  #checkEpoch(record: RunRecord | undefined): void {
    if (record && record.epoch !== this.#epoch)
      throw busy(record.id, 'has been taken over by another process');
  }

  /** Runs `work` in its turn, while the run is claimed and its directory is still this one. */
  withClaim<T>(what: string, work: (claim: Claim) => Promise<T>): Promise<T> {
    const { id } = this.#run;
    return this.#calls.add(async () => {
      this.#claim.checkNotLost();
      if (this.#isClaimed) return work(this.#claim);
      return Claim.during(this.context, id, { waits: true }, async (claim) => {
        this.#checkEpoch(claim.record);
        if (this.#hasEnded) throw this.cannot(what);
        if (claim.record?.copy !== this.#run.state.copy)
          throw this.cannot(`${what} now that its directory has been removed`);
        return work(claim).finally(() => this.#run.journal.endFile());
      });
    });
  }

  /** Runs one try at delivering, unless the run is delivered already. */
  async delivering(work: (claim: Claim, calls: Queue) => Promise<void>): Promise<StoredDelivery> {
    const claim = this.#claim;
    await this.#deliveries.add(async () => {
      if (claim.record?.delivery) return;
      claim.checkNotLost();
      if (this.status === 'running') return work(claim, this.#calls);
      this.#checkEpoch((await this.context.store.readRecord(claim.id))?.record);
      throw this.cannot('deliver');
    });
    // The delivery is stored, so a failure to record the stop is not reported.
    await this.stop('delivered').catch(() => {});
    return claim.record?.delivery as StoredDelivery;
  }

  stopInBackground(status: Status, reason?: unknown): void {
    // If the record cannot be written, the run is found crashed, and nothing of it is lost.
    this.stop(status, reason).catch(() => {});
  }

  /** Leaves `running`. The first call decides the status, and only it reports a failure. */
  stop(status: Status, reason?: unknown): Promise<void> {
    if (this.#stopping) return this.#stopping;
    this.status = status;
    clearTimeout(this.#timer);
    const error = reason === undefined ? null : messageOf(reason).slice(0, LONGEST_ERROR);
    const why = `the run is ${status.replace('_', ' ')}`;
    const stopping = this.#release(
      this.#stopAgent(`${why}, so nothing more can be changed`),
      error,
    );
    const { id } = this.#run;
    this.#stopping = stopping.catch(() => {}).then(() => void this.context.stopping.delete(id));
    this.context.stopping.set(id, this.#stopping);
    const message = `Run "${id}" has stopped: ${why}${error ? ` (${error})` : ''}.`;
    const stopped = new RootguardError('invalid_state', message, { status, cause: reason });
    this.#aborter.abort(status === 'crashed' ? reason : stopped);
    return stopping;
  }

  async #release(halting: Promise<void>, error: string | null): Promise<void> {
    const claim = this.#claim;
    const stoppedAt = isoTime(Date.now());
    await Promise.allSettled([halting, this.#deliveries.add(async () => {})]);
    await this.#calls.add(async () => {
      this.#isClaimed = false;
      // A delivery that was committed just as the run was stopped stands.
      if (claim.record?.delivery) this.status = 'delivered';
      const { status } = this;
      try {
        // state.json only repeats the status, so a failure here must not keep it from the record.
        if (status !== 'crashed')
          await usingReserve(this.context, claim.id, () => this.#run.save({ status })).catch(
            () => {},
          );
        // A delivery records its own status.
        if (status !== 'delivered') this.#run.journal.add({ type: 'status', status });
        await this.#run.journal.endFile();
        await runAsync(this.#run.index.save());
        await claim.release(
          status === 'delivered'
            ? undefined
            : (record) => (record.delivery ? {} : { status, error, stoppedAt }),
        );
      } catch (failure) {
        if (!hasCode(failure, 'workspace_busy')) throw failure;
      }
      if (claim.record?.delivery) this.status = 'delivered';
    });
  }

  /** Lets the calls that have been made finish, and refuses later ones. */
  end(): Promise<void> {
    return this.#calls.add(async () => {
      this.#hasEnded = true;
    });
  }
}
