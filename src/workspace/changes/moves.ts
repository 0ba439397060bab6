// Finds the files of the baseline that were moved to an ignored name. Such a file stays a change,
// since otherwise only its deletion would be applied.
import { posix } from 'node:path';
import { readFile } from '../../guard/contents.js';
import { ifPresent } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import type { Task } from '../../native/task.js';
import { joinPaths } from '../../tree/entry.js';
import { hashEntries, type Leaf, type Measured, SMALL_FILE } from '../../tree/hash.js';
import type { Baseline } from '../inputs/baseline.js';
import type { Tracker } from '../run/tracker.js';

// With more namesakes than this, as for an index.js among new packages, none is compared.
const MOST_NAMESAKES = 8;

const { basename, dirname } = posix;

function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** The two directories that differ once the names that both paths end in are dropped. */
function renaming(from: string, to: string): [from: string, to: string] {
  const [a, b] = [from.split('/'), to.split('/')];
  while (a.length > 0 && a.at(-1) === b.at(-1)) {
    a.pop();
    b.pop();
  }
  return [a.join('/'), b.join('/')];
}

function* linesOf(guard: Guard, path: string): Task<Set<string>> {
  const text = yield* ifPresent(readFile(guard, path, { noFollow: true }, 'latin1'));
  return new Set(text?.split('\n').filter((line) => line.trim() !== ''));
}

/** As for git's renames, half of the smaller file's lines are enough. */
function isSimilar(a: Set<string>, b: Set<string>): boolean {
  const shared = [...a].filter((line) => b.has(line)).length;
  return shared > 0 && 2 * shared >= Math.min(a.size, b.size);
}

/** Those of the new and changed ignored `candidates` that stand for a `deleted` file. */
export function* movedAmong(
  baseline: Baseline,
  copy: Guard,
  deleted: readonly Leaf[],
  candidates: readonly Measured[],
  tracker: Tracker,
): Task<Measured[]> {
  const free = new Map(candidates.map((entry) => [entry.path, entry]));
  const lost = new Set(deleted);
  const moved: Measured[] = [];
  const renamings = new Map<string, string>();
  function pair(from: Leaf, to: Measured | undefined): void {
    if (!to || !free.delete(to.path)) return;
    lost.delete(from);
    moved.push(to);
    renamings.set(...renaming(from.path, to.path));
  }
  const isFree = ({ path }: Measured): boolean => free.has(path);

  const sizes = new Set(deleted.map(({ size }) => size));
  const alike = candidates.filter(({ size }) => sizes.has(size));
  const keyOf = ({ type, sha256 }: Leaf): string => type + sha256;
  const hashed = yield* hashEntries(copy, alike, tracker.advance);
  const named = groupBy(hashed, (leaf) => keyOf(leaf) + basename(leaf.path));
  for (const from of lost) pair(from, named.get(keyOf(from) + basename(from.path))?.pop());
  // All empty files are equal, so one of another name counts only in the same directory.
  const placeOf = (leaf: Leaf): string =>
    keyOf(leaf) + (leaf.type === 'f' && leaf.size === 0 ? dirname(leaf.path) : '');
  const equal = groupBy(hashed.filter(isFree), placeOf);
  for (const from of lost) pair(from, equal.get(placeOf(from))?.pop());

  const isSmall = ({ type, size }: Measured): boolean => type === 'f' && size <= SMALL_FILE;
  const namesakes = groupBy([...free.values()].filter(isSmall), ({ path }) => basename(path));
  for (const from of [...lost].filter(isSmall)) {
    const some = namesakes.get(basename(from.path)) ?? [];
    if (some.length === 0 || some.length > MOST_NAMESAKES) continue;
    const old = yield* linesOf(baseline.run.guard, baseline.placeOf(from));
    for (const to of some.filter(isFree))
      if (lost.has(from) && isSimilar(old, yield* linesOf(copy, to.path))) pair(from, to);
  }

  // The rest of a directory that was moved went with it, however much it has changed.
  for (const from of lost) {
    const names = from.path.split('/');
    for (let depth = names.length - 1; depth >= 0 && lost.has(from); depth--) {
      const to = renamings.get(names.slice(0, depth).join('/'));
      if (to !== undefined) pair(from, free.get(joinPaths(to, names.slice(depth).join('/'))));
    }
  }
  return moved;
}
