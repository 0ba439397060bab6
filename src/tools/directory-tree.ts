// The tool that shows a tree as JSON. It fills level by level, so a cut keeps the overview.
import { z } from 'zod';
import type { Guard } from '../guard/guard.js';
import type { Task } from '../native/task.js';
import { childPath } from '../tree/walk.js';
import { searchIn, visitTree } from './finding.js';
import { skippedNote, withNotes } from './output.js';
import { excludeArgument, interruptible } from './patterns.js';
import { describeTool, LOOKS, pathArgument } from './tool.js';

interface Entry {
  name: string;
  type: 'file' | 'directory';
  children?: Entry[];
  truncated?: true;
}

/** The most bytes that JSON, indented by two, puts around an entry's name. */
function roomAround(depth: number, isDirectory: boolean): number {
  const indent = 2 + 4 * depth;
  return isDirectory ? 83 + 7 * indent : 37 + 4 * indent;
}

function* show(top: Guard, excludes: string[], maxOutput: number, levels?: number): Task<string> {
  const trunk: Entry = { name: '', type: 'directory', children: [] };
  let parent = { path: '', entry: trunk, depth: 0 };
  const parents = new Map([['', parent]]);
  let room = maxOutput;
  const skipped = yield* visitTree(top, excludes, (folder, name, type) => {
    if (folder.path !== parent.path) parent = parents.get(folder.path) as typeof parent;
    const { depth } = parent;
    if (depth !== levels) room -= Buffer.byteLength(name) + roomAround(depth, type === 'd');
    if (depth === levels || room < 0) {
      parent.entry.truncated = true;
      return false;
    }
    const entry: Entry =
      type === 'd' ? { name, type: 'directory', children: [] } : { name, type: 'file' };
    parent.entry.children?.push(entry);
    if (type !== 'd') return false;
    const path = childPath(folder, name);
    parents.set(path, { path, entry, depth: depth + 1 });
    return true;
  });
  const cut = trunk.truncated
    ? 'Cut: the directory itself holds more than this. list_directory gives all of it, a page at a time.'
    : 'Cut: directories marked "truncated" hold more. Call directory_tree on one of them, or add excludePatterns.';
  return withNotes(JSON.stringify(trunk.children, null, 2), room < 0 && cut, skippedNote(skipped));
}

export const directoryTree = describeTool({
  name: 'directory_tree',
  title: 'Directory Tree',
  description:
    'Show everything beneath a directory as JSON: entries with "name" and "type", and "children" for directories. Of a large tree it shows the upper levels.',
  input: {
    path: pathArgument,
    excludePatterns: excludeArgument.describe(
      'Globs to leave out, relative to path. A plain name, such as "node_modules", is left out at any depth.',
    ),
    depth: z.int().min(1).optional().describe('How many levels to show.'),
  },
  annotations: LOOKS,
  async run({ path, excludePatterns, depth }, { directories, maxOutput }, signal) {
    const excludes = excludePatterns.map((glob) => (glob.includes('*') ? glob : `**/${glob}`));
    return searchIn(await directories.locate(path), signal, (top) => {
      const showing = show(top, excludes, maxOutput, depth);
      return excludes.length > 0 ? interruptible(showing) : showing;
    });
  },
});
