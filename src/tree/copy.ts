import { NO_LIMIT } from '../guard/contents.js';
import type { Guard } from '../guard/guard.js';
import { isMissing } from '../guard/metadata.js';
import { refusal, ruleRefusal } from '../guard/refusal.js';
import { Scope } from '../guard/scope.js';
import { under } from '../guard/spelling.js';
import { toNative } from '../native/names.js';
import { Flag, Op, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';
import { each, errorOf, hasFailed } from './each.js';
import type { TreeEntry } from './list.js';

type Listed = Pick<TreeEntry, 'path' | 'type'>;

export interface CopyOptions<T> {
  /** For each file: Flag.KeepTimes, Flag.Clone, Flag.Durable. */
  flags?: number;
  /** A larger file is left with EFBIG. */
  maxFileBytes?: number | undefined;
  /** A directory that has gone since it was listed is left out, with all beneath it. */
  skipsGone?: boolean;
  /** Hears each copied file's size. */
  copied?: (entry: T, size: number) => void;
  /** Runs after each batch. */
  between?: () => void;
  /**
   * Deals with what a batch does not: links and special files (no `result`), and entries whose copy
   * failed, as it does when the name is taken. Directories come first, before any file is copied.
   */
  left(entry: T, result: Result | undefined): Task<void>;
}

const OWNER = 0o700;

/** Refuses, before anything is copied, if the rules of `to` protect the place of any entry. */
function checkPlaces(to: Guard, entries: readonly Listed[]): void {
  const call = (path: string) => ({ syscall: 'cp', path: under(to.path, path), origin: to });
  if (to.sealed) throw refusal('read_only', call(''), to.sealed);
  if (to.scope === Scope.free) return;
  // Siblings are listed together, and in a deep chain a parent comes just before its child.
  let parent = { path: '', scope: to.scope };
  let previous = parent;
  for (const { path } of entries) {
    const slash = path.lastIndexOf('/');
    const above = path.slice(0, Math.max(slash, 0));
    if (above !== parent.path)
      parent = above === previous.path ? previous : { path: above, scope: to.scope.at(above) };
    previous = { path, scope: parent.scope.child(path.slice(slash + 1)) };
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
  let left: [T, Result | undefined][] = [];
  function* finishLeft(): Task<void> {
    for (const [entry, result] of left) yield* options.left(entry, result);
    left = [];
  }

  const directories: { entry: T; mode: number }[] = [];
  const gone = new Set<string>();
  const isInGone = ({ path }: T): boolean =>
    gone.has(path.slice(0, Math.max(path.lastIndexOf('/'), 0)));
  yield* each(
    listed.filter(({ type }) => type === 'd'),
    {
      withStats: true,
      request: ({ path }) => [Op.stat, from.handle, toNative(path), Flag.Directory],
      result(entry, result, records, index) {
        if (isInGone(entry) || (options.skipsGone && isMissing(result)))
          return void gone.add(entry.path);
        if (hasFailed(result)) throw errorOf(result, 'stat', from, entry.path);
        directories.push({ entry, mode: records.stats(index).mode });
      },
    },
  );
  const entries = gone.size > 0 ? listed.filter((entry) => !isInGone(entry)) : listed;
  const made: typeof directories = [];
  for (const [depth, level] of levelsOf(directories).entries())
    yield* each(level, {
      inOrder: depth === PARALLEL_LEVELS,
      between,
      request: ({ entry, mode }) => [
        Op.mkdir,
        to.handle,
        toNative(entry.path),
        0,
        (mode | OWNER) & 0o777,
      ],
      result: (directory, result) =>
        hasFailed(result) ? left.push([directory.entry, result]) : made.push(directory),
    });
  yield* finishLeft();

  const flags = Flag.Exclusive | (options.flags ?? 0);
  const most = options.maxFileBytes ?? NO_LIMIT;
  yield* each(
    entries.filter(({ type }) => type === 'f'),
    {
      between,
      request(entry) {
        const path = toNative(entry.path);
        return [Op.copyFile, from.handle, path, flags, most, from.reading, to.handle, path];
      },
      result: (entry, result) =>
        hasFailed(result) ? left.push([entry, result]) : options.copied?.(entry, result as number),
    },
  );
  for (const entry of entries)
    if (entry.type !== 'd' && entry.type !== 'f') left.push([entry, undefined]);
  yield* finishLeft();

  // Last and deepest first, since a mode may shut out even the owner.
  for (const [height, level] of levelsOf(made).reverse().entries())
    yield* each(level.reverse(), {
      inOrder: height === 0,
      request: ({ entry, mode }) => [
        Op.chmod,
        to.handle,
        toNative(entry.path),
        Flag.Directory,
        mode,
      ],
      result() {
        // A disk without permissions refuses, and the directory is no more open than its source.
      },
    });
}
