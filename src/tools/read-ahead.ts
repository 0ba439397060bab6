// Reading the files of a search, several batches ahead of it.
import * as direct from '../guard/direct.js';
import { type Failure, failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { settled, type Task } from '../native/task.js';

// These bound the memory of files that have been read and not yet searched.
const FILES_PER_BATCH = 128;
const BATCHES_AT_ONCE = 4;
const LARGEST_IN_BATCH = 256 * 1024;
const MOST_LARGE_BYTES_PER_BATCH = 8 * 1024 * 1024;
const LARGEST_FILE = 64 * 1024 * 1024;

/** Undefined for a file that cannot match, since it lacks the words of the sieve. */
export type Read = Buffer | Failure | undefined;

export function isTooLarge(read: Read): boolean {
  return failed(read) && read.code === 'EFBIG';
}

export class ReadAhead {
  readonly #started: Promise<[string, Read][]>[] = [];

  constructor(
    readonly top: Guard,
    readonly paths: Iterator<string>,
    readonly sieve: string,
  ) {}

  #call(path: string, maxBytes: number): direct.DirectCall<Buffer | undefined> {
    return direct.readFileIf(this.top, path, this.sieve, { maxBytes });
  }

  *#read(paths: string[]): Task<[string, Read][]> {
    const calls = paths.map((path) => this.#call(path, LARGEST_IN_BATCH));
    // Each batch takes one thread, since several are under way.
    const reads = yield* direct.attemptAll(calls, { inOrder: true });
    const found: [string, Read][] = [];
    let room = MOST_LARGE_BYTES_PER_BATCH;
    for (const [i, path] of paths.entries()) {
      let read = reads[i];
      if (isTooLarge(read) && room > 0) {
        read = yield* this.alone(path);
        if (Buffer.isBuffer(read)) room -= read.length;
      }
      if (read) found.push([path, read]);
    }
    return found;
  }

  /** The next few files that may match or could not be read, or nothing after the last. */
  *next(): Task<[string, Read][] | undefined> {
    while (this.#started.length < BATCHES_AT_ONCE) {
      const paths: string[] = [];
      for (let next = this.paths.next(); !next.done; next = this.paths.next())
        if (paths.push(next.value) === FILES_PER_BATCH) break;
      if (paths.length === 0) break;
      const batch = this.top.async(this.#read(paths));
      // A search that ends early never looks at the batches that it has started.
      batch.catch(() => {});
      this.#started.push(batch);
    }
    const first = this.#started.shift();
    return first && (yield* settled(first));
  }

  /** Reads a file that was too large for its batch. */
  alone(path: string): Task<Read> {
    return this.#call(path, LARGEST_FILE).attempt();
  }
}
