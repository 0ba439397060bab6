// Reading the file that a model names, from any position.
import type { Stats } from 'node:fs';
import { open } from '../guard/contents.js';
import type { OpenFile } from '../guard/open-file.js';
import type { Task } from '../native/task.js';
import type { Place } from './directories.js';
import type { RandomAccess } from './excerpt.js';

/** Up to this size a file is read whole and hashed, however little of it is asked for. */
export const SMALL = 256 * 1024;
const READ_AHEAD = 16 * 1024;

type Use<T> = (source: RandomAccess, stats: Stats) => Task<T>;

/** An excerpt looks at the same stretch several times, so the last one read is kept. */
class OnDisk implements RandomAccess {
  readonly size: number;
  #start = 0;
  #bytes = Buffer.alloc(0);

  constructor(readonly file: OpenFile) {
    this.size = file.stats.size;
  }

  *read(start: number, end: number): Task<Buffer> {
    if (start < this.#start || end > this.#start + this.#bytes.length) {
      const buffer = Buffer.allocUnsafe(end - start + READ_AHEAD);
      this.#bytes = buffer.subarray(0, yield* this.file.read(buffer, start));
      this.#start = start;
    }
    return this.#bytes.subarray(start - this.#start, end - this.#start);
  }
}

export function* withOpened<T>({ guard, path }: Place, use: Use<T>): Task<T> {
  const file = yield* open(guard, path, { read: true, file: true });
  return yield* file.closeAfter(use(new OnDisk(file), file.stats));
}
