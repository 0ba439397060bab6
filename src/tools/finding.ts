// Going through the names of a whole tree.
import type { Guard } from '../guard/guard.js';
import type { EntryType } from '../guard/listing.js';
import { Route } from '../guard/route.js';
import { within } from '../guard/within.js';
import type { Task } from '../native/task.js';
import { childPath, type Folder, walk } from '../tree/walk.js';
import type { Place } from './directories.js';
import { paged, printable, skippedNote, withNotes } from './output.js';
import {
  anyOf,
  bounded,
  compileGlob,
  excludeArgument,
  globArgument,
  interruptible,
} from './patterns.js';
import { describeTool, offsetArgument, pathArgument, READ_ONLY } from './tool.js';

/** Runs a search of the directory at `place`, for a bounded time. */
export function searchIn<T>(
  { guard, path }: Place,
  signal: AbortSignal | undefined,
  search: (top: Guard) => Task<T>,
): Promise<T> {
  const route = new Route(guard, 'read', 'scandir', path);
  return guard.async(within(guard, route, {}, (top) => bounded(search(top), signal)));
}

/** Visits what is neither denied nor excluded. Returns the directories that could not be listed. */
export function* visitTree(
  top: Guard,
  excludes: readonly string[],
  visit: (folder: Folder, name: string, type: EntryType) => boolean,
): Task<string[]> {
  const isExcluded = anyOf(excludes);
  const skipped: string[] = [];
  yield* walk(top, {
    visit(folder, name, type, scope) {
      if (scope.denied || (excludes.length > 0 && isExcluded(childPath(folder, name))))
        return false;
      return visit(folder, name, type);
    },
    unlisted({ path }, error) {
      if (path === '') throw error;
      skipped.push(`${printable(path)} (${(error as NodeJS.ErrnoException).code})`);
    },
  });
  return skipped;
}

interface Found {
  paths: string[];
  skipped: string[];
}

/** The paths beneath `top` that match, each directory followed by what it holds. */
function* findPaths(top: Guard, pattern: string, excludes: readonly string[]): Task<Found> {
  const matches = compileGlob(pattern);
  const matchesAll = pattern === '**';
  // NUL sorts before every character that a name can hold.
  const keys: string[] = [];
  const skipped = yield* visitTree(top, excludes, (folder, name, type) => {
    const path = childPath(folder, name);
    if (matchesAll || matches(path)) keys.push(path.replaceAll('/', '\0'));
    return type === 'd' && matches(path, true);
  });
  return { paths: keys.sort().map((key) => key.replaceAll('\0', '/')), skipped };
}

export const searchFiles = describeTool({
  name: 'search_files',
  title: 'Search Files',
  description:
    'Find files and directories by a glob, and give their paths. "*.md" matches only directly in path; "**/*.md" matches at any depth. To look inside files, use search_text.',
  input: {
    path: pathArgument,
    pattern: globArgument.describe('A glob, relative to path.'),
    excludePatterns: excludeArgument,
    offset: offsetArgument,
  },
  annotations: READ_ONLY,
  async run({ path, pattern, excludePatterns, offset = 0 }, { directories, maxOutput }, signal) {
    function* search(top: Guard): Task<string> {
      const { paths, skipped } = yield* interruptible(findPaths(top, pattern, excludePatterns));
      const { text, note } = paged(paths, offset, maxOutput, (found) =>
        directories.shown(top.path, found),
      );
      return withNotes(paths.length > 0 ? text : 'No matches found', note, skippedNote(skipped));
    }
    return searchIn(await directories.locate(path), signal, search);
  },
});
