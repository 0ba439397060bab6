// The hint for an edit that matched nothing: the stretch of the file that is most like its text.
import { breathe, type Task } from '../native/task.js';
import { countLines, LF } from './match.js';

const SPACE = 0x20;
const LOWER_CASE = 0x20;
const LONGEST_SAMPLE = 2000;
const LONGEST_HINT = 4000;
const MARGIN = 200;
// Comparing costs some 40 ns a byte, which a failure is not worth in the rest of a huge file.
const MOST_COMPARED = 16 * 1024 * 1024;
// This much holds the event loop for a few milliseconds.
const STRETCH = 256 * 1024;
const BUCKETS = 1 << 16;

function bucketOf(gram: number): number {
  return Math.imul(gram, 0x9e3779b1) >>> 16;
}

/** Slides a window over the file and counts the trigrams shared with a sample, but for case and spaces. */
class Window {
  best = { score: 0, start: 0, end: 0 };
  #score = 0;
  #gram = 0;
  #slot = 0;
  readonly #mask: number;
  readonly #wanted = new Int32Array(BUCKETS);
  /** How many more of each trigram would count. */
  readonly #missing: Int32Array;
  readonly #buckets: Int32Array;
  readonly #places: Uint32Array;

  constructor(sample: Uint8Array) {
    const width = Math.min(3, sample.length);
    this.#mask = 2 ** (8 * width) - 1;
    let gram = 0;
    for (const [i, byte] of sample.entries()) {
      gram = ((gram << 8) | byte | LOWER_CASE) & this.#mask;
      if (i >= width - 1) (this.#wanted[bucketOf(gram)] as number)++;
    }
    this.#missing = this.#wanted.slice();
    this.#buckets = new Int32Array(sample.length).fill(-1);
    this.#places = new Uint32Array(sample.length);
  }

  slide(bytes: Buffer, start: number, end: number): void {
    const missing = this.#missing;
    const buckets = this.#buckets;
    let score = this.#score;
    let gram = this.#gram;
    let slot = this.#slot;
    for (let at = start; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte <= SPACE) continue;
      gram = ((gram << 8) | byte | LOWER_CASE) & this.#mask;
      const leaving = buckets[slot] as number;
      if (leaving >= 0 && ++(missing[leaving] as number) > 0) score--;
      const bucket = bucketOf(gram);
      buckets[slot] = bucket;
      this.#places[slot] = at;
      if (++slot === buckets.length) slot = 0;
      if ((missing[bucket] as number)-- > 0 && ++score > this.best.score)
        this.best = { score, start: this.#firstShared(slot), end: at + 1 };
    }
    this.#score = score;
    this.#gram = gram;
    this.#slot = slot;
  }

  #firstShared(oldest: number): number {
    let slot = oldest;
    while (!this.#wanted[this.#buckets[slot] as number]) slot = (slot + 1) % this.#buckets.length;
    return this.#places[slot] as number;
  }
}

/** The lines most like `text`, and where they start. None if nothing in the file resembles it. */
export function* closestTo(
  bytes: Buffer,
  text: string,
): Task<{ closest: string; line: number } | undefined> {
  const printing = Buffer.from(text).filter((byte) => byte > SPACE);
  if (printing.length === 0) return undefined;
  const window = new Window(printing.subarray(0, LONGEST_SAMPLE));
  for (let at = 0; at < Math.min(bytes.length, MOST_COMPARED); at += STRETCH) {
    if (at > 0) yield* breathe();
    window.slide(bytes, at, Math.min(at + STRETCH, bytes.length));
  }
  const { score, start, end } = window.best;
  if (score === 0) return undefined;
  const from = Math.max(bytes.lastIndexOf(LF, start) + 1, start - MARGIN);
  const lineEnd = bytes.indexOf(LF, end);
  const to = Math.min(lineEnd < 0 ? bytes.length : lineEnd, end + MARGIN, from + LONGEST_HINT);
  const closest = bytes.toString('utf8', from, to).replace(/^\ufeff|\r(?=\n|$)/g, '');
  return { closest, line: 1 + countLines(bytes, 0, from) };
}
