// Merging two versions of a file with their common ancestor, line by line, as `git merge-file` does.
import { type Change, diffLines, linesOf, MOST_LINES } from './line-diff.js';
import { countLines } from './match.js';

/** What the conflict markers call the two sides. Each is one line of text. */
export interface Labels {
  ours: string;
  theirs: string;
}

/** The merged bytes and how many conflicts are marked in them, or why there are none. */
export type Merged =
  | { merged: Buffer; conflicts: number; unmergeable?: undefined }
  | { merged?: undefined; conflicts?: undefined; unmergeable: 'binary' | 'too_large' };

/** Lines that both sides have, lines that one side changed, or a conflict. */
type Part =
  | { kind: 'common' | 'changed'; lines: string[] }
  | { kind: 'conflict'; ours: string[]; theirs: string[]; isCrlf: boolean };

const LARGEST = 64 * 1024 * 1024;
// Conflicts with no more lines than this between them are easier to read as one.
const NEAR = 3;

/**
 * Among repeated lines, an insertion or a deletion could be put in several places. It gets the last
 * of them, so that the same change on both sides is seen to be the same and is made only once.
 */
function slidDown(changes: Change[], old: string[], now: string[]): Change[] {
  return changes.filter((change, i) => {
    const next = changes[i + 1];
    const slides = ({ start, end, from, to }: Change): boolean =>
      start === end ? now[from] === now[to] : from === to && old[start] === old[end];
    while (change.end < (next?.start ?? old.length) && slides(change))
      for (const key of ['start', 'end', 'from', 'to'] as const) change[key]++;
    if (change.end !== next?.start) return true;
    Object.assign(next, { start: change.start, from: change.from });
    return false;
  });
}

/** One side of a merge, and how far its changes have been gone through. */
class Side {
  readonly #changes: Change[];
  #next = 0;
  /** What to add to a line number of the base, after the changes that have been passed. */
  shift = 0;

  constructor(
    base: string[],
    readonly lines: string[],
  ) {
    this.#changes = slidDown(diffLines(base, lines), base, lines);
  }

  get nextStart(): number {
    return this.#changes[this.#next]?.start ?? Number.POSITIVE_INFINITY;
  }

  /** Passes the next change, and gives its end in the base. */
  pass(): number {
    const { end, to } = this.#changes[this.#next++] as Change;
    this.shift = to - end;
    return end;
  }
}

/** Markers end in CRLF if the base's first line does, and on neither side the line before them in LF. */
function usesCrlf(base: string[], ...linesBefore: (string | undefined)[]): boolean {
  const endsInLf = (line = ''): boolean => line.endsWith('\n') && !line.endsWith('\r\n');
  return base[0]?.endsWith('\r\n') === true && !linesBefore.some(endsInLf);
}

/** Two versions of one stretch, with only the lines in which they differ in conflict. */
function* narrowed(ours: string[], theirs: string[], isCrlf: boolean): Generator<Part> {
  let at = 0;
  for (const { start, end, from, to } of diffLines(ours, theirs)) {
    yield { kind: 'common', lines: ours.slice(at, start) };
    yield {
      kind: 'conflict',
      ours: ours.slice(start, end),
      theirs: theirs.slice(from, to),
      isCrlf,
    };
    at = end;
  }
  yield { kind: 'common', lines: ours.slice(at) };
}

function* partsOf(base: string[], ours: Side, theirs: Side): Generator<Part> {
  const first = (): Side => (ours.nextStart <= theirs.nextStart ? ours : theirs);
  let end = 0;
  while (first().nextStart <= base.length) {
    const start = first().nextStart;
    yield { kind: 'common', lines: base.slice(end, start) };
    const [inOurs, inTheirs] = [start + ours.shift, start + theirs.shift];
    // Changes that overlap or only touch belong together.
    const changed = new Set<Side>();
    for (end = start; first().nextStart <= end; end = Math.max(end, first().pass()))
      changed.add(first());
    const ourLines = ours.lines.slice(inOurs, end + ours.shift);
    const theirLines = theirs.lines.slice(inTheirs, end + theirs.shift);
    if (changed.size === 1) {
      yield { kind: 'changed', lines: changed.has(ours) ? ourLines : theirLines };
    } else {
      const before = [ours.lines[Math.max(inOurs - 1, 0)], theirs.lines[Math.max(inTheirs - 1, 0)]];
      yield* narrowed(ourLines, theirLines, usesCrlf(base, ...before));
    }
  }
  yield { kind: 'common', lines: base.slice(end) };
}

