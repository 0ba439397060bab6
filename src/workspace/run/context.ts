// What all the runs of one `openWorkspaces` share: the folders beneath its `dir`, and its store.
import { join } from 'node:path';
import { isLockFileHeld } from '../../files/lock-file.js';
import { isWithin } from '../../guard/spelling.js';
import { realPathOf } from '../../guard/trusted.js';
import { DEFAULT_LEASE, leaseOf } from '../../store/duration.js';
import { Folder } from '../../store/folder.js';
import { LocalStore } from '../../store/local.js';
import type { Store } from '../../store/store.js';
import { isLeased, type RunRecord, type StoredDelivery, type StoredFile } from './record.js';
import { isForeign, readState, type State } from './state.js';
import { StoreClient } from './store-client.js';

export class Context {
  readonly runs: Folder;
  readonly locks: Folder;
  readonly store: StoreClient;
  /** The store's URL, unless it is this directory's own. */
  readonly sharedStore: string | null;
  /** The runs of this process that are on their way out of `running`. */
  readonly stopping = new Map<string, Promise<void>>();
  /** Milliseconds. Undefined if the store is this directory's own, where the locks show who is alive. */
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
    this.store = new StoreClient(store ?? new LocalStore(join(dir, 'store'), undefined));
    this.sharedStore = store?.url('') ?? null;
    this.lease = store && (lease ?? leaseOf(DEFAULT_LEASE));
  }

  /** The real paths of all that an agent must never be given. */
  async hidden(): Promise<string[]> {
    const folders = [this.runs, this.locks];
    if (this.store.raw instanceof LocalStore) folders.push(this.store.raw.folder);
    const paths = await Promise.all(folders.map((folder) => folder.use(async ({ path }) => path)));
    const { real } = realPathOf(this.dir);
    return [real, ...paths.filter((path) => !isWithin(path, real))];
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
    return this.locks.run((locks) => isLockFileHeld(locks, id));
  }

  /** Whether a holder on another machine, or under another `dir`, still counts as alive. */
  async isHeldElsewhere(record: RunRecord, now = Date.now()): Promise<boolean> {
    if (!isLeased(record, now)) return false;
    const copy = record.lease?.copy;
    return !copy || copy !== (await this.copyHere(record.id));
  }

  /** Keeps the folders open through work on many runs. */
  withFoldersOpen<T>(work: () => Promise<T>): Promise<T> {
    const store = this.store.raw;
    const inner = store instanceof LocalStore ? () => store.folder.use(work) : work;
    return this.runs.use(() => this.locks.use(inner));
  }
}
