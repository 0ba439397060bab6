// The tool that looks inside the files of a tree.

import { basename, dirname } from 'node:path';
import { z } from 'zod';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { stat } from '../guard/metadata.js';
import { Route } from '../guard/route.js';
import { breathe, type Task } from '../native/task.js';
import { asUtf8 } from './excerpt.js';
import { findPaths, searchIn, shownBeneath } from './finding.js';
import { Page, printable, skippedNote, withNotes } from './output.js';
import { excludeArgument, globArgument, interruptible } from './patterns.js';
import { describeTool, invalidArguments, LOOKS, offsetArgument, pathArgument } from './tool.js';

const FILES_PER_BATCH = 256;
const LARGEST_IN_BATCH = 128 * 1024;
const LARGEST_FILE = 64 * 1024 * 1024;
// Searching this much of one file holds the event loop for some milliseconds.
const STRETCH = 1024 * 1024;
const LONGEST_LINE = 400;
// As in git, a NUL this near the start marks a file as binary.
const SNIFFED_BYTES = 8000;

function compileExpression(source: string, flags: string): RegExp {
  try {
    return new RegExp(source, `${flags}u`);
  } catch {
    // Unicode mode refuses needless escapes such as "\-", which other dialects take.
  }
  try {
    return new RegExp(source, flags);
  } catch (error) {
    throw invalidArguments(`${(error as Error).message}. To search for plain text, set literal.`);
  }
}

/** The part of a long line around position `at`. */
function around(line: string, at: number): string {
  if (line.length <= LONGEST_LINE) return line;
  const start = Math.max(0, at - LONGEST_LINE / 4);
  const end = start + LONGEST_LINE;
  const part = line.slice(start, end).toWellFormed();
  return `${start > 0 ? '…' : ''}${part}${end < line.length ? '…' : ''}`;
}

/** Matching lines in grep's form, from the match numbered `offset` until the page is full. */
class Matches {
  count = 0;
  readonly page: Page;

  constructor(
    readonly expression: RegExp,
    readonly context: number,
    readonly offset: number,
    room: number,
  ) {
    this.page = new Page(room);
  }

  *search(name: string, bytes: Buffer): Task<void> {
    const utf8 = asUtf8(bytes);
    if (utf8.subarray(0, SNIFFED_BYTES).includes(0)) return;
    const text = utf8.toString();
    const { context, page } = this;
    let before: string[] = [];
    let after = 0;
    let breathed = 0;
    let start = text.startsWith('\ufeff') ? 1 : 0;
    for (let number = 1; start < text.length && !page.isFull; number++) {
      const end = text.indexOf('\n', start) + 1 || text.length + 1;
      const line = text.slice(start, text[end - 2] === '\r' ? end - 2 : end - 1);
      const at = line.search(this.expression);
      if (at >= 0) {
        const isWanted = this.count >= this.offset;
        if (isWanted) page.add([...before, `${name}:${number}:${around(line, at)}`].join('\n'));
        if (!page.isFull) this.count++;
        before = [];
        after = isWanted ? context : 0;
      } else if (context > 0) {
        const shown = `${name}-${number}-${around(line, 0)}`;
        if (after-- > 0) page.add(shown);
        else if (before.push(shown) > context) before.shift();
      }
      start = end;
      if (start - breathed > STRETCH) {
        breathed = start;
        yield* breathe();
      }
    }
  }
}

/** Returns the files that could not be read. */
function* searchEach(top: Guard, paths: readonly string[], matches: Matches): Task<string[]> {
  const skipped: string[] = [];
  const read = (path: string, maxBytes: number) => direct.readFile(top, path, { maxBytes });
  for (let start = 0; start < paths.length; start += FILES_PER_BATCH) {
    const some = paths.slice(start, start + FILES_PER_BATCH);
    const results = yield* direct.attemptAll(some.map((path) => read(path, LARGEST_IN_BATCH)));
    for (const [i, path] of some.entries()) {
      let result = results[i];
      if (failed(result) && result.code === 'EFBIG')
        result = yield* read(path, LARGEST_FILE).attempt();
      if (failed(result)) {
        const reason = result.code === 'EFBIG' ? 'over 64 MiB' : result.code;
        skipped.push(`${printable(path)} (${reason})`);
        continue;
      }
      yield* matches.search(shownBeneath(top, path), result as Buffer);
      if (matches.page.isFull) return skipped;
    }
  }
  return skipped;
}

export const searchText = describeTool({
  name: 'search_text',
  title: 'Search Text',
  description:
    'Find the lines that match a regular expression, in one file or in all text files beneath a directory, as "path:line number:text". Links, binary files and .git are passed over.',
  input: {
    path: pathArgument,
    pattern: z.string().min(1).max(4096).describe('A JavaScript regular expression, for one line.'),
    literal: z.boolean().default(false).describe('Take the pattern as plain text.'),
    ignoreCase: z.boolean().default(false),
    include: globArgument.optional().describe('Only files that match this glob, such as "*.ts".'),
    excludePatterns: excludeArgument,
    context: z.int().min(0).max(20).default(0).describe('Lines to show around each match.'),
    offset: offsetArgument,
  },
  annotations: LOOKS,
  async run(input, { directories, maxOutput }, signal) {
    const { pattern, include = '**', offset = 0 } = input;
    const source = input.literal ? pattern.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&') : pattern;
    const expression = compileExpression(source, input.ignoreCase ? 'is' : 's');
    const matches = new Matches(expression, input.context, offset, maxOutput);
    // As in grep, a glob or a name with no slash holds at any depth.
    const anywhere = (glob: string): string => (/\/|^\*\*$/.test(glob) ? glob : `**/${glob}`);
    const excludes = ['.git', ...input.excludePatterns].map(anywhere);

    const place = await directories.locate(input.path);
    const isFile = !(await place.guard.async(stat(place.guard, place.path))).isDirectory();
    const start = isFile ? { ...place, path: dirname(place.real) } : place;
    function* search(top: Guard): Task<string[]> {
      // The parent may be another directory by now, so the rules judge the file's name again.
      const found = isFile
        ? { paths: [new Route(top, 'read', 'open', basename(place.real)).clean], skipped: [] }
        : yield* findPaths(top, anywhere(include), excludes, 'f');
      return found.skipped.concat(yield* searchEach(top, found.paths, matches));
    }
    const skipped = await searchIn(start, signal, (top) => interruptible(search(top)));
    const { count, page } = matches;
    return withNotes(
      page.lines.join('\n') || 'No matches found',
      page.isFull && `Cut after ${count} matches. For more, repeat the call with offset: ${count}.`,
      skippedNote(skipped),
    );
  },
});
