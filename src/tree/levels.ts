import type { Guard } from '../guard/guard.js';
import type { EntryType } from '../guard/listing.js';
import { breathe, type Task } from '../native/task.js';
import { childPath, type WalkOptions, walk } from './walk.js';

const JUDGED_AT_ONCE = 4096;

export interface LevelEntry {
  path: string;
  /** The path of its directory, which is "" for the top. */
  parent: string;
  name: string;
  type: EntryType;
}

/**
 * Walks a tree for a caller that has to see a whole directory, and perhaps read from it, before it
 * can judge its entries. `judge` gets whole directories, parents first, and says which to enter.
 */
export function walkByLevel(
  top: Guard,
  options: Omit<WalkOptions, 'visit' | 'sift'>,
  judge: (entries: LevelEntry[]) => Task<ReadonlySet<string>>,
): Task<void> {
  const level: LevelEntry[] = [];
  return walk(top, {
    ...options,
    visit(folder, name, type) {
      level.push({ path: childPath(folder, name), parent: folder.path, name, type });
      return true;
    },
    *sift(next) {
      const entered = new Set<string>();
      while (level.length > 0) {
        let count = Math.min(JUDGED_AT_ONCE, level.length);
        while (level[count]?.parent === level[count - 1]?.parent) count++;
        for (const path of yield* judge(level.splice(0, count))) entered.add(path);
        if (level.length > 0) yield* breathe();
      }
      return next.filter(({ path }) => entered.has(path));
    },
  });
}
