// The hunks of a unified diff. Only the lines around a change are ever decoded.
import { toBytes } from '../native/names.js';
import { changedLines, type Kept } from './changed-lines.js';
import type { Change } from './line-diff.js';
import { countLines, LF } from './match.js';

const CONTEXT = 3;
// V8's longest string is twice this.
export const LARGEST_DIFF = 256 * 1024 * 1024;

function lineBefore(bytes: Buffer, at: number): number {
  return at < 2 ? 0 : bytes.lastIndexOf(LF, at - 2) + 1;
}

function lineAfter(bytes: Buffer, at: number): number {
  return bytes.indexOf(LF, at) + 1 || bytes.length;
}

function marked(mark: string, bytes: Buffer, start: number, end: number): string {
  if (start >= end) return '';
  const isWhole = bytes[end - 1] === LF;
  const text = bytes.toString('utf8', start, isWhole ? end - 1 : end);
  const ending = isWhole ? '\n' : '\n\\ No newline at end of file\n';
  return mark + text.replaceAll('\n', `\n${mark}`) + ending;
}

function range(linesBefore: number, bytes: Buffer, start: number, end: number): string {
  const count = countLines(bytes, start, end) + (end > start && bytes[end - 1] !== LF ? 1 : 0);
  return `${linesBefore + Math.sign(count)},${count}`;
}

/** The hunks for `changes`, or nothing if they are too large for a string. */
function hunksOf(
  before: Buffer,
  after: Buffer,
  changes: Change[],
  context: number,
): string | undefined {
  const groups: { start: number; end: number; changes: Change[] }[] = [];
  for (const change of changes) {
    const last = groups.at(-1);
    let { start, end } = change;
    for (let i = 0; i < context; i++) {
      if (start > (last?.end ?? 0)) start = lineBefore(before, start);
      end = lineAfter(before, end);
    }
    if (last && start <= last.end) {
      last.end = end;
      last.changes.push(change);
    } else groups.push({ start, end, changes: [change] });
  }
  const added = changes.reduce((sum, { from, to }) => sum + to - from, 0);
  if (groups.reduce((sum, { start, end }) => sum + end - start, added) > LARGEST_DIFF)
    return undefined;

  const pieces: string[] = [];
  let counted = { start: 0, from: 0, old: 0, now: 0 };
  for (const { start, end, changes } of groups) {
    const [first, last] = [changes[0], changes.at(-1)] as [Change, Change];
    const from = start + first.from - first.start;
    const old = counted.old + countLines(before, counted.start, start);
    const now = counted.now + countLines(after, counted.from, from);
    counted = { start, from, old, now };
    const to = end + last.to - last.end;
    pieces.push(`@@ -${range(old, before, start, end)} +${range(now, after, from, to)} @@\n`);
    let at = start;
    for (const change of changes) {
      pieces.push(
        marked(' ', before, at, change.start),
        marked('-', before, change.start, change.end),
        marked('+', after, change.from, change.to),
      );
      at = change.end;
    }
    pieces.push(marked(' ', before, at, end));
  }
  return pieces.join('');
}

/** A name as git writes it: in C's quotes if it holds anything that could be misread. */
export function quoted(name: string): string {
  if (!/[\p{Cc}\p{Cs}"\\]/u.test(name)) return name;
  const escaped = (byte: string): string =>
    `\\${'abtnvfr"\\'['\x07\b\t\n\v\f\r"\\'.indexOf(byte)] ?? byte.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return `"${toBytes(name)
    .toString('latin1')
    .replace(/[^ -~]|["\\]/g, escaped)}"`;
}

/** The two names and the hunks, or nothing if no line differs. */
export function textPatch(
  a: string,
  b: string,
  before: Buffer,
  after: Buffer,
  kept: readonly Kept[],
  context = CONTEXT,
): string {
  const changes = changedLines(before, after, kept);
  const hunks = hunksOf(before, after, changes, context);
  if (hunks === undefined) return `Files ${a} and ${b} differ\n`;
  // A tab tells a space in a name from the start of a time stamp.
  const line = (name: string): string => (name.includes(' ') ? `${name}\t\n` : `${name}\n`);
  return hunks && `--- ${line(a)}+++ ${line(b)}${hunks}`;
}

/** The diff of a file whose `kept` stretches are known to be unchanged. */
export function diffAround(
  path: string,
  before: Buffer,
  after: Buffer,
  kept: Kept[],
  context?: number,
): string {
  return textPatch(quoted(`a/${path}`), quoted(`b/${path}`), before, after, kept, context);
}
