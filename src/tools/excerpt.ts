// Cutting the lines that were asked for out of a file of any size, in bounded memory.
import { isUtf8 } from 'node:buffer';
import { settled, type Task } from '../native/task.js';
import { LF } from '../text/match.js';
import { withNotes } from './output.js';

const FIRST_SCAN = 16 * 1024;
const LONGEST_SCAN = 1024 * 1024;

/** Bytes that can be read from any position. */
export interface RandomAccess {
  size: number;
  read(start: number, end: number): Task<Buffer>;
}

export interface Range {
  head?: number | undefined;
  tail?: number | undefined;
  startLine?: number | undefined;
  endLine?: number | undefined;
  /** In bytes. What lies before it is left out of the range. */
  offset?: number | undefined;
}

export function inMemory(bytes: Buffer): RandomAccess {
  return { size: bytes.length, read: (start, end) => settled(bytes.subarray(start, end)) };
}

/** Passes up to `count` line ends between two positions: where that got to, and how many it passed. */
function* skipLines(
  file: RandomAccess,
  from: number,
  count: number,
  limit: number,
): Task<{ at: number; passed: number }> {
  let at = from;
  let passed = 0;
  for (let step = FIRST_SCAN; passed < count && at < limit; step = LONGEST_SCAN) {
    const end = Math.min(at + step, limit);
    const chunk = yield* file.read(at, end);
    for (let i = chunk.indexOf(LF); i >= 0; i = chunk.indexOf(LF, i + 1)) {
      if (++passed === count) return { at: at + i + 1, passed };
    }
    at = end;
  }
  return { at, passed };
}

/** Where the last `count` lines before the position `limit` start. */
function* startOfLast(file: RandomAccess, count: number, limit: number): Task<number> {
  let left = count;
  // A final line end closes the last line, and starts no other.
  for (let end = limit - 1, step = FIRST_SCAN; end > 0; step = LONGEST_SCAN) {
    const start = Math.max(0, end - step);
    const chunk = yield* file.read(start, end);
    for (let i = chunk.lastIndexOf(LF); i >= 0; ) {
      if (--left === 0) return start + i + 1;
      i = i === 0 ? -1 : chunk.lastIndexOf(LF, i - 1);
    }
    end = start;
  }
  return 0;
}

/** Where to cut so that at most `room` bytes stay: after a line if one ends late enough. */
function cutPoint(bytes: Buffer, room: number): number {
  const afterLine = bytes.lastIndexOf(LF, room - 1) + 1;
  if (afterLine > room / 2) return afterLine;
  let at = room;
  while (at > room - 3 && ((bytes[at] as number) & 0xc0) === 0x80) at--;
  return at;
}

/** The text of a range, cut to `room` bytes. */
export function* excerpt(file: RandomAccess, range: Range, room: number): Task<string> {
  const { head, tail, startLine = 1, offset = 0 } = range;
  const { size } = file;
  // `head` and `tail` count within the lines from `startLine` to `endLine`.
  const count = Math.min(head || Infinity, (range.endLine ?? Infinity) - startLine + 1);
  const from = (yield* skipLines(file, 0, startLine - 1, size)).at;
  function* endWithin(limit: number): Task<number> {
    return count < Infinity ? (yield* skipLines(file, from, count, limit)).at : limit;
  }
  const first = tail
    ? Math.max(from, yield* startOfLast(file, tail, yield* endWithin(size)))
    : from;
  const start = Math.max(first, offset);
  if (start > 0 && start >= size) {
    const { passed } = yield* skipLines(file, 0, size, size - 1);
    return `[Nothing there: the file ends with line ${size && passed + 1}, after ${size} bytes.]`;
  }
  // One byte more than fits shows whether there is a rest.
  const end = yield* endWithin(Math.min(size, start + room + 1));
  let bytes = yield* file.read(start, Math.max(start, end));
  const isCut = bytes.length > room;
  if (isCut) bytes = bytes.subarray(0, cutPoint(bytes, room));

  let text = bytes.toString();
  // The reference server gives these two forms.
  if (head && !isCut && text.endsWith('\n')) text = text.slice(0, -1);
  if (tail) text = text.replaceAll('\r\n', '\n');
  const next = start + bytes.length;
  return withNotes(
    text,
    !isUtf8(bytes) &&
      'This is not UTF-8: "\ufffd" stands for other bytes. To see them, repeat the call with "encoding", such as "windows-1252", "shift_jis" or "gbk".',
    bytes.includes(0) &&
      bytes.some(Boolean) &&
      'This holds NUL bytes. If it is UTF-16 without a byte order mark, repeat the call with "encoding", such as "utf-16le". For a binary file, use read_media_file.',
    isCut &&
      `Cut after byte ${next} of ${size}. For more, repeat the call to read_text_file with offset: ${next}.`,
  );
}
