import { isInDotGit } from '../../git/names.js';
import { directoriesAbove, topOf } from '../../tree/entry.js';
import type { Comparison } from './comparison.js';

export interface LeftOut {
  tops: ReadonlySet<string>;
  /** What was moved beneath one of those and still counts, with the directories above it. */
  moved: ReadonlySet<string>;
}

/** What a checkpoint leaves out of a copy: ignored paths, and the user's own that are no longer ignored. */
export function leftOutOf({ listing, revealed, differences }: Comparison): LeftOut {
  const tops = new Set([...listing.ignored.filter((path) => !isInDotGit(path)), ...revealed]);
  const changed = differences.flatMap(({ path, after }) =>
    after && topOf(tops, path) ? path : [],
  );
  return { tops, moved: new Set([...changed, ...directoriesAbove(changed)]) };
}

export function isLeftOut({ tops, moved }: LeftOut, path: string): boolean {
  return !moved.has(path) && topOf(tops, path) !== undefined;
}
