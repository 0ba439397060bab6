import type { PathLike } from 'node:fs';
import type { Content } from './files/content.js';
import { readVersioned } from './files/version.js';
import { type WriteOptions, writeAtomic } from './files/write.js';
import { toPath } from './fs/arguments.js';
import { createFs, type Fs } from './fs/index.js';
import { type Backend, Guard } from './guard/guard.js';
import type { RootOptions } from './guard/rules.js';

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

  async read(
    path: PathLike,
    encoding?: BufferEncoding,
  ): Promise<{ data: Buffer | string; version: string }> {
    const { data, version } = await this.#guard.async(readVersioned(this.#guard, toPath(path)));
    return { data: encoding ? data.toString(encoding) : data, version };
  }

  async write(path: PathLike, data: Content, options?: WriteOptions): Promise<{ version: string }> {
    const { version } = await this.#guard.async(
      writeAtomic(this.#guard, toPath(path), data, options),
    );
    return { version };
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
