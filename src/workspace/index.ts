// openWorkspaces. This file is part of the main entry, so all that does the work loads on first use.
import type { Readable } from 'node:stream';
import { ANYTHING, invalidOption, kind, readOptions, required } from '../options.js';
import { type Duration, leaseOf } from '../store/duration.js';
import type { Store } from '../store/store.js';
import type {
  Applied,
  ApplyOptions,
  Changes,
  ChangesOptions,
  CommitOptions,
  Committed,
  Merged,
} from './changes/types.js';
import type { CheckpointInfo, ForkOptions } from './checkpoint/types.js';
import type { Artifact, ReadRange, ServeOptions } from './delivery/types.js';
import { deferStreamErrors, destroyStreams } from './inputs/streams.js';
import type { RunEvent } from './journal/types.js';
import type { Manifest } from './manifest/types.js';
import type { Reaped, ReapOptions } from './reaper/types.js';
import type { Context } from './run/context.js';
import type { ResumeOptions, RunDetails, RunFilter, RunInfo, Watch } from './run/types.js';
import type { Workspace } from './workspace.js';

/** Options of `openWorkspaces`. */
export interface WorkspacesOptions {
  /** Where runs live on this machine. It is made on first use, with mode 0700. */
  dir: string;
  /** Where records, deliveries and checkpoints live. Default: plain files in `dir`/store. */
  store?: Store | undefined;
  /** Overrides the lease of a store that several machines share. */
  lease?: Duration | undefined;
}

type Operations = typeof import('./operations.js');

const STORE_METHODS = [
  'url',
  'ids',
  'readRecord',
  'writeRecord',
  'deleteRecord',
  'put',
  'get',
  'list',
  'delete',
] as const;

const DIRECTORY = kind(
  'the path of a directory',
  (dir) => typeof dir === 'string' && dir !== '' && !dir.includes('\0'),
);
const STORE = kind('a Store, such as s3Store() or localStore() gives', (store) =>
  STORE_METHODS.every((name) => typeof (store as Store | null)?.[name] === 'function'),
);

/** The runs beneath one directory and in one store. It holds nothing open, so it needs no closing. */
export class Workspaces {
  /** The absolute path of `dir`. */
  readonly dir: string;
  readonly #store: Store | undefined;
  readonly #lease: number | undefined;
  #loading: Promise<[Operations, Context]> | undefined;

  /** @internal */
  constructor(options: WorkspacesOptions) {
    const kinds = { dir: required(DIRECTORY), store: STORE, lease: ANYTHING };
    const { dir, store, lease = store?.lease } = readOptions(options, kinds, 'openWorkspaces');
    this.dir = process.getBuiltinModule('node:path').resolve(dir);
    this.#store = store;
    this.#lease = lease === undefined ? undefined : leaseOf(lease);
  }

