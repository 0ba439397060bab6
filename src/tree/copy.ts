import * as direct from '../guard/direct.js';
import { type Failure, failed } from '../guard/failure.js';
import type { Flags } from '../guard/flags.js';
import type { Guard } from '../guard/guard.js';
import { refusal, ruleRefusal } from '../guard/refusal.js';
import { Scope } from '../guard/scope.js';
import { under } from '../guard/spelling.js';
import type { Task } from '../native/task.js';
import { lastNameOf, OWNER, parentOf } from './entry.js';
import type { TreeEntry } from './list.js';

type Listed = Pick<TreeEntry, 'path' | 'type'>;

export interface CopyOptions<T> {
  /** How each file is copied. */
  flags: Flags;
  /** A larger file is left with EFBIG. */
  maxFileBytes?: number | undefined;
  /** A directory that has gone since it was listed is left out, with all beneath it. */
  skipsGone?: boolean;
  /** Hears each copied file's size. */
  copied?: (entry: T, size: number) => void;
  /** Runs after each batch. */
  between?: () => void;
  /**
   * Deals with what a batch does not: links and special files (no `failure`), and entries whose copy
   * failed, as it does when the name is taken. Directories come first, before any file is copied.
   */
  left(entry: T, failure: Failure | undefined): Task<void>;
}

/** Refuses, before anything is copied, if the rules of `to` protect the place of any entry. */
function checkPlaces(to: Guard, entries: readonly Listed[]): void {
  const call = (path: string) => ({ syscall: 'cp', path: under(to.path, path), origin: to });
  if (to.sealed) throw refusal('read_only', call(''), to.sealed);
  if (to.scope === Scope.free) return;
  // Siblings are listed together, and in a deep chain a parent comes just before its child.
  let parent = { path: '', scope: to.scope };
  let previous = parent;
  for (const { path } of entries) {
    const above = parentOf(path);
    if (above !== parent.path)
      parent = above === previous.path ? previous : { path: above, scope: to.scope.at(above) };
    previous = { path, scope: parent.scope.child(lastNameOf(path)) };
    if (!previous.scope.isWritable) throw ruleRefusal(previous.scope, call(path));
  }
}

// A deep chain is quicker in one ordered batch, which keeps each parent open for its child.
const PARALLEL_LEVELS = 32;

/** Groups directories by depth, shallowest first. The last group has all the deepest, in order. */
function levelsOf<T extends { entry: Listed }>(directories: readonly T[]): T[][] {
  const levels = Array.from({ length: PARALLEL_LEVELS + 1 }, (): T[] => []);
  for (const directory of directories)
    levels[directory.entry.path.split('/', PARALLEL_LEVELS + 1).length - 1]?.push(directory);
  return levels;
}

/** Copies listed entries, parents first, to the same paths beneath `to`. It never replaces one. */
export function* copyEntries<T extends Listed>(
  from: Guard,
  to: Guard,
  listed: readonly T[],
  options: CopyOptions<T>,
): Task<void> {
  checkPlaces(to, listed);
  const { between } = options;
  let left: [T, Failure | undefined][] = [];
  function* finishLeft(): Task<void> {
    for (const [entry, failure] of left) yield* options.left(entry, failure);
    left = [];
  }

  const directories: { entry: T; mode: number }[] = [];
  const gone = new Set<string>();
  const isInGone = ({ path }: T): boolean => gone.has(parentOf(path));
  yield* direct.each(
    listed.filter(({ type }) => type === 'd'),
    ({ path }) => direct.stat(from, path, { directory: true }),
    (entry, stats) => {
      if (isInGone(entry) || (options.skipsGone && failed(stats) && stats.isMissing))
        gone.add(entry.path);
      else if (failed(stats)) throw stats.toError();
      else directories.push({ entry, mode: stats.mode });
    },
  );
  const entries = gone.size > 0 ? listed.filter((entry) => !isInGone(entry)) : listed;
  const made: typeof directories = [];
  for (const [depth, level] of levelsOf(directories).entries())
    yield* direct.each(
      level,
      ({ entry, mode }) => direct.mkdir(to, entry.path, (mode | OWNER) & 0o777),
      (directory, failure) =>
        failed(failure) ? left.push([directory.entry, failure]) : made.push(directory),
      { inOrder: depth === PARALLEL_LEVELS, between },
    );
  yield* finishLeft();

  const flags = { ...options.flags, exclusive: true };
  yield* direct.each(
    entries.filter(({ type }) => type === 'f'),
    ({ path }) => direct.copyFile(from, path, to, path, flags, options.maxFileBytes),
    (entry, size) => (failed(size) ? left.push([entry, size]) : options.copied?.(entry, size)),
    { between },
  );
  for (const entry of entries)
    if (entry.type !== 'd' && entry.type !== 'f') left.push([entry, undefined]);
  yield* finishLeft();

  // Last and deepest first, since a mode may shut out even the owner. A disk without permissions
  // refuses, and the directory is then no more open than its source.
  for (const [height, level] of levelsOf(made).reverse().entries())
    yield* direct.attemptAll(
      level
        .reverse()
        .map(({ entry, mode }) => direct.chmod(to, entry.path, mode, { directory: true })),
      { inOrder: height === 0 },
    );
}
