// Compares changes with an input's source, before anything is written there.
import { RootguardError } from '../../errors.js';
import { plainName } from '../../git/names.js';
import type { Guard } from '../../guard/guard.js';
import type { Task } from '../../native/task.js';
import { directoriesAbove, parentOf } from '../../tree/entry.js';
import { hashEntries, type Leaf, type Measured } from '../../tree/hash.js';
import { survey } from '../../tree/survey.js';
import { hasSameContent } from '../inputs/pending.js';
import type { Difference } from './comparison.js';
import { somePaths } from './review.js';

/** A change, with its path in the source, and what is there now. */
export interface Step extends Difference {
  place: string;
  found?: Leaf | undefined;
}

export interface Plan {
  /** Files and links whose place is free, or has the file that they replace. */
  writes: Step[];
  /** Those whose place has to be cleared first, and the deletions that clear it. */
  blocked: Step[];
  blocking: Step[];
  deletions: Step[];
  /** The directories that stand where a file goes. */
  inTheWay: string[];
  /** What the source has at and above the places. */
  present: ReadonlyMap<string, Measured>;
}

interface Conflict {
  path: string;
  expected: string | null;
  actual: string | null;
}

function conflictError(source: Guard, conflicts: Conflict[]): RootguardError {
  const named = somePaths(conflicts.map(({ path }) => path));
  const message = `${named} changed in ${source.path} as well, so nothing was applied. Merge first, or leave that out with "only".`;
  return new RootguardError('version_conflict', message, { ...conflicts[0], conflicts });
}

/** Each directory along a place, and the place itself. */
function along(place: string): string[] {
  return [...directoriesAbove([place]), place];
}

/** Sorts out the writes that wait for a deletion. Some disks take names that differ in case as one. */
function sortSteps(steps: readonly Step[], present: Plan['present']) {
  const gone = steps.filter(({ after }) => !after);
  const taken = new Set(
    gone
      .flatMap(({ place }) => along(place))
      .filter((path) => present.has(path))
      .map(plainName),
  );
  const contested = new Set<string>();
  const blocked = new Set<Step>();
  for (const step of steps) {
    const { place, after } = step;
    for (const path of after ? along(place) : []) {
      const has = present.get(path)?.type;
      const wanted = path === place ? after?.type : 'd';
      if (has === wanted || (!has && !taken.has(plainName(path)))) continue;
      contested.add(plainName(path));
      blocked.add(step);
    }
  }
  const blocks = ({ place }: Step): boolean =>
    along(place).some((path) => contested.has(plainName(path)));
  return {
    writes: steps.filter((step) => step.after && !blocked.has(step)),
    blocked: [...blocked],
    blocking: gone.filter(blocks),
    deletions: gone.filter((step) => !blocks(step)),
  };
}

/** Fills in `found`, or throws every conflict. */
export function* planFor(source: Guard, steps: readonly Step[]): Task<Plan> {
  const places = new Set(steps.map(({ place }) => place));
  const above = new Set(directoriesAbove(places));
  const written = new Set(steps.filter(({ after }) => after).map(({ place }) => place));
  const isDeleted = (path: string): boolean => places.has(path) && !written.has(path);
  /** For what lies in a directory that a file replaces: that directory. */
  const replaced = new Map<string, string>();
  const entries = yield* survey(source, {
    foreign: true,
    keep({ path }) {
      const top = replaced.get(parentOf(path)) ?? (written.has(path) ? path : undefined);
      if (top !== undefined) replaced.set(path, top);
      return top !== undefined || places.has(path) || above.has(path);
    },
  });
  const present = new Map<string, Measured>(entries.map((entry) => [entry.path, entry]));
  const hashed = yield* hashEntries(
    source,
    entries.filter(({ path }) => places.has(path)),
  );
  const leaves = new Map(hashed.map((leaf) => [leaf.path, leaf]));
  const stays = ({ path, type }: Measured): boolean => type !== 'd' && !isDeleted(path);
  const occupied = new Set(
    entries
      .filter((entry) => stays(entry) && !leaves.has(entry.path))
      .map(({ path }) => replaced.get(path)),
  );
  const isBlocked = (place: string): boolean =>
    occupied.has(place) ||
    directoriesAbove([place]).some(
      (path) => present.has(path) && stays(present.get(path) as Measured),
    );

  const conflicts: Conflict[] = [];
  for (const step of steps) {
    const { place, after } = step;
    const before = step.before ?? step.replaces;
    const found = leaves.get(place);
    step.found = found;
    // What already is as wanted is no conflict, so an apply that was cut short can be run again.
    const agrees = found
      ? hasSameContent(found, before) || hasSameContent(found, after)
      : !after || (before?.type !== after.type && !isBlocked(place));
    if (!agrees)
      conflicts.push({
        path: place,
        expected: before?.sha256 ?? null,
        actual: found?.sha256 ?? null,
      });
  }
  if (conflicts.length > 0) throw conflictError(source, conflicts);
  const inTheWay = entries
    .filter(({ path, type }) => type === 'd' && replaced.has(path))
    .map(({ path }) => path);
  return { ...sortSteps(steps, present), inTheWay, present };
}
