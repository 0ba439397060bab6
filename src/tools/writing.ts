// Tools that change the tree.
import { z } from 'zod';
import { rewrite } from '../files/edit.js';
import { writeAtomic } from '../files/write.js';
import { mkdirs } from '../guard/entries.js';
import { rename } from '../guard/naming.js';
import { applyLoosely } from './indentation.js';
import { printable, shorten } from './output.js';
import { describeTool, pathArgument, type ToolAnnotations } from './tool.js';

// Lines around each change, as in the reference server's diffs.
const CONTEXT = 4;

const CHANGES: ToolAnnotations = {
  readOnlyHint: false,
  idempotentHint: false,
  destructiveHint: true,
  openWorldHint: false,
};

/** A diff as the reference server shows it, in a fence longer than any that it holds. */
function fenced(diff: string, path: string): string {
  const hunks = diff.replace(/^--- .*\n\+\+\+ .*\n/, '').replaceAll('\r\n', '\n');
  const text = `Index: ${path}\n${'='.repeat(67)}\n--- ${path}\toriginal\n+++ ${path}\tmodified\n${hunks}`;
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}diff\n${text}${fence}\n\n`;
}

export const writeFile = describeTool({
  name: 'write_file',
  title: 'Write File',
  description:
    'Create a file, with any missing directories, or replace all that it holds. Refused if the file has changed since you read it. For a small change, use edit_file.',
  input: { path: pathArgument, content: z.string() },
  annotations: { ...CHANGES, idempotentHint: true },
  async run({ path: given, content }, { directories, seen, durable }) {
    const place = await directories.locate(given, { write: true });
    const { guard, path } = place;
    await guard.async(
      seen.replace(place, (ifVersion) => writeAtomic(guard, path, content, { ifVersion, durable })),
    );
    return `Successfully wrote to ${printable(given)}`;
  },
});

export const editFile = describeTool({
  name: 'edit_file',
  title: 'Edit File',
  description:
    'Replace pieces of a text file, and get the diff. Edits apply in order, all or none. Refused if the file has changed since you read it.',
  input: {
    path: pathArgument,
    edits: z
      .array(
        z.strictObject({
          oldText: z.string().min(1).describe('The exact text. It must occur only once.'),
          newText: z.string().describe('What takes its place.'),
          all: z.boolean().optional().describe('Replace every occurrence.'),
        }),
      )
      .max(10_000),
    dryRun: z.boolean().default(false).describe('Show the diff and change nothing.'),
  },
  annotations: CHANGES,
  async run({ path: given, edits, dryRun }, { directories, seen, maxOutput, durable }) {
    const place = await directories.locate(given, { write: true });
    const { guard, path } = place;
    const change = (ifVersion: string | undefined) =>
      rewrite(guard, path, (text) => applyLoosely(text, edits, given), {
        ifVersion,
        dryRun,
        durable,
        context: CONTEXT,
      });
    const { diff } = await guard.async(seen.edit(place, change, dryRun));
    return fenced(shorten(diff, maxOutput), printable(place.real));
  },
});

export const createDirectory = describeTool({
  name: 'create_directory',
  title: 'Create Directory',
  description: 'Create a directory and any missing parents. One that exists is no error.',
  input: { path: pathArgument },
  annotations: { ...CHANGES, idempotentHint: true, destructiveHint: false },
  async run({ path: given }, { directories }) {
    const { guard, path } = await directories.locate(given, { write: true });
    await guard.async(mkdirs(guard, path));
    return `Successfully created directory ${printable(given)}`;
  },
});

export const moveFile = describeTool({
  name: 'move_file',
  title: 'Move File',
  description: 'Move or rename a file or directory. Refused if the destination exists.',
  input: {
    source: pathArgument,
    destination: pathArgument.describe('The whole new path, in a directory that exists.'),
  },
  annotations: CHANGES,
  async run({ source, destination }, { directories, seen }) {
    const from = await directories.locate(source, { write: true, itself: true });
    const to = await directories.locate(destination, { write: true, itself: true, new: true });
    await from.guard.async(rename(from.guard, from.path, to.path, { exclusive: true }, to.guard));
    seen.moved(from, to);
    return `Successfully moved ${printable(source)} to ${printable(destination)}`;
  },
});
