// Which lines of a file changed, given stretches of it that are known not to have.
import { type Change, diffLines, linesOf, MOST_LINES } from './line-diff.js';
import { countLines, LF } from './match.js';

/** A stretch of bytes that two versions of a file share, with its position in each. */
export interface Kept {
  before: number;
  after: number;
  length: number;
}

const MOST_BYTES_PAIRED = 256 * 1024 * 1024;

function startsLine(bytes: Buffer, at: number): boolean {
  return at === 0 || bytes[at - 1] === LF;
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

/** Where each line starts, and where the last one ends. */
function offsetsOf(lines: string[], first: number): number[] {
  const offsets = [first];
  for (const line of lines) offsets.push((offsets.at(-1) as number) + line.length);
  return offsets;
}

/** Splits a gap at the lines that both of its sides have. */
function narrow(before: Buffer, after: Buffer, gap: Change): Change[] {
  if (gap.end - gap.start + gap.to - gap.from > MOST_BYTES_PAIRED) return [gap];
  const size = countLines(before, gap.start, gap.end) + countLines(after, gap.from, gap.to);
  if (size > MOST_LINES) return [gap];
  const old = linesOf(before.subarray(gap.start, gap.end));
  const now = linesOf(after.subarray(gap.from, gap.to));
  if (old.length === 1 && now.length === 1) return old[0] === now[0] ? [] : [gap];
  const [inOld, inNew] = [offsetsOf(old, gap.start), offsetsOf(now, gap.from)];
  return diffLines(old, now).map(({ start, end, from, to }) => ({
    start: inOld[start] as number,
    end: inOld[end] as number,
    from: inNew[from] as number,
    to: inNew[to] as number,
  }));
}

export function sharedEnds(before: Buffer, after: Buffer): Kept[] {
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

/** The lines that differ, by their positions in bytes. */
export function changedLines(before: Buffer, after: Buffer, kept: readonly Kept[]): Change[] {
  return gapsBetween(before, after, kept).flatMap((gap) => narrow(before, after, gap));
}
