// The tool that shows a tree as JSON. It fills level by level, so a cut keeps the overview.
import { z } from 'zod';
import type { Guard } from '../guard/guard.js';
import type { Task } from '../native/task.js';
import { childPath } from '../tree/walk.js';
import { searchIn, visitTree } from './finding.js';
import { skippedNote, withNotes } from './output.js';
import { excludeArgument, interruptible } from './patterns.js';
import { describeTool, LOOKS, pathArgument } from './tool.js';

interface Branch {
  name: string;
  path: string;
  depth: number;
  /** A file is just its name. */
  children: (Branch | string)[];
  isCut: boolean;
}

/** The most bytes that `render` adds around an entry's name. */
function roomAround(depth: number, isDirectory: boolean): number {
  const indent = 2 + 4 * depth;
  return isDirectory ? 83 + 7 * indent : 37 + 4 * indent;
}

/** What `JSON.stringify(entries, null, 2)` gives, in a fraction of its time. */
function render({ children, depth }: Branch): string {
  if (children.length === 0) return '[]';
  const margin = `\n${'    '.repeat(depth)}`;
  const field = `${margin}    `;
  const start = `${margin}  {${field}"name": `;
  const end = `${margin}  }`;
  const fileEnd = `,${field}"type": "file"${end}`;
  const entries = children.map((child) => {
    if (typeof child === 'string') return start + JSON.stringify(child) + fileEnd;
    const mark = child.isCut ? `,${field}"truncated": true` : '';
    return `${start}${JSON.stringify(child.name)},${field}"type": "directory",${field}"children": ${render(child)}${mark}${end}`;
  });
  return `[${entries.join()}${margin}]`;
}

function* show(top: Guard, excludes: string[], maxOutput: number, levels?: number): Task<string> {
  const trunk: Branch = { name: '', path: '', depth: 0, children: [], isCut: false };
  const branches = new Map([['', trunk]]);
  let parent = trunk;
  let room = maxOutput;
  const skipped = yield* visitTree(top, excludes, (folder, name, type) => {
    if (folder.path !== parent.path) parent = branches.get(folder.path) as Branch;
    const { depth, children } = parent;
    if (depth !== levels) room -= Buffer.byteLength(name) + roomAround(depth, type === 'd');
    parent.isCut = depth === levels || room < 0;
    if (parent.isCut) return false;
    if (type !== 'd') {
      children.push(name);
      return false;
    }
    const path = childPath(folder, name);
    const branch = { name, path, depth: depth + 1, children: [], isCut: false };
    branches.set(path, branch);
    children.push(branch);
    return true;
  });
  const cut = trunk.isCut
    ? 'Cut: the directory itself holds more than this. list_directory gives all of it, a page at a time.'
    : 'Cut: directories marked "truncated" hold more. Call directory_tree on one of them, or add excludePatterns.';
  return withNotes(render(trunk), room < 0 && cut, skippedNote(skipped));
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
