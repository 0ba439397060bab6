// What has happened beneath the ignored paths of a copy since it was pinned.
import type { Guard } from '../../guard/guard.js';
import { isTemporary } from '../../guard/temporary.js';
import type { Task } from '../../native/task.js';
import { directoriesAbove, lastNameOf, topOf } from '../../tree/entry.js';
import { hashEntries, type Measured } from '../../tree/hash.js';
import { stampsOf } from '../../tree/stamps.js';
import { survey } from '../../tree/survey.js';
import { hasSameContent } from '../inputs/pending.js';
import type { IgnoredLeaf } from '../inputs/pin-record.js';
import type { Tracker } from '../run/tracker.js';

export interface IgnoredEntry extends Measured {
  /** The topmost ignored path at or above it. */
  top: string;
}

/** Lists what lies at or beneath `tops`, with the directories above them. A mount is left out. */
export function* listBeneath(
  copy: Guard,
  tops: ReadonlySet<string>,
  tracker: Tracker,
): Task<Measured[]> {
  if (tops.size === 0) return [];
  const above = new Set(directoriesAbove(tops));
  return yield* survey(copy, {
    mount() {},
    keep({ path }) {
      tracker.count();
      const isBeneath = above.has(path) || topOf(tops, path) !== undefined;
      return isBeneath && !isTemporary(lastNameOf(path));
    },
  });
}

/** The files and links beneath the ignored `tops`. */
export function* listIgnored(
  copy: Guard,
  tops: ReadonlySet<string>,
  tracker: Tracker,
): Task<IgnoredEntry[]> {
  return (yield* listBeneath(copy, tops, tracker))
    .filter(({ type }) => 'fl'.includes(type))
    .map((entry) => ({ ...entry, top: topOf(tops, entry.path) as string }));
}

/**
 * Those that are new or changed since the copy was `given` its own. A file is read only if it has
 * kept its size, and then unless its stamp is unchanged and `trustsStamps`.
 */
export function* changedAmong(
  copy: Guard,
  entries: readonly IgnoredEntry[],
  given: ReadonlyMap<string, IgnoredLeaf>,
  tracker: Tracker,
  trustsStamps: boolean,
): Task<IgnoredEntry[]> {
  const alike = entries.filter(({ path, size }) => given.get(path)?.size === size);
  const stamps = trustsStamps ? yield* stampsOf(copy, alike) : [];
  const same = new Set(
    alike.flatMap(({ path }, i) => (stamps[i] && stamps[i] === given.get(path)?.stamp ? path : [])),
  );
  const unsure = alike.filter(({ path }) => !same.has(path));
  for (const leaf of yield* hashEntries(copy, unsure, tracker.advance))
    if (hasSameContent(leaf, given.get(leaf.path))) same.add(leaf.path);
  return entries.filter(({ path }) => !same.has(path));
}
