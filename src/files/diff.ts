// Unified diffs that `git apply` takes. Only the lines around a change are ever decoded.
import { toBytes } from '../native/names.js';
import { pairLines } from './line-diff.js';
import { countLines, LF } from './match.js';

/** A stretch of bytes that two versions of a file share, with its position in each. */
export interface Kept {
  before: number;
  after: number;
  length: number;
}

/** Whole lines that differ: `start` to `end` in the old file became `from` to `to` in the new. */
interface Change {
  start: number;
  end: number;
  from: number;
  to: number;
}

const CONTEXT = 3;
// V8's longest string is twice this.
const LARGEST_DIFF = 256 * 1024 * 1024;
// A Map holds 16 million entries, and this many lines already take seconds to pair.
const MOST_LINES_PAIRED = 2_000_000;
const EMPTY = Buffer.alloc(0);

function startsLine(bytes: Buffer, at: number): boolean {
  return at === 0 || bytes[at - 1] === LF;
}

function lineBefore(bytes: Buffer, at: number): number {
  return at < 2 ? 0 : bytes.lastIndexOf(LF, at - 2) + 1;
}

function lineAfter(bytes: Buffer, at: number): number {
  return bytes.indexOf(LF, at) + 1 || bytes.length;
}

function linesOf(bytes: Buffer, start: number, end: number): string[] {
  return bytes.toString('latin1', start, end).match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/** What lies between the whole lines of `kept`. */
function gapsBetween(before: Buffer, after: Buffer, kept: readonly Kept[]): Change[] {
  const gaps: Change[] = [];
  let start = 0;
  let from = 0;
  for (const run of kept) {
    const shift = run.after - run.before;
    const end = run.before + run.length;
    let first = run.before;
    if (!startsLine(before, first) || !startsLine(after, run.after)) {
      do first++;
      while (first < end && before[first - 1] !== LF);
    }
    let last = end;
    if (end < before.length || end + shift < after.length)
      while (last > first && before[last - 1] !== LF) last--;
    if (first >= last) continue;
    gaps.push({ start, end: first, from, to: first + shift });
    start = last;
    from = last + shift;
  }
  gaps.push({ start, end: before.length, from, to: after.length });
  return gaps.filter((gap) => gap.start < gap.end || gap.from < gap.to);
}

/** Splits a gap at the lines that both of its sides have. */
function narrow(before: Buffer, after: Buffer, gap: Change): Change[] {
  const size = countLines(before, gap.start, gap.end) + countLines(after, gap.from, gap.to);
  if (size > MOST_LINES_PAIRED) return [gap];
  const old = linesOf(before, gap.start, gap.end);
  const now = linesOf(after, gap.from, gap.to);
  if (old.length === 1 && now.length === 1) return old[0] === now[0] ? [] : [gap];
  const changes: Change[] = [];
  let open = { ...gap, end: gap.start, to: gap.from };
  let next = 0;
  for (const [i, partner] of pairLines(old, now).entries()) {
    const { length } = old[i] as string;
    if (partner < 0) {
      open.end += length;
      continue;
    }
    for (; next < partner; next++) open.to += (now[next] as string).length;
    next++;
    if (open.start < open.end || open.from < open.to) changes.push(open);
    const [start, from] = [open.end + length, open.to + length];
    open = { start, end: start, from, to: from };
  }
  if (open.start < gap.end || open.from < gap.to)
    changes.push({ ...open, end: gap.end, to: gap.to });
  return changes;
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
function quoted(name: string): string {
  if (!/[\p{Cc}\p{Cs}"\\]/u.test(name)) return name;
  const octal = (byte: string): string => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return `"${toBytes(name)
    .toString('latin1')
    .replace(/[^ -~]|["\\]/g, octal)}"`;
}

function patch(
  a: string,
  b: string,
  before: Buffer,
  after: Buffer,
  kept: readonly Kept[],
  context = CONTEXT,
): string {
  const gaps = gapsBetween(before, after, kept);
  const size = gaps.reduce((sum, gap) => sum + gap.end - gap.start + gap.to - gap.from, 0);
  const changes = size > LARGEST_DIFF ? gaps : gaps.flatMap((gap) => narrow(before, after, gap));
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
  return patch(quoted(`a/${path}`), quoted(`b/${path}`), before, after, kept, context);
}

function sharedEnds(before: Buffer, after: Buffer): Kept[] {
  const most = Math.min(before.length, after.length);
  let head = 0;
  let tail = 0;
  while (head < most && before[head] === after[head]) head++;
  while (head + tail < most && before[before.length - 1 - tail] === after[after.length - 1 - tail])
    tail++;
  return [
    { before: 0, after: 0, length: head },
    { before: before.length - tail, after: after.length - tail, length: tail },
  ];
}

/** Modes as git has them, such as 0o100755 or 0o120000. */
interface Modes {
  before?: number | undefined;
  after?: number | undefined;
}

function modeLines(existed: boolean, exists: boolean, modes: Modes): string {
  const [old, now] = [modes.before, modes.after].map((mode) => (mode ?? 0o100644).toString(8));
  if (existed !== exists) return exists ? `new file mode ${now}\n` : `deleted file mode ${old}\n`;
  return modes.before && modes.after && old !== now ? `old mode ${old}\nnew mode ${now}\n` : '';
}

/** One file's part of a patch in git's format. `null` stands for a file that does not exist. */
export function unifiedDiff(
  path: string,
  before: Buffer | null,
  after: Buffer | null,
  modes: Modes = {},
): string {
  const [a, b] = [quoted(`a/${path}`), quoted(`b/${path}`)];
  const event = modeLines(before !== null, after !== null, modes);
  const header = `diff --git ${a} ${b}\n${event}`;
  if (before && after ? before.equals(after) : before === after) return event && header;
  const [oldName, newName] = [before ? a : '/dev/null', after ? b : '/dev/null'];
  const [old, now] = [before ?? EMPTY, after ?? EMPTY];
  const body =
    old.includes(0) || now.includes(0)
      ? `Binary files ${oldName} and ${newName} differ\n`
      : patch(oldName, newName, old, now, sharedEnds(old, now));
  return header + body;
}
