import type { Dirent } from 'node:fs';
import type { Guard } from '../guard/guard.js';
import { nodeFs } from '../native/node-fs.js';
import type { Task } from '../native/task.js';
import { coded } from './argument-errors.js';
import { type Options, toFunction, toInteger, toOptions, toPath, UINT32_MAX } from './arguments.js';
import type { Members } from './forms.js';
import { asGiven, readDirents } from './readdir.js';

type Callback<T> = (error: Error | null, value?: T) => void;

function closedError(): Error {
  return coded(Error, 'ERR_DIR_CLOSED', 'Directory handle was closed');
}

/** Node's Dir, over a listing that was read when it was opened. It holds no descriptor. */
export class Dir {
  readonly #path: string | Buffer;
  #entries: Iterator<Dirent, undefined> | undefined;
  #pending = 0;

  constructor(entries: Dirent[], path: string | Buffer) {
    if (!Array.isArray(entries))
      throw coded(TypeError, 'ERR_MISSING_ARGS', 'The "handle" argument must be specified');
    this.#path = path;
    this.#entries = entries.values();
  }

  get path(): string | Buffer {
    if (!(#path in this))
      throw coded(TypeError, 'ERR_INVALID_THIS', 'Value of "this" must be of type Dir');
    return this.#path;
  }

  #next(): Dirent | null {
    if (!this.#entries) throw closedError();
    return this.#entries.next().value ?? null;
  }

  #close(): void {
    if (!this.#entries) throw closedError();
    this.#entries = undefined;
  }

  #now<T>(act: () => T): T {
    if (!this.#entries || this.#pending === 0) return act();
    const message =
      'Cannot do synchronous work on directory handle with concurrent asynchronous operations';
    throw coded(Error, 'ERR_DIR_CONCURRENT_OPERATION', message);
  }

  #later<T>(act: () => T, given: unknown): Promise<T> | undefined {
    const callback = given === undefined ? undefined : toFunction<Callback<T>>(given, 'callback');
    this.#pending++;
    const promised = new Promise<T>((resolve) => resolve(act())).finally(() => this.#pending--);
    if (!callback) return promised;
    promised.then(
      (value) => process.nextTick(callback, null, value),
      (error) => process.nextTick(callback, error),
    );
    return undefined;
  }

  read(callback?: unknown): Promise<Dirent | null> | undefined {
    if (callback !== undefined && !this.#entries) throw closedError();
    return this.#later(() => this.#next(), callback);
  }

  readSync(): Dirent | null {
    return this.#now(() => this.#next());
  }

  close(callback?: unknown): Promise<void> | undefined {
    return this.#later(() => this.#close(), callback);
  }

  closeSync(): void {
    this.#now(() => this.#close());
  }

  async *entries(): AsyncGenerator<Dirent> {
    try {
      for (let entry = this.#next(); entry; entry = this.#next()) yield entry;
    } finally {
      this.#close();
    }
  }

  [Symbol.asyncIterator](): AsyncGenerator<Dirent> {
    return this.entries();
  }

  [Symbol.dispose](): void {
    this.#entries = undefined;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#entries = undefined;
  }
}

/** Makes it an instance of Node's class, which Node loads only when it is asked for. */
export function dirClass(): typeof Dir {
  Object.setPrototypeOf(Dir.prototype, nodeFs.Dir.prototype);
  return Dir;
}

function* open(guard: Guard, path: string, given: unknown, options: Options): Task<Dir> {
  const entries = yield* readDirents(guard, path, given, options, 'opendir', false);
  return new (dirClass())(entries, asGiven(path, given));
}

export const opendir: Members = {
  opendir: {
    required: 1,
    callbackName: 'callback',
    run(guard, given, givenOptions) {
      const path = toPath(given);
      const options = toOptions(givenOptions);
      if ('bufferSize' in options)
        toInteger(options.bufferSize, 'options.bufferSize', 1, UINT32_MAX);
      return open(guard, path, given, options);
    },
  },
};
