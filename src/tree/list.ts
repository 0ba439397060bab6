import type { Guard } from '../guard/guard.js';
import type { EntryType } from '../guard/listing.js';
import type { Scope } from '../guard/scope.js';
import type { Task } from '../native/task.js';
import { childPath, type Folder, type WalkOptions, walk } from './walk.js';

export interface TreeEntry {
  /** Clean, and relative to the top of the tree. */
  path: string;
  type: EntryType;
  scope: Scope;
}

export interface ListOptions extends Omit<WalkOptions, 'visit' | 'sift'> {
  /** Decides on every entry, denied ones too; a directory left out is not entered. Default: not denied. */
  keep?: ((entry: TreeEntry) => boolean) | undefined;
  /** Like `keep` and after it, for a decision that may have to wait. */
  ask?: ((entry: TreeEntry) => Task<unknown>) | undefined;
}

/** Everything beneath `top`, parents before their children. */
export function* listTree(top: Guard, options: ListOptions = {}): Task<TreeEntry[]> {
  const entries: TreeEntry[] = [];
  const { keep, ask } = options;
  let asked = 0;
  function* sift(next: Folder[]): Task<Folder[]> {
    const dropped = new Set<string>();
    for (const entry of entries.splice(asked)) {
      if (ask && (yield* ask(entry))) entries.push(entry);
      else dropped.add(entry.path);
    }
    asked = entries.length;
    return next.filter(({ path }) => !dropped.has(path));
  }
  yield* walk(top, {
    ...options,
    sift: ask && sift,
    visit(folder, name, type, scope) {
      const entry = { path: childPath(folder, name), type, scope };
      const kept = keep ? keep(entry) : !scope.denied;
      if (kept) entries.push(entry);
      return kept;
    },
  });
  return entries;
}
