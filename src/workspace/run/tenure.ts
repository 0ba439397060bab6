// One process's time with a run: its status, and the order of its calls. The run is held for as
// long as it is running. Afterwards each call takes hold anew, so that a workspace that is never
// closed cannot keep the reaper away.

import { Queue } from '../../concurrency.js';
import { hasCode, RootguardError } from '../../errors.js';
import type { Status, Watch } from '../types.js';
import type { RunDirectory } from './directory.js';
import { isoTime } from './format.js';
import { busy, Hold } from './hold.js';
import { type Home, messageOf } from './home.js';
import type { RunRecord, StoredDelivery } from './record.js';

const LONGEST_TIMER = 2 ** 31 - 1;
const LONGEST_ERROR = 4000;

export class Tenure {
  readonly home: Home;
  status: Status = 'running';
  readonly #first: Hold;
  readonly #run: RunDirectory;
  readonly #halt: (why: string) => Promise<void>;
  readonly #epoch: number;
  readonly #aborter = new AbortController();
  readonly #calls = new Queue();
  readonly #deliveries = new Queue();
  #timer: NodeJS.Timeout | undefined;
  #stopping: Promise<void> | undefined;
  #isHeld = true;
  #hasEnded = false;

  /** `halt` stops the agent: at once for its root, and then for its commands. */
  constructor(hold: Hold, run: RunDirectory, halt: (why: string) => Promise<void>) {
    const { epoch, delivery } = hold.record as RunRecord;
    this.home = hold.home;
    this.#first = hold;
    this.#run = run;
    this.#halt = halt;
    this.#epoch = epoch;
    hold.onLost = (error) => this.#stopUnattended('crashed', error);
    const { timeout } = run.manifest;
    if (delivery) this.#stopUnattended('delivered');
    else if (timeout !== null) this.#timeOutIn(timeout);
  }

  get signal(): AbortSignal {
    return this.#aborter.signal;
  }

  #timeOutIn(ms: number): void {
    const expire = (): void =>
      this.#stopUnattended('timed_out', `it ran for longer than ${this.#run.manifest.timeout} ms`);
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
  watching<T extends Watch>(options: T): T & { signal: AbortSignal } {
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

  /** Runs `work` in its turn, while the run is held and its directory is still this one. */
  holding<T>(what: string, work: (hold: Hold) => Promise<T>): Promise<T> {
    const { id } = this.#run;
    return this.#calls.add(async () => {
      this.#first.checkNotLost();
      if (this.#isHeld) return work(this.#first);
      return Hold.during(this.home, id, { waits: true }, async (hold) => {
        this.#checkEpoch(hold.record);
        if (this.#hasEnded) throw this.cannot(what);
        if (hold.record?.copy !== this.#run.state.copy)
          throw this.cannot(`${what} now that its directory has been removed`);
        return work(hold);
      });
    });
  }

  /** Runs one try at delivering, unless the run is delivered already. */
  async delivering(work: (hold: Hold, calls: Queue) => Promise<void>): Promise<StoredDelivery> {
    const hold = this.#first;
    await this.#deliveries.add(async () => {
      if (hold.record?.delivery) return;
      hold.checkNotLost();
      if (this.status === 'running') return work(hold, this.#calls);
      this.#checkEpoch((await this.home.readRecord(hold.id))?.record);
      throw this.cannot('deliver');
    });
    // The delivery is stored, whatever else cannot be.
    await this.stop('delivered').catch(() => {});
    return hold.record?.delivery as StoredDelivery;
  }

  #stopUnattended(status: Status, reason?: unknown): void {
    // If the record cannot be written, the run is found crashed, and nothing of it is lost.
    this.stop(status, reason).catch(() => {});
  }

  /** Leaves `running`. Only the first call has a say, and only it reports a failure. */
  stop(status: Status, reason?: unknown): Promise<void> {
    if (this.#stopping) return this.#stopping;
    this.status = status;
    clearTimeout(this.#timer);
    const error = reason === undefined ? null : messageOf(reason).slice(0, LONGEST_ERROR);
    const why = `the run is ${status.replace('_', ' ')}`;
    const stopping = this.#letGo(this.#halt(`${why}, so nothing more can be changed`), error);
    const { id } = this.#run;
    this.#stopping = stopping.catch(() => {}).then(() => void this.home.stopping.delete(id));
    this.home.stopping.set(id, this.#stopping);
    const message = `Run "${id}" has stopped: ${why}${error ? ` (${error})` : ''}.`;
    const stopped = new RootguardError('invalid_state', message, { status, cause: reason });
    this.#aborter.abort(status === 'crashed' ? reason : stopped);
    return stopping;
  }

  async #letGo(halting: Promise<void>, error: string | null): Promise<void> {
    const hold = this.#first;
    const stoppedAt = isoTime(Date.now());
    await Promise.allSettled([halting, this.#deliveries.add(async () => {})]);
    await this.#calls.add(async () => {
      this.#isHeld = false;
      // A delivery that was committed just as the run was stopped stands.
      if (hold.record?.delivery) this.status = 'delivered';
      const { status } = this;
      try {
        // state.json only repeats the status, so a full disk must not keep it from the record.
        if (status !== 'crashed') await this.#run.save({ status }).catch(() => {});
        await hold.release(
          status === 'delivered'
            ? undefined
            : (record) => (record.delivery ? {} : { status, error, stoppedAt }),
        );
      } catch (failure) {
        if (!hasCode(failure, 'workspace_busy')) throw failure;
      }
      if (hold.record?.delivery) this.status = 'delivered';
    });
  }

  /** Lets the calls that have been made finish, and refuses later ones. */
  end(): Promise<void> {
    return this.#calls.add(async () => {
      this.#hasEnded = true;
    });
  }
}
