// Comparing changes with an input's source, and writing them there.
import { RootguardError } from '../../errors.js';
import { withLock } from '../../files/lock.js';
import { directoriesAbove, parentOf, syncDirectory } from '../../files/place.js';
import { versionConflict } from '../../files/version.js';
import { makeDirectories, writeAtomic } from '../../files/write.js';
import { unlink } from '../../guard/entries.js';
import type { Guard } from '../../guard/guard.js';
import { rename } from '../../guard/naming.js';
import type { OpenFile } from '../../guard/open-file.js';
import { Route } from '../../guard/route.js';
import { temporaryName } from '../../guard/temporary.js';
import type { Task } from '../../native/task.js';
import { inDirectory, isExecutable, makeLink } from '../../tree/entry.js';
import { hashEntries, type Leaf, type Measured } from '../../tree/hash.js';
import { hashTree, survey } from '../../tree/survey.js';
import { changesMode, type Difference, hasSameContent } from './changes.js';

/** A change, with its path in the source, and what is there now. */
export interface Step extends Difference {
  place: string;
  found?: Leaf | undefined;
}

interface Conflict {
  path: string;
  expected: string | null;
  actual: string | null;
}

const MOST_NAMED = 5;

function conflictError(source: Guard, conflicts: Conflict[]): RootguardError {
  const named = conflicts.slice(0, MOST_NAMED).map(({ path }) => JSON.stringify(path));
  const more = conflicts.length > MOST_NAMED ? ` and ${conflicts.length - MOST_NAMED} more` : '';
  const message = `${named.join(', ')}${more} changed in ${source.path} as well, so nothing was applied. Merge by hand, or leave that out with "only".`;
  return new RootguardError('version_conflict', message, { ...conflicts[0], conflicts });
}

/** Fills in `found`, or throws every conflict. Gives the directories that stand where a file goes. */
export function* compare(source: Guard, steps: readonly Step[]): Task<string[]> {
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
    const { place, before, after } = step;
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
  return entries
    .filter(({ path, type }) => type === 'd' && replaced.has(path))
    .map(({ path }) => path);
}

function* inParent(
  source: Guard,
  place: string,
  use: (parent: Guard, name: string) => Task<unknown>,
): Task<void> {
  yield* inDirectory(source, parentOf(place), (parent) =>
    use(parent, place.slice(place.lastIndexOf('/') + 1)),
  );
}

/** Deletes what was found, or with `target` puts a link in its place, unless it has changed since. */
function replaceEntry(source: Guard, { place, found }: Step, target?: string): Task<void> {
  return inParent(source, place, function* (parent, name) {
    yield* withLock(parent, {}, function* () {
      const [now] = yield* hashTree(parent, name, { foreign: true });
      if (!hasSameContent(now, found))
        throw versionConflict(place, found?.sha256 ?? null, now?.sha256 ?? null);
      if (target === undefined) return yield* unlink(parent, name);
      const draft = temporaryName();
      yield* makeLink(parent, draft, target);
      yield* rename(parent, draft, name);
    });
    yield* syncDirectory(parent);
  });
}

export function* writeDeletion(source: Guard, step: Step): Task<void> {
  if (step.found) yield* replaceEntry(source, step);
}

/** The source's own mode, with execute bits changed only if the run changed them. */
function modeFor(step: Step, found: Leaf, after: Leaf): number {
  if (step.before?.type === 'f' && !changesMode(step)) return found.mode;
  return isExecutable(after) ? found.mode | ((found.mode & 0o444) >> 2) : found.mode & ~0o111;
}

/** `content` opens the bytes of a file. */
export function* writeEntry(source: Guard, step: Step, content: () => Task<OpenFile>): Task<void> {
  const { place, found } = step;
  const after = step.after as Leaf;
  const old = found?.type === 'f' ? found : undefined;
  const forceMode = old && after.type === 'f' ? modeFor(step, old, after) : undefined;
  if (hasSameContent(found, after) && forceMode === old?.mode) return;
  yield* makeDirectories(source, new Route(source, 'write', 'mkdir', place), parentOf(place), true);
  if (after.target !== undefined) return yield* replaceEntry(source, step, after.target);
  if (found && !old) yield* replaceEntry(source, step);
  const mode = isExecutable(after) ? after.mode | 0o700 : after.mode | 0o600;
  const options = { ifVersion: old?.sha256 ?? null, mode, forceMode };
  yield* inParent(source, place, function* (parent, name) {
    const file = yield* content();
    yield* file.closeAfter(writeAtomic(parent, name, file, options));
  });
}