  async #with<T>(work: (operations: Operations, context: Context) => T): Promise<Awaited<T>> {
    this.#loading ??= import('./operations.js').then((operations) => [
      operations,
      new operations.Context(this.dir, this.#store, this.#lease),
    ]);
    return await work(...(await this.#loading));
  }

  /** Pins the inputs and starts a run. */
  async create(manifest: Manifest = {}, options?: Watch): Promise<Workspace> {
    const inputs = Object.values(manifest?.inputs ?? {});
    deferStreamErrors(inputs);
    try {
      return await this.#with(({ create }, context) => create(context, manifest, options));
    } catch (error) {
      destroyStreams(inputs);
      throw error;
    }
  }

  /** Creates a run, gives it to `work` and closes it. If `work` throws, the run is `failed`. */
  async run<T>(
    manifest: Manifest,
    work: (ws: Workspace) => T,
    options?: Watch,
  ): Promise<Awaited<T>> {
    if (typeof work !== 'function')
      throw invalidOption('work', 'a function that takes the workspace');
    const ws = await this.create(manifest, options);
    let result: Awaited<T>;
    try {
      result = await work(ws);
    } catch (error) {
      // The caller needs this error more than any from a store that cannot record it.
      await Promise.allSettled([ws.fail(error), ws.close()]);
      throw error;
    }
    await ws.close();
    return result;
  }

  /** Continues a stopped run from its directory, or else from its last checkpoint. */
  resume(idOrRef: string, options: ResumeOptions): Promise<Workspace> {
    return this.#with(({ resume }, context) => resume(context, idOrRef, options));
  }

  /** What the store knows of a run, its refs included. */
  get(id: string): Promise<RunInfo> {
    return this.#with(({ get }, context) => get(context, id));
  }

  /** As `get`, with the run's manifest, progress and directory. */
  inspect(id: string): Promise<RunDetails> {
    return this.#with(({ inspect }, context) => inspect(context, id));
  }

  /** What has happened in a live or stopped run so far, oldest first. */
  async *events(id: string): AsyncIterable<RunEvent> {
    yield* await this.#with(({ events }, context) => events(context, id));
  }

  /** As `ws.checkpoints`, without resuming the run. */
  checkpoints(id: string): Promise<CheckpointInfo[]> {
    return this.#with(({ checkpoints }, context) => checkpoints(context, id));
  }

  /** As `ws.fork`, for a stopped run whose directory is here. Its status stays. */
  fork(id: string, options?: ForkOptions): Promise<Workspace> {
    return this.#with(({ forkStopped }, context) => forkStopped(context, id, options));
  }

  /** As `ws.changes`, without resuming the run. */
  changes(id: string, name: string, options?: ChangesOptions): Promise<Changes> {
    return this.#with(({ changes }, context) => changes(context, id, name, options));
  }

  /** As `ws.apply`, for a stopped run whose directory is here. Its status stays. */
  apply(id: string, name: string, options?: ApplyOptions): Promise<Applied> {
    return this.#with(({ apply }, context) => apply(context, id, name, options));
  }

  /** As `ws.merge`, for a stopped run whose directory is here. Its status stays. */
  merge(id: string, name: string, options?: Watch): Promise<Merged> {
    return this.#with(({ merge }, context) => merge(context, id, name, options));
  }

  /** As `ws.commit`, for a stopped run whose directory is here. Its status stays. */
  commit(id: string, name: string, options: CommitOptions): Promise<Committed> {
    return this.#with(({ commit }, context) => commit(context, id, name, options));
  }

  /** The runs in the store, in order of id. */
  list(filter?: RunFilter): Promise<RunInfo[]> {
    return this.#with(({ list }, context) => list(context, filter));
  }

  /** Removes a run that is not alive, with its delivery and its checkpoints. */
  remove(id: string): Promise<void> {
    return this.#with(({ remove }, context) => remove(context, id));
  }

  /** Removes what has outlived `keep` and `retain`. It is safe to run at any time, from any process. */
  reap(options?: ReapOptions): Promise<Reaped[]> {
    return this.#with(({ reap }, context) => reap(context, options));
  }

  /** An artifact's bytes, or a range of them, with their hash checked. */
  read(ref: string, range?: ReadRange): Promise<Buffer> {
    return this.#with(({ read }, context) => read(context, ref, range));
  }

  /** As `read`, as a stream. If the hash is wrong, the stream fails before its last chunk. */
  stream(ref: string, range?: ReadRange): Readable {
    const open = (): Promise<AsyncIterable<Uint8Array>> =>
      this.#with(({ chunks }, context) => chunks(context, ref, range));
    async function* bytes(): AsyncGenerator<Uint8Array> {
      yield* await open();
    }
    return process.getBuiltinModule('node:stream').Readable.from(bytes(), { objectMode: false });
  }

  /** Answers a request for an artifact with a download that no browser runs. It checks no access. */
  serve(ref: string, request: Request, options?: ServeOptions): Promise<Response> {
    return this.#with(({ serve }, context) => serve(context, ref, request, options));
  }

  /** What was recorded of an artifact. */
  stat(ref: string): Promise<Artifact> {
    return this.#with(({ stat }, context) => stat(context, ref));
  }
}

/** Opens the runs beneath `dir`. */
export function openWorkspaces(options: WorkspacesOptions): Workspaces {
  return new Workspaces(options);
}
