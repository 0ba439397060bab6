// The `dir` of openWorkspaces, and its store.
import { join } from 'node:path';
import { hasCode, RootguardError } from '../../errors.js';
import { isWithin } from '../../guard/spelling.js';
import { realPathOf } from '../../guard/trusted.js';
import { DEFAULT_LEASE, leaseOf } from '../../store/duration.js';
import { Folder } from '../../store/folder.js';
import { LocalStore } from '../../store/local.js';
import type { Store } from '../../store/store.js';
import { isLocked } from './lock.js';
import {
  isLeased,
  newRecord,
  parseRecord,
  type RunRecord,
  type StoredDelivery,
  type StoredFile,
} from './record.js';
import { isForeign, readState, type State } from './state.js';

export interface Stored {
  record: RunRecord;
  version: string;
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A refused connection to a name with several addresses has a code and no message.
  return error.message || ((error as { code?: string }).code ?? error.name);
}

export class Home {
  readonly runs: Folder;
  readonly locks: Folder;
  readonly store: Store;
  /** The store's URL, unless it is this directory's own. */
  readonly sharedStore: string | null;
  /** The runs of this process that are on their way out of `running`. */
  readonly stopping = new Map<string, Promise<void>>();
  /** Milliseconds. Undefined if the store is this directory's own, so that the locks tell all. */
  readonly lease: number | undefined;
  /** The delivery that was last read from, so that reading all its files reads its record once. */
  lastRead: { id: string; delivery: StoredDelivery; files: Map<string, StoredFile> } | undefined;

  constructor(
    readonly dir: string,
    store: Store | undefined,
    lease: number | undefined,
  ) {
    this.runs = new Folder(join(dir, 'runs'));
    this.locks = new Folder(join(dir, 'locks'));
    this.store = store ?? new LocalStore(join(dir, 'store'), undefined);
    this.sharedStore = store?.url('') ?? null;
    this.lease = store && (lease ?? leaseOf(DEFAULT_LEASE));
  }

  /** The real paths of all that an agent must never be given. */
  async hidden(): Promise<string[]> {
    const folders = [this.runs, this.locks];
    if (this.store instanceof LocalStore) folders.push(this.store.folder);
    const paths = await Promise.all(folders.map((folder) => folder.use(async ({ path }) => path)));
    const { real } = realPathOf(this.dir);
    return [real, ...paths.filter((path) => !isWithin(path, real))];
  }

  /** The error for a failure of the store, unless it is ours or an abort. */
  blame(cause: unknown, signal?: AbortSignal): unknown {
    if (signal?.aborted) return signal.reason;
    if (cause instanceof RootguardError) return cause;
    const message = `The store at ${this.store.url('')} failed: ${messageOf(cause)}.`;
    return new RootguardError('store_unavailable', message, { cause });
  }

  async ask<T>(work: (store: Store) => Promise<T>, signal?: AbortSignal): Promise<T> {
    try {
      return await work(this.store);
    } catch (error) {
      throw this.blame(error, signal);
    }
  }

  collect(listing: (store: Store) => AsyncIterable<string>): Promise<string[]> {
    return this.ask(async (store) => {
      const all: string[] = [];
      for await (const item of listing(store)) all.push(item);
      return all;
    });
  }

  /** With `damagedToo`, a record that is `corrupt` is read as a blank one. */
  async readRecord(id: string, damagedToo = false): Promise<Stored | undefined> {
    const found = await this.ask((store) => store.readRecord(id));
    if (!found) return undefined;
    try {
      return { record: parseRecord(found.text, id), version: found.version };
    } catch (error) {
      if (!damagedToo || !hasCode(error, 'corrupt')) throw error;
      return { record: newRecord(id), version: found.version };
    }
  }

  readState(id: string): Promise<State | undefined> {
    return this.runs.run((runs) => readState(runs, id));
  }

  /** The token of the run's directory here, if it has one that can be read. */
  async copyHere(id: string): Promise<string | null> {
    return (await this.readState(id).catch(() => undefined))?.copy ?? null;
  }

  /** Whether the directory here is that of a run with the same id in another store. */
  async isForeign(id: string, record: RunRecord | undefined): Promise<boolean> {
    return isForeign(await this.readState(id).catch(() => undefined), record, this.sharedStore);
  }

  isLocked(id: string): Promise<boolean> {
    return this.locks.run((locks) => isLocked(locks, id));
  }

  /** Whether a holder on another machine, or under another `dir`, still counts as alive. */
  async isHeldElsewhere(record: RunRecord, now = Date.now()): Promise<boolean> {
    if (!isLeased(record, now)) return false;
    const copy = record.lease?.copy;
    return !copy || copy !== (await this.copyHere(record.id));
  }

  /** Keeps the folders open through work on many runs. */
  throughout<T>(work: () => Promise<T>): Promise<T> {
    const { store } = this;
    const inner = store instanceof LocalStore ? () => store.folder.use(work) : work;
    return this.runs.use(() => this.locks.use(inner));
  }
}
