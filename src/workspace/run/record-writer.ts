// Writes a run's record, and renews its lease from the first write on. Each write is conditional,
// so a process that was given up for dead can change nothing.
import { Queue } from '../../concurrency.js';
import { RootguardError } from '../../errors.js';
import { newKey } from '../manifest/manifest.js';
import type { Context } from './context.js';
import { FORMAT, isoTime } from './format.js';
import { newRecord, type RunRecord } from './record.js';
import type { VersionedRecord } from './store-client.js';

const RENEWALS_PER_LEASE = 4;
const MOST_TRIES = 3;

export type RecordChange = Partial<RunRecord> | ((record: RunRecord) => Partial<RunRecord>);

export function busy(id: string, why: string): RootguardError {
  return new RootguardError('workspace_busy', `Run "${id}" ${why}.`, { id });
}

export class RecordWriter {
  /** The token of the directory that the holder works in. */
  copy: string | null = null;
  /** Called once, if another takes the run over. */
  onLost: ((error: RootguardError) => void) | undefined;
  readonly #token = newKey();
  readonly #writes = new Queue();
  protected stored: VersionedRecord | undefined;
  #lost: RootguardError | undefined;
  #renewal: NodeJS.Timeout | undefined;
  #hasWritten = false;
  #isFinished = false;

  /** `now` is the time to record if the run turns out to have crashed. */
  constructor(
    readonly context: Context,
    readonly id: string,
    private readonly now: number | undefined,
  ) {}

  /** The record as it was last read or written. */
  get record(): RunRecord | undefined {
    return this.stored?.record;
  }

  /** Whether this writer has taken the lease, as its first write does. */
  get isLeased(): boolean {
    return this.#hasWritten;
  }

  get isLost(): boolean {
    return this.#lost !== undefined;
  }

  checkNotLost(): void {
    if (this.#lost) throw this.#lost;
  }

  /** Changes the record, or makes it. Without a change, this proves that the run is still ours. */
  update(change: RecordChange = {}): Promise<RunRecord> {
    return this.#writes.add(() => this.#write(change, true));
  }

  /** The record that a change starts from. One that another left running has crashed. */
  #base(): RunRecord {
    const record = this.record ?? newRecord(this.id);
    if (!this.record || record.holder === this.#token || record.status !== 'running') return record;
    const stoppedAt = isoTime(this.now ?? Date.now());
    return { ...record, status: 'crashed', stoppedAt, epoch: record.epoch + 1 };
  }

  async #write(change: RecordChange, leased: boolean): Promise<RunRecord> {
    const { context, id } = this;
    for (let tries = 1; !this.#lost; tries++) {
      const base = this.#base();
      const until = context.lease !== undefined && leased && isoTime(Date.now() + context.lease);
      const record: RunRecord = {
        ...base,
        ...(typeof change === 'function' ? change(base) : change),
        format: FORMAT,
        revision: base.revision + 1,
        holder: this.#token,
        lease: until ? { until, copy: this.copy } : null,
      };
      const expected = this.stored?.version ?? null;
      const text = `${JSON.stringify(record)}\n`;
      const version = await context.store.call((store) => store.writeRecord(id, text, expected));
      if (version !== undefined) return this.#wrote({ record, version });

      // A write of ours may have landed although its answer never came.
      const found = await context.store.readRecord(id);
      if (found?.record.holder === this.#token) {
        this.#wrote(found);
        if (JSON.stringify(found.record) === JSON.stringify(record)) return record;
      } else if (found?.version !== (expected ?? undefined)) {
        this.#lose();
      }
      if (tries === MOST_TRIES)
        throw context.store.toError(new Error('it refuses conditional writes'));
    }
    throw this.#lost;
  }

  #wrote(stored: VersionedRecord): RunRecord {
    this.stored = stored;
    const { lease } = this.context;
    if (lease !== undefined && !this.#hasWritten && !this.#isFinished) this.#renewSoon(lease);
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

  /** Deletes the record. It must follow a write by this writer, and nothing may follow it. */
  async deleteRecord(): Promise<void> {
    this.#stopRenewing();
    await this.#writes.add(async () => {
      const { version } = this.stored as VersionedRecord;
      await this.context.store.call((store) => store.deleteRecord(this.id, version));
      this.stored = undefined;
    });
  }

  /** Writes the last change, if there is one, and gives the lease back. */
  protected finish(change: RecordChange | undefined): Promise<void> {
    this.#isFinished = true;
    this.#stopRenewing();
    return this.#writes.add(async () => {
      if (change) await this.#write(change, false);
      // A lease that cannot be given back lapses by itself.
      else if (this.#hasWritten && this.record?.lease) await this.#write({}, false).catch(() => {});
    });
  }
}
