// Getting at the bytes of the file that a model names, in few trips to the thread pool.
import type { Stats } from 'node:fs';
import { open } from '../guard/contents.js';
import type { OpenFile } from '../guard/open-file.js';
import { Flag } from '../native/table.js';
import { runSync, type Task } from '../native/task.js';
import type { Directories, Place } from './directories.js';
import { inMemory, type Source } from './excerpt.js';

/** Up to this size a file is read whole and hashed, however little of it is asked for. */
export const SMALL = 256 * 1024;
const READ_AHEAD = 16 * 1024;

type Use<T> = (source: Source, stats: Stats) => Task<T>;

/** Any file but a small one has yet to be opened, which also reports what is wrong with it. */
export function fetchFile(directories: Directories, given: string): Promise<Place> {
  return directories.locate(given, { readUpTo: SMALL });
}

/** An excerpt looks at the same stretch several times, so the last one read is kept. */
class OnDisk implements Source {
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

function* withOpened<T>({ guard, path }: Place, use: Use<T>): Task<T> {
  const file = yield* open(guard, path, Flag.Read | Flag.File);
  return yield* file.closeAfter(use(new OnDisk(file), file.stats));
}

export async function withBytes<T>(place: Place, use: Use<T>): Promise<T> {
  // A small file leaves nothing to wait for.
  if (place.bytes) return runSync(use(inMemory(place.bytes), place.stats as Stats));
  return place.guard.async(withOpened(place, use));
}
