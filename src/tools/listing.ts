// Tools that look at one directory or one entry.

import type { Stats } from 'node:fs';
import { z } from 'zod';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { list } from '../guard/listing.js';
import { stat } from '../guard/metadata.js';
import { Route } from '../guard/route.js';
import type { Task } from '../native/task.js';
import type { Directories } from './directories.js';
import { paged, printable, withNotes } from './output.js';
import { describeTool, offsetArgument, pathArgument, READ_ONLY } from './tool.js';

interface Entry {
  name: string;
  isDirectory: boolean;
  size: number;
}

const UNITS = ['KB', 'MB', 'GB', 'TB'];

function formatSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), UNITS.length);
  return power < 1 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(2)} ${UNITS[power - 1]}`;
}

function label(isDirectory: boolean): string {
  return isDirectory ? '[DIR] ' : '[FILE] ';
}

/** The entries of a directory with their sizes, but for those of the links, which are given apart. */
function* measure(guard: Guard, route: Route): Task<{ entries: Entry[]; links: Entry[] }> {
  const { names, types } = yield* list(route);
  const directory = `${route.clean}/`.replace(/(?<=^|\/)\.\/$/, '');
  const found = yield* direct.attemptAll(names.map((name) => direct.stat(guard, directory + name)));
  const entries = names.map((name, i) => {
    const stats = found[i];
    return { name, isDirectory: types[i] === 'd', size: failed(stats) ? 0 : (stats?.size ?? 0) };
  });
  return { entries, links: entries.filter((_, i) => failed(found[i]) && found[i].isLink) };
}

async function statOf(directories: Directories, given: string): Promise<Stats> {
  const { guard, path, stats } = await directories.locate(given);
  // If the entry could not be seen, this call throws the reason.
  return stats ?? guard.async(stat(guard, path));
}

export const listDirectory = describeTool({
  name: 'list_directory',
  title: 'List Directory',
  description: 'List what one directory holds, a line for each entry, marked [FILE] or [DIR].',
  input: { path: pathArgument, offset: offsetArgument },
  annotations: READ_ONLY,
  async run({ path: given, offset = 0 }, { directories, maxOutput }) {
    const { guard, path } = await directories.locate(given);
    const route = new Route(guard, 'read', 'scandir', path);
    const { names, types } = await guard.async(list(route));
    const lineOf = (name: string, i: number): string => label(types[i] === 'd') + printable(name);
    const { text, note } = paged(names, offset, maxOutput, lineOf);
    return withNotes(text, note);
  },
});

export const listDirectoryWithSizes = describeTool({
  name: 'list_directory_with_sizes',
  title: 'List Directory with Sizes',
  description: 'List what one directory holds, with the size of each file and the totals.',
  input: {
    path: pathArgument,
    sortBy: z.enum(['name', 'size']).default('name').describe('By size, the largest come first.'),
    offset: offsetArgument,
  },
  annotations: READ_ONLY,
  async run({ path: given, sortBy, offset = 0 }, { directories, maxOutput }) {
    const { guard, path } = await directories.locate(given);
    const route = new Route(guard, 'read', 'scandir', path);
    const { entries, links } = await guard.async(measure(guard, route));
    for (const link of links) {
      // A link that dangles or leads out of reach has no size to show.
      const target = await statOf(directories, `${path}/${link.name}`).catch(() => undefined);
      link.size = target?.size ?? 0;
    }
    entries.sort((a, b) => (sortBy === 'size' ? b.size - a.size : a.name.localeCompare(b.name)));
    const { text, note } = paged(entries, offset, maxOutput, (entry) => {
      const size = entry.isDirectory ? '' : formatSize(entry.size).padStart(10);
      return `${label(entry.isDirectory)}${printable(entry.name).padEnd(30)} ${size}`;
    });
    const files = entries.filter(({ isDirectory }) => !isDirectory);
    const totals = [
      `Total: ${files.length} files, ${entries.length - files.length} directories`,
      `Combined size: ${formatSize(files.reduce((sum, { size }) => sum + size, 0))}`,
    ];
    return withNotes([text && `${text}\n`, ...totals].join('\n'), note);
  },
});

export const getFileInfo = describeTool({
  name: 'get_file_info',
  title: 'Get File Info',
  description: 'Show the size, times, type and permissions of a file or directory.',
  input: { path: pathArgument },
  annotations: READ_ONLY,
  async run({ path }, { directories }) {
    const stats = await statOf(directories, path);
    return [
      `size: ${stats.size}`,
      `created: ${stats.birthtime}`,
      `modified: ${stats.mtime}`,
      `accessed: ${stats.atime}`,
      `isDirectory: ${stats.isDirectory()}`,
      `isFile: ${stats.isFile()}`,
      `permissions: ${stats.mode.toString(8).slice(-3)}`,
    ].join('\n');
  },
});

export const listAllowedDirectories = describeTool({
  name: 'list_allowed_directories',
  title: 'List Allowed Directories',
  description:
    'List the directories that these tools can reach, with all beneath them. Relative paths start at the first, unless it names another.',
  input: {},
  annotations: READ_ONLY,
  run: async (_, { directories }) =>
    withNotes(
      `Allowed directories:\n${directories.paths.map(printable).join('\n')}`,
      directories.cwd && `Relative paths start at ${printable(directories.cwd)}`,
    ),
});
