// Unified diffs that `git apply` takes. Only the lines around a change are ever decoded.
import { toBytes } from '../native/names.js';
import { type Change, changedLines, type Kept, sharedEnds } from './changed-lines.js';
import { countLines, LF } from './match.js';

const CONTEXT = 3;
// V8's longest string is twice this.
const LARGEST_DIFF = 256 * 1024 * 1024;
const EMPTY = Buffer.alloc(0);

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
  return patch(quoted(`a/${path}`), quoted(`b/${path}`), before, after, kept, context);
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
