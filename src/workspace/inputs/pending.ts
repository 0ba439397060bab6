// An apply says what it is about to write before it begins. If it is cut short, the source itself
// tells which of those writes have landed.

import { LOCK_FILE, withLock } from '../../files/lock.js';
import * as direct from '../../guard/direct.js';
import type { Guard } from '../../guard/guard.js';
import { isTemporary } from '../../guard/temporary.js';
import type { Task } from '../../native/task.js';
import {
  directoriesAbove,
  inDirectory,
  isExecutable,
  joinPaths,
  lastNameOf,
  parentOf,
} from '../../tree/entry.js';
import { hashEntries, type Leaf } from '../../tree/hash.js';
import { removeEmpty } from '../../tree/prune.js';
import { sweep } from '../../tree/remove.js';
import { survey } from '../../tree/survey.js';
import type { SourceTree } from './source.js';

export interface Pending {
  /** With `setsMode`, the execute bit is part of the change. */
  steps: { path: string; after?: Leaf | undefined; setsMode: boolean }[];
  /** The directories that it makes in the source. */
  directories: string[];
}

export function hasSameContent(a: Leaf | undefined, b: Leaf | undefined): boolean {
  return a?.type === b?.type && a?.sha256 === b?.sha256;
}

function* sweepIn(directory: Guard): Task<void> {
  const { names } = yield* direct.list(directory).run();
  const left = names.filter((name) => name !== LOCK_FILE);
  yield* withLock(directory, {}, () => sweep(directory, left));
}

/** Gives the steps that have landed, and clears away what the others left in the source. */
export function* landedOf(source: SourceTree, pending: Pending): Task<Pending['steps']> {
  const { guard } = source;
  const placeOf = ({ path }: { path: string }): string => joinPaths(source.path, path);
  const places = new Set(pending.steps.map(placeOf));
  const above = new Set(directoriesAbove(places));
  const littered = new Set<string>();
  const entries = yield* survey(guard, {
    foreign: true,
    keep({ path, type }) {
      if (isTemporary(lastNameOf(path))) littered.add(parentOf(path));
      return type === 'd' ? above.has(path) : places.has(path);
    },
  });
  for (const path of littered) yield* inDirectory(guard, path, sweepIn);
  yield* removeEmpty(guard, pending.directories.toSorted().reverse());
  const found = new Map((yield* hashEntries(guard, entries)).map((leaf) => [leaf.path, leaf]));
  return pending.steps.filter((step) => {
    const { after, setsMode } = step;
    const now = found.get(placeOf(step));
    return (
      hasSameContent(now, after) &&
      !(setsMode && now && after && isExecutable(now) !== isExecutable(after))
    );
  });
}
