// Tools that change the tree.

import { z } from 'zod';
import { hasCode } from '../errors.js';
import { rewrite } from '../files/edit.js';
import { writeAtomic } from '../files/write.js';
import { mkdirs } from '../guard/entries.js';
import { rename } from '../guard/naming.js';
import type { Task } from '../native/task.js';
import { checkedEncoding, LARGEST_CONVERTED, UTF8 } from '../text/form.js';
import { type Form, rewritten } from '../text/rewritten.js';
import type { Place } from './directories.js';
import { applyLoosely } from './loose-edits.js';
import { printable, shorten, withNotes } from './output.js';
import { withOpened } from './random-access.js';
import {
  describeTool,
  encodingArgument,
  pathArgument,
  type ToolAnnotations,
  textArgument,
} from './tool.js';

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

/** What a file holds, as far as its form can depend on it. One that cannot be read has no form. */
function* contentsOf(place: Place): Task<Buffer> {
  if (!place.stats?.isFile()) return Buffer.alloc(0);
  try {
    return yield* withOpened(place, (file) => file.read(0, Math.min(file.size, LARGEST_CONVERTED)));
  } catch (error) {
    if (!hasCode(error, 'ENOENT', 'ENOTDIR', 'EISDIR', 'EACCES')) throw error;
    return Buffer.alloc(0);
  }
}

function formNote({ encoding, bom, lineEndings }: Form, isAskedFor: boolean): string | false {
  if (encoding === UTF8 && !bom && !lineEndings && !isAskedFor) return false;
  const mark = bom ? 'a byte order mark' : 'no byte order mark';
  const endings = lineEndings ? ` and ${lineEndings.toUpperCase()} line endings` : '';
  const form = `${encoding.toUpperCase()} with ${mark}${endings}`;
  return isAskedFor
    ? `Written as ${form}.`
    : `Kept the file's form: ${form}. To change that, give encoding, bom or lineEndings.`;
}

export const writeFile = describeTool({
  name: 'write_file',
  title: 'Write File',
  description:
    'Create a file, with any missing directories, or replace all that it holds. A file keeps its encoding, byte order mark and line endings. Refused if the file has changed since you read it. For a small change, use edit_file.',
  input: {
    path: pathArgument,
    content: textArgument,
    encoding: encodingArgument.describe(
      'The encoding to write, such as "utf-8" or "windows-1252". Only to convert a file, or if an error asks for it.',
    ),
    bom: z.enum(['keep', 'add', 'remove']).default('keep').describe('The byte order mark.'),
    lineEndings: z.enum(['keep', 'lf', 'crlf']).default('keep'),
  },
  annotations: { ...CHANGES, idempotentHint: true },
  async run({ path: given, content, encoding, bom, lineEndings }, { directories, seen, durable }) {
    const calledAt = seen.changes;
    const place = await directories.locate(given, { write: true });
    const { guard, path } = place;
    const changes = {
      encoding,
      bom: bom === 'keep' ? undefined : bom === 'add',
      lineEndings: lineEndings === 'keep' ? undefined : lineEndings,
    };
    function* write(ifVersion: string | undefined): Task<{ version: string; form: Form }> {
      const checked = { ...changes, encoding: yield* checkedEncoding(encoding) };
      const { bytes, form } = yield* rewritten(yield* contentsOf(place), content, checked, given);
      return { ...(yield* writeAtomic(guard, path, bytes, { ifVersion, durable })), form };
    }
    const { form } = await guard.async(seen.replace(place, calledAt, write));
    const isAskedFor = Object.values(changes).some((change) => change !== undefined);
    return withNotes(`Successfully wrote to ${printable(given)}`, formNote(form, isAskedFor));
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
          oldText: textArgument.min(1).describe('The exact text. It must occur only once.'),
          newText: textArgument.describe('What takes its place.'),
          all: z.boolean().optional().describe('Replace every occurrence.'),
        }),
      )
      .max(10_000),
    dryRun: z.boolean().default(false).describe('Show the diff and change nothing.'),
    encoding: encodingArgument,
  },
  annotations: CHANGES,
  async run({ path: given, edits, dryRun, encoding }, { directories, seen, maxOutput, durable }) {
    const place = await directories.locate(given, { write: true });
    const { guard, path } = place;
    const change = (ifVersion: string | undefined) =>
      rewrite(guard, path, (file) => applyLoosely({ ...file, path: given }, edits), {
        encoding,
        ifVersion,
        dryRun,
        durable,
        context: CONTEXT,
      });
    const { diff } = await guard.async(seen.edit(place, change, dryRun));
    return fenced(shorten(diff, maxOutput), directories.shown(place.real));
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
