import type { Call } from '../errors.js';
import { NO_LIMIT } from '../guard/contents.js';
import type { Guard } from '../guard/guard.js';
import { refusal, ruleRefusal } from '../guard/refusal.js';
import { under } from '../guard/spelling.js';
import { toNative } from '../native/names.js';
import { Flag, Op, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';
import { each, errorOf, hasFailed } from './each.js';
import type { TreeEntry } from './list.js';

export interface CopyOptions {
  /** For each file: Flag.KeepTimes, Flag.Clone, Flag.Durable. */
  flags?: number;
  /** A larger file is left with EFBIG. */
  maxFileBytes?: number;
  /** Hears each copied file's size. */
  copied?: (entry: TreeEntry, size: number) => void;
  /** Runs after each batch. */
  between?: () => void;
  /**
   * Deals with what a batch does not: links and special files (no `result`), and entries whose copy
   * failed, as it does when the name is taken. Directories come first, before any file is copied.
   */
  left(entry: TreeEntry, result: Result | undefined): Task<void>;
}

const OWNER = 0o700;

/** Refuses, before anything is copied, if the rules of `to` protect the place of any entry. */
function checkPlaces(to: Guard, entries: readonly TreeEntry[]): void {
  const call = (path: string): Call => ({ syscall: 'cp', path: under(to.path, path) });
  if (to.sealed) throw refusal('read_only', call(''), to.sealed);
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

/** Copies listed entries, parents first, to the same paths beneath `to`. It never replaces one. */
export function* copyEntries(
  from: Guard,
  to: Guard,
  entries: readonly TreeEntry[],
  options: CopyOptions,
): Task<void> {
  checkPlaces(to, entries);
  const { between } = options;
  let left: [TreeEntry, Result | undefined][] = [];
  function* finishLeft(): Task<void> {
    for (const [entry, result] of left) yield* options.left(entry, result);
    left = [];
  }

  const directories: { entry: TreeEntry; mode: number }[] = [];
  yield* each(
    entries.filter(({ type }) => type === 'd'),
    {
      withStats: true,
      request: ({ path }) => [Op.stat, from.handle, toNative(path), Flag.Directory],
      result(entry, result, records, index) {
        if (hasFailed(result)) throw errorOf(result, 'stat', from, entry.path);
        directories.push({ entry, mode: records.stats(index).mode });
      },
    },
  );
  const made: typeof directories = [];
  yield* each(directories, {
    inOrder: true,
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
  yield* each(made.reverse(), {
    inOrder: true,
    request: ({ entry, mode }) => [Op.chmod, to.handle, toNative(entry.path), Flag.Directory, mode],
    result() {
      // A disk without permissions refuses, and the directory is no more open than its source.
    },
  });
}