function withNearConflictsJoined(parts: Iterable<Part>): Part[] {
  const joined: Part[] = [];
  let open: { conflict: Part & { kind: 'conflict' }; index: number; after: string[] } | undefined;
  for (const part of parts) {
    if (part.kind === 'conflict' && open) {
      for (const side of ['ours', 'theirs'] as const)
        for (const line of open.after.concat(part[side])) open.conflict[side].push(line);
      joined.length = open.index + 1;
      open.after = [];
      continue;
    }
    if (part.kind === 'conflict') open = { conflict: part, index: joined.length, after: [] };
    else if (part.kind === 'common' && open && open.after.length + part.lines.length <= NEAR)
      open.after.push(...part.lines);
    else open = undefined;
    joined.push(part);
  }
  return joined;
}

function markersFor({ ours, theirs }: Labels): [opening: string, closing: string] {
  const asBytes = (text: string): string => Buffer.from(text).toString('latin1');
  return [asBytes(`<<<<<<< ${ours}`), asBytes(`>>>>>>> ${theirs}`)];
}

function textOf(part: Part, labels: Labels): string {
  if (part.kind !== 'conflict') return part.lines.join('');
  const ending = part.isCrlf ? '\r\n' : '\n';
  const whole = (lines: string[]): string =>
    lines.join('') + (lines.at(-1)?.endsWith('\n') === false ? ending : '');
  const [opening, closing] = markersFor(labels);
  return `${opening}${ending}${whole(part.ours)}=======${ending}${whole(part.theirs)}${closing}${ending}`;
}

/** Carries the changes from `base` to `theirs` into `ours`. Every line keeps its bytes and its ending. */
export function mergeLines(base: Buffer, ours: Buffer, theirs: Buffer, labels: Labels): Merged {
  if (base.equals(ours)) return { merged: theirs, conflicts: 0 };
  if (base.equals(theirs) || ours.equals(theirs)) return { merged: ours, conflicts: 0 };
  for (const bytes of [base, ours, theirs]) {
    if (bytes.includes(0)) return { unmergeable: 'binary' };
    if (bytes.length > LARGEST || countLines(bytes, 0, bytes.length) > MOST_LINES / 2)
      return { unmergeable: 'too_large' };
  }
  const lines = linesOf(base);
  const sides = [new Side(lines, linesOf(ours)), new Side(lines, linesOf(theirs))] as const;
  const parts = withNearConflictsJoined(partsOf(lines, ...sides));
  return {
    merged: Buffer.from(parts.map((part) => textOf(part, labels)).join(''), 'latin1'),
    conflicts: parts.filter(({ kind }) => kind === 'conflict').length,
  };
}

/** Whether a line of `bytes` is still one of the labelled markers that `mergeLines` writes. */
export function hasConflictMarkers(bytes: Buffer, labels: Labels): boolean {
  return markersFor(labels).some((marker) => {
    const find = (from: number): number => bytes.indexOf(marker, from, 'latin1');
    for (let at = find(0); at >= 0; at = find(at + 1)) {
      // An editor may have put a byte order mark before the first line.
      const before = bytes.toString('latin1', Math.max(at - 4, 0), at);
      const after = bytes.toString('latin1', at + marker.length, at + marker.length + 1);
      if (/(?:^|^\xef\xbb\xbf|[\r\n])$/.test(before) && /^\s?$/.test(after)) return true;
    }
    return false;
  });
}
