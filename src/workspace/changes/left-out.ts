import { directoriesAbove } from '../../files/place.js';
import { isInDotGit } from '../../git/names.js';
import type { Task } from '../../native/task.js';
import type { EntryFilter } from '../../tree/survey.js';
import type { RunDirectory } from '../run/directory.js';
import { Comparison } from './comparison.js';
import { topOf } from './ignored.js';

/** What a checkpoint leaves out of a copy: ignored paths, and the user's own that are no longer ignored. */
export function* leftOutOf(
  run: RunDirectory,
  name: string,
  signal?: AbortSignal,
): Task<EntryFilter> {
  const { listing, revealed, differences } = yield* Comparison.of(run, name, signal);
  const ignored = listing.ignored.map(({ path }) => path).filter((path) => !isInDotGit(path));
  const tops = new Set([...ignored, ...revealed]);
  const changed = differences.flatMap(({ after }) => after?.path ?? []);
  const moved = new Set([...changed, ...directoriesAbove(changed)]);
  return ({ path }) => !moved.has(path) && topOf(tops, path) !== undefined;
}
