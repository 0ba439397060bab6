// Matching paths against globs with `**`, one name at a time, so that a walk can stop early and no
// glob can make matching backtrack across names.
import { fold, Pattern } from './pattern.js';

export const ANY_DEPTH = '**';

/** One name of a glob, and what is left of the glob after it. */
export interface Segment<Test> {
  test: Test;
  /** It follows `**`, so it goes on waiting for its match at every depth. */
  floats: boolean;
  next: Segment<Test> | undefined;
}

/** Links a glob's names into segments. A final `**` makes none: what it means is the caller's to say. */
export function segmentsOf<Name, Test>(
  names: readonly (Name | typeof ANY_DEPTH)[],
  compile: (name: Name, index: number) => Test,
): Segment<Test> | undefined {
  return names.reduceRight<Segment<Test> | undefined>(
    (next, name, i) =>
      name === ANY_DEPTH
        ? next
        : { test: compile(name as Name, i), floats: names[i - 1] === ANY_DEPTH, next },
    undefined,
  );
}

/** The segments that wait beneath an entry, given which of those `waiting` above it matched it. */
export function beneath<Test>(
  waiting: readonly Segment<Test>[],
  matched: readonly Segment<Test>[],
  isInAnyDepth = true,
): Segment<Test>[] {
  const next = isInAnyDepth ? waiting.filter(({ floats }) => floats) : [];
  for (const segment of matched)
    if (segment.next && !next.includes(segment.next)) next.push(segment.next);
  return next;
}

export type NameTest = (name: string) => boolean;

/** Whether `names` match from the segments `from` on, and which segments wait beneath them. */
export function follow(
  from: Segment<NameTest>[],
  names: readonly string[],
  isInAnyDepth?: (name: string) => boolean,
): { isMatch: boolean; waiting: Segment<NameTest>[] } {
  let waiting = from;
  let matched: typeof waiting = [];
  for (const name of names) {
    matched = waiting.filter(({ test }) => test(name));
    waiting = beneath(waiting, matched, isInAnyDepth?.(name));
  }
  return { isMatch: matched.some(({ next }) => !next), waiting };
}

/** Matches whole paths, given as names. No wildcard stands for a name that `onlyByName` matches. */
export function pathMatcher(
  glob: string,
  onlyByName?: RegExp,
): (names: readonly string[]) => boolean {
  const parts = glob.split('/');
  if (parts.at(-1) === ANY_DEPTH) parts.push('*');
  const isPlain = (name: string): boolean => !onlyByName?.test(fold(name));
  const first = segmentsOf(parts, (part) => {
    const [spelling, pattern] = [part.normalize(), new Pattern(part, false)];
    return (name: string) =>
      spelling === name.normalize() || (isPlain(name) && pattern.matches(name));
  });
  return (names) => follow(first ? [first] : [], names, isPlain).isMatch;
}
