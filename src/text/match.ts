// Finding text in a file's bytes, in time that grows with the file and not with the text as well.
import { breathe, type Task } from '../native/task.js';

export const LF = 0x0a;
export const CR = 0x0d;
/** Scanning this much holds the event loop for a few milliseconds. */
const STRETCH = 2 * 1024 * 1024;
// `indexOf` can take time in proportion to file times needle, so it is given short needles only.
const LONGEST_LEAD = 16;
// A call to `indexOf` costs as much as stepping over this many bytes.
const WORTH_SKIPPING = 64;

export function countLines(bytes: Buffer, start: number, end: number): number {
  let count = 0;
  for (let at = start; at < end; at++) if (bytes[at] === LF) count++;
  return count;
}

/** Knuth-Morris-Pratt. With `anyEnding`, CRLF in the file reads as one LF. */
class Search {
  at = 0;
  #matched = 0;
  #slot = 0;
  #skipFrom = 0;
  readonly #fallback: Int32Array;
  /** A ring of where the latest characters began. */
  readonly #starts: Uint32Array;
  readonly #lead: Buffer;

  constructor(
    readonly bytes: Buffer,
    readonly needle: Buffer,
    readonly anyEnding: boolean,
    readonly overlaps: boolean,
  ) {
    this.#starts = new Uint32Array(needle.length);
    this.#fallback = new Int32Array(needle.length + 1);
    for (let i = 1, k = 0; i < needle.length; i++) {
      while (k > 0 && needle[i] !== needle[k]) k = this.#fallback[k] as number;
      if (needle[i] === needle[k]) k++;
      this.#fallback[i + 1] = k;
    }
    const lead = needle.subarray(0, LONGEST_LEAD);
    this.#lead = lead.subarray(0, lead.includes(LF) ? lead.indexOf(LF) : undefined);
  }

  advance(found: (start: number, end: number) => void): void {
    const { bytes, needle, anyEnding } = this;
    const fallback = this.#fallback;
    const starts = this.#starts;
    const end = Math.min(this.at + STRETCH, bytes.length);
    let { at } = this;
    let matched = this.#matched;
    let slot = this.#slot;
    while (at < end) {
      if (matched === 0 && at >= this.#skipFrom) {
        at = bytes.indexOf(this.#lead, at);
        if (at < 0) at = bytes.length;
        this.#skipFrom = at + (this.#lead.length > 0 ? WORTH_SKIPPING : bytes.length);
        continue;
      }
      starts[slot] = at;
      if (++slot === needle.length) slot = 0;
      if (anyEnding && bytes[at] === CR && bytes[at + 1] === LF) at++;
      const byte = bytes[at++];
      while (matched > 0 && byte !== needle[matched]) matched = fallback[matched] as number;
      if (byte === needle[matched] && ++matched === needle.length) {
        found(starts[slot] as number, at);
        matched = this.overlaps ? (fallback[matched] as number) : 0;
      }
    }
    this.at = at;
    this.#matched = matched;
    this.#slot = slot;
  }
}

/** Reports each match of `text`, in order, and counts them. A newline in it matches CRLF too. */
export function* findMatches(
  bytes: Buffer,
  text: string,
  overlaps: boolean,
  found: (start: number, end: number) => void,
): Task<number> {
  let count = 0;
  // Text that holds a CR is first matched exactly, and only then with either line ending.
  for (const anyEnding of text.includes('\r') ? [false, true] : [true]) {
    const needle = Buffer.from(anyEnding ? text.replaceAll('\r\n', '\n') : text);
    const search = new Search(bytes, needle, anyEnding, overlaps);
    let lastEnd = 0;
    while (search.at < bytes.length) {
      if (search.at > 0) yield* breathe();
      search.advance((start, end) => {
        const splitsEnding = start > lastEnd && bytes[start] === LF && bytes[start - 1] === CR;
        found(splitsEnding ? start - 1 : start, end);
        lastEnd = end;
        count++;
      });
    }
    if (count > 0) break;
  }
  return count;
}
