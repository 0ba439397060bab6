// The tool that shows a tree as JSON. It fills level by level, so a cut keeps the overview.
import { z } from 'zod';
import type { Guard } from '../guard/guard.js';
import type { Task } from '../native/task.js';
import { childPath } from '../tree/walk.js';
import { searchIn, visitTree } from './finding.js';
import { skippedNote, withNotes } from './output.js';
import { excludeArgument, interruptible } from './patterns.js';
import { describeTool, pathArgument, READ_ONLY } from './tool.js';

/** A directory. Names are escaped for JSON, and files next to each other share one list. */
interface Branch {
  name: string;
  depth: number;
  children: (string[] | Branch)[];
  isTruncated: boolean;
}

// Indentation makes a tree about three times as long, so a large one goes without.
const LARGEST_INDENTED = 100_000;
// Parsers of JSON recurse, and some give up at a few hundred levels.
const MOST_LEVELS = 100;
const PLAIN = /^[ !#-[\]-~]*$/;
const START = '\n{"name":"';
const FILE_END = '","type":"file"}';

function jsonOf(entry: string[] | Branch): string {
  if (Array.isArray(entry)) return START + entry.join(`${FILE_END},${START}`) + FILE_END;
  const children = entry.children.map(jsonOf).join();
  const mark = entry.isTruncated ? ',"truncated":true' : '';
  return `${START}${entry.name}","type":"directory","children":[${children}]${mark}}`;
}

// The most bytes around a name, with the comma that follows its entry.
const AROUND_FILE = jsonOf(['']).length + 1;
const AROUND_DIRECTORY = jsonOf({ name: '', depth: 0, children: [], isTruncated: true }).length + 1;

function indentedIfItFits(json: string, room: number): string {
  if (json.length > room) return json;
  const indented = JSON.stringify(JSON.parse(json), null, 2);
  return Buffer.byteLength(indented) > room ? json : indented;
}

function* show(top: Guard, excludes: string[], maxOutput: number, levels?: number): Task<string> {
  const trunk: Branch = { name: '', depth: 0, children: [], isTruncated: false };
  const branches = new Map([['', trunk]]);
  let current = { path: '', branch: trunk };
  let room = maxOutput;
  let isCut = false;
  const skipped = yield* visitTree(top, excludes, (folder, name, type) => {
    const { path } = folder;
    if (path !== current.path) current = { path, branch: branches.get(path) as Branch };
    const { branch } = current;
    const isPlain = PLAIN.test(name);
    const escaped = isPlain ? name : JSON.stringify(name).slice(1, -1);
    const size = isPlain ? name.length : Buffer.byteLength(escaped);
    const isWanted = branch.depth !== levels;
    if (isWanted) room -= size + (type === 'd' ? AROUND_DIRECTORY : AROUND_FILE);
    if (!isWanted || room < 0 || branch.depth === MOST_LEVELS) {
      branch.isTruncated = true;
      isCut ||= isWanted;
      return false;
    }
    if (type !== 'd') {
      const last = branch.children.at(-1);
      if (Array.isArray(last)) last.push(escaped);
      else branch.children.push([escaped]);
      return false;
    }
    const child = { name: escaped, depth: branch.depth + 1, children: [], isTruncated: false };
    branch.children.push(child);
    branches.set(childPath(folder, name), child);
    return true;
  });
  const json = `[${trunk.children.map(jsonOf).join()}]`;
  const cut = trunk.isTruncated
    ? 'Cut: the directory itself holds more than this. list_directory gives all of it, a page at a time.'
    : 'Cut: directories marked "truncated" hold more. Call directory_tree on one of them, or add excludePatterns.';
  const text = indentedIfItFits(json, Math.min(maxOutput, LARGEST_INDENTED));
  return withNotes(text, isCut && cut, skippedNote(skipped));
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
  annotations: READ_ONLY,
  async run({ path, excludePatterns, depth }, { directories, maxOutput }, signal) {
    const excludes = excludePatterns.map((glob) => (glob.includes('*') ? glob : `**/${glob}`));
    return searchIn(await directories.locate(path), signal, (top) => {
      const showing = show(top, excludes, maxOutput, depth);
      return excludes.length > 0 ? interruptible(showing) : showing;
    });
  },
});
