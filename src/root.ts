import type { PathLike } from 'node:fs';
import type { ExtractOptions, ExtractResult } from './archive/extract.js';
import { toEdits, toEncoding, toOptions } from './files/arguments.js';
import { type Content, toSource } from './files/content.js';
import type { EditOptions } from './files/edit.js';
import type { WriteOptions } from './files/write.js';
import { toPath } from './fs/arguments.js';
import { createFs, type Fs } from './fs/index.js';
import { type Backend, Guard } from './guard/guard.js';
import type { RootOptions } from './guard/rules.js';
import { settled, type Task } from './native/task.js';
import { invalidOption } from './options.js';
import type { Edit } from './text/splice.js';

export type { Content, Edit, EditOptions, ExtractOptions, ExtractResult, WriteOptions };

/** What `root.write` gives. */
export interface WriteResult {
  /** The SHA-256 of the file's bytes, in hex. */
  version: string;
}

/** What `root.read` gives. */
export interface ReadResult<Data> extends WriteResult {
  data: Data;
  /** The file's exact path, if the one asked for only looks like it. */
  path?: string;
}

/** What `root.edit` gives. */
export interface EditResult extends WriteResult {
  /** A unified diff that `git apply` takes in the root. Empty if nothing changed. */
  diff: string;
  /** The file's exact path, if the one asked for only looks like it. */
  path?: string;
}

type Calls = typeof import('./files/calls.js');

let loading: Promise<Calls> | undefined;
let loaded: Calls | undefined;

function* afterLoading<T>(use: (calls: Calls) => Task<T>): Task<T> {
  // Early calls all wait for one promise, and so go on in the order in which they came.
  loading ??= import('./files/calls.js');
  loaded = yield* settled(loading);
  return yield* use(loaded);
}

function withCalls<T>(use: (calls: Calls) => Task<T>): Task<T> {
  return loaded ? use(loaded) : afterLoading(use);
}

const guards = new WeakMap<Root, Guard>();

/** A directory that no call made through it can leave. */
export class Root {
  /** The directory's real path. */
  readonly path: string;
  /** How paths are kept inside it on this machine. */
  readonly backend: Backend;
  readonly #guard: Guard;
  #fs: Fs | undefined;

  /** @internal */
  constructor(guard: Guard) {
    this.path = guard.path;
    this.backend = guard.backend;
    this.#guard = guard;
    guards.set(this, guard);
  }

  /** `node:fs`, confined to this root: sync and callback calls, streams and `promises`. */
  get fs(): Fs {
    this.#fs ??= createFs(this.#guard);
    return this.#fs;
  }

  /** Reads a whole file, with the version that `write` and `edit` take as `ifVersion`. */
  read(path: PathLike, encoding?: null): Promise<ReadResult<Buffer>>;
  read(path: PathLike, encoding: string | { encoding: string }): Promise<ReadResult<string>>;
  async read(path: PathLike, encoding?: unknown): Promise<ReadResult<Buffer | string>> {
    const guard = this.#guard;
    const decodeAs = toEncoding(encoding);
    const given = toPath(path);
    return guard.async(withCalls((calls) => calls.read(guard, given, decodeAs)));
  }

  /** Replaces or creates a file atomically, with its missing parents. */
  async write(path: PathLike, data: Content, options?: WriteOptions): Promise<WriteResult> {
    const guard = this.#guard;
    const content = toSource(data, 'data');
    const how = toOptions('write', options);
    if (how.encoding !== undefined && typeof data !== 'string')
      throw invalidOption('encoding', 'left out, unless the data is a string');
    const source = how.encoding === undefined ? content : data;
    const given = toPath(path);
    return guard.async(withCalls((calls) => calls.write(guard, given, source, how)));
  }

  /** Replaces text in a file atomically. The edits apply in order, and all of them or none. */
  async edit(path: PathLike, edits: readonly Edit[], options?: EditOptions): Promise<EditResult> {
    const guard = this.#guard;
    const checked = toEdits(edits);
    const how = toOptions('edit', options);
    const given = toPath(path);
    return guard.async(withCalls((calls) => calls.edit(guard, given, checked, how)));
  }

  /** Unpacks a tar, tar.gz or zip, given as a path, bytes or a stream. A refused one leaves nothing. */
  async extract(
    source: URL | Content,
    dest: PathLike,
    options?: ExtractOptions,
  ): Promise<ExtractResult> {
    const guard = this.#guard;
    const isPath = typeof source === 'string' || source instanceof URL;
    const archive = isPath ? toPath(source, 'source') : toSource(source, 'source');
    const how = toOptions('extract', options);
    function* unpack(into: string): Task<ExtractResult> {
      const { extract } = yield* settled(import('./archive/extract.js'));
      return yield* extract(guard, archive, into, how);
    }
    return guard.async(unpack(toPath(dest, 'dest')));
  }

  /** Opens a directory beneath this root as a narrower root, under this one's rules as well. */
  sub(path: PathLike, options?: RootOptions): Root {
    const guard = this.#guard;
    return new Root(guard.sync(guard.sub(toPath(path), options)));
  }

  /** Lets calls in flight finish. Later calls, on its subs too, fail with `EBADF`. */
  close(): void {
    this.#guard.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

/** @internal The guard behind a root, which is never handed to the root's user. */
export function guardOf(root: Root): Guard {
  return guards.get(root) as Guard;
}

/** Opens `directory` as a root. Keep it for as long as you need it, and then close it. */
export function openRoot(directory: PathLike, options?: RootOptions): Root {
  return new Root(Guard.open(toPath(directory, 'directory'), options ?? undefined));
}
