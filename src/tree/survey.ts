// Listing, measuring and hashing a tree that an agent may have done anything to.
import { hasCode } from '../errors.js';
import type { Guard } from '../guard/guard.js';
import type { EntryType } from '../guard/listing.js';
import type { Task } from '../native/task.js';
import { inDirectory, reclaimAlong, typeAt } from './entry.js';
import { hashEntries, type Leaf, type Measured, measure } from './hash.js';
import { listTree } from './list.js';

/** Hears how many bytes a long job has handled. Any of its methods may throw to end the job. */
export interface ByteCounter {
  /** Learns the sizes of what is to come. */
  expect(entries: readonly { size: number }[]): void;
  /** Counts bytes without reporting them yet. */
  add(bytes: number): void;
  advance: (bytes?: number) => void;
}

export type EntryFilter = (entry: { path: string; type: EntryType }) => boolean;

export interface SurveyOptions {
  keep?: EntryFilter | undefined;
  /** The tree is the user's: modes stay as they are, and its mounts are part of it. */
  foreign?: boolean;
  /** Hears of each mount, which is not entered. By default a mount is an error. */
  mount?: (path: string) => void;
}

/** Lists and measures what lies beneath `top`. */
export function* survey(
  top: Guard,
  { keep, foreign, mount }: SurveyOptions = {},
): Task<Measured[]> {
  const entries = yield* listTree(top, {
    keep,
    reclaim: !foreign,
    sameMount: !foreign,
    unlisted(folder, error) {
      if (!mount || !hasCode(error, 'EXDEV')) throw error;
      mount(folder.path);
    },
  });
  return yield* measure(top, entries, !foreign);
}

/** The files and links at or beneath a clean path, relative to it: a lone file has the path "". */
export function* hashTree(
  guard: Guard,
  path: string,
  how: SurveyOptions = {},
  counter?: ByteCounter,
): Task<Leaf[]> {
  function* hashed(top: Guard, entries: Measured[]): Task<Leaf[]> {
    counter?.expect(entries);
    return yield* hashEntries(top, entries, counter?.advance);
  }
  if (!how.foreign) yield* reclaimAlong(guard, path);
  const type = path === '' ? 'd' : yield* typeAt(guard, path);
  if (type === undefined) return [];
  if (type !== 'd') {
    const leaves = yield* hashed(guard, yield* measure(guard, [{ path, type }], !how.foreign));
    return leaves.map((leaf) => ({ ...leaf, path: '' }));
  }
  return yield* inDirectory(guard, path, function* (top) {
    return yield* hashed(top, yield* survey(top, how));
  });
}
