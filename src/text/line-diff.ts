// Which lines differ between two texts.
import { diffArrays } from 'diff';

/** A stretch that differs: `start` to `end` in the old text became `from` to `to` in the new. */
export interface Change {
  start: number;
  end: number;
  from: number;
  to: number;
}

/** Comparing this many lines already takes seconds. */
export const MOST_LINES = 2_000_000;
// Myers' algorithm takes time in proportion to the lines times the differences. Past either bound,
// all that lies between the common ends counts as one change.
const BOUNDS = { maxEditLength: 4096, timeout: 5000 };

/** Lines with their endings, one character for each byte, so that any encoding survives. */
export function linesOf(bytes: Buffer): string[] {
  return bytes.toString('latin1').match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/** The numbers of those `lines` from `first` to `end` that are among `others`. */
function sharedWith(others: string[], lines: string[], first: number, end: number): number[] {
  const known = new Set(others);
  const shared = [];
  for (let i = first; i < end; i++) if (known.has(lines[i] as string)) shared.push(i);
  return shared;
}

/** The changes from `old` to `now`, by line numbers that count from 0. */
export function diffLines(old: string[], now: string[]): Change[] {
  let [head, end, to] = [0, old.length, now.length];
  while (head < end && head < to && old[head] === now[head]) head++;
  for (; head < end && head < to && old[end - 1] === now[to - 1]; to--) end--;
  // Lines that only one side has are left out, so that they do not count against the bounds.
  const inOld = sharedWith(now.slice(head, to), old, head, end);
  const inNew = sharedWith(old.slice(head, end), now, head, to);
  const parts = diffArrays(
    inOld.map((i) => old[i]),
    inNew.map((i) => now[i]),
    BOUNDS,
  );

  const changes: Change[] = [];
  let [start, from, x, y] = [head, head, 0, 0];
  function keep(end: number, to: number): void {
    if (start < end || from < to) changes.push({ start, end, from, to });
    [start, from] = [end + 1, to + 1];
  }
  for (const { added, removed, count } of parts ?? []) {
    if (added) y += count;
    else if (removed) x += count;
    else for (let i = 0; i < count; i++) keep(inOld[x++] as number, inNew[y++] as number);
  }
  keep(end, to);
  return changes;
}
