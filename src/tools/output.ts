// Keeping a result within its limit, and saying how to get the rest.
import { someOf } from '../errors.js';

const LINES_PER_BLOCK = 128;
const NEEDS_QUOTES = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}]/u;

/** A name as one line of text: a JSON string if it holds a line break or bytes that are not UTF-8. */
export function printable(name: string): string {
  return NEEDS_QUOTES.test(name) ? JSON.stringify(name) : name;
}

/** Puts remarks of the tool's own after a result. */
export function withNotes(text: string, ...notes: (string | false | undefined)[]): string {
  const lines = notes.filter(Boolean).map((note) => `[${note}]`);
  return lines.length === 0 ? text : `${text}\n\n${lines.join('\n')}`;
}

/** Keeps the start and the end of `text`, about `most` characters in all. */
export function shorten(text: string, most: number): string {
  if (text.length <= most) return text;
  const half = most >> 1;
  const gap = `[… ${text.length - 2 * half} characters left out …]`;
  return `${text.slice(0, half)}${gap}${text.slice(-half)}`.toWellFormed();
}

/** Lines of a result, up to a number of bytes. The first always fits, so paging moves forward. */
export class Page {
  readonly lines: string[] = [];
  isFull = false;
  #room: number;

  constructor(room: number) {
    this.#room = room;
  }

  addIfItFits(text: string): boolean {
    const size = Buffer.byteLength(text) + 1;
    if (size > this.#room) return false;
    this.#room -= size;
    this.lines.push(text);
    return true;
  }

  add(line: string): boolean {
    if (this.addIfItFits(line)) return true;
    this.#room = 0;
    this.isFull = this.lines.length > 0;
    if (!this.isFull) this.lines.push(line);
    return !this.isFull;
  }
}

/** One line for each item from `offset` on, as many as fit. */
export function paged<T>(
  items: readonly T[],
  offset: number,
  room: number,
  lineOf: (item: T, index: number) => string,
): { text: string; note: string | false } {
  const page = new Page(room);
  let next = offset;
  // Measuring many lines as one text is much quicker than measuring each.
  while (next < items.length) {
    const end = Math.min(next + LINES_PER_BLOCK, items.length);
    let block = lineOf(items[next] as T, next);
    for (let i = next + 1; i < end; i++) block += `\n${lineOf(items[i] as T, i)}`;
    if (!page.addIfItFits(block)) break;
    next = end;
  }
  while (next < items.length && page.add(lineOf(items[next] as T, next))) next++;
  const note = page.isFull
    ? `Cut after ${next} of ${items.length} entries. For more, repeat the call with offset: ${next}.`
    : offset > 0 && offset >= items.length && `There are only ${items.length} entries.`;
  return { text: page.lines.join('\n'), note };
}

/** The note for entries that a search had to pass over, each given with its reason. */
export function skippedNote(skipped: readonly string[]): string | false {
  return skipped.length > 0 && `Could not look in: ${someOf(skipped)}.`;
}
