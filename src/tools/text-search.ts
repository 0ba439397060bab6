// The tool that looks inside the files of a tree.

import { basename, dirname } from 'node:path';
import { z } from 'zod';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { stat } from '../guard/metadata.js';
import { Route } from '../guard/route.js';
import { pathFrom, withSlashes } from '../guard/spelling.js';
import type { Task } from '../native/task.js';
import { checkedEncoding } from '../text/form.js';
import { sieveOf } from '../text/sieve.js';
import { searchIn } from './finding.js';
import { Matches } from './matches.js';
import { printable, skippedNote, someOf, withNotes } from './output.js';
import { anyOf, compileGlob, excludeArgument, globArgument, interruptible } from './patterns.js';
import { type Read, ReadAhead } from './read-ahead.js';
import { rulesAbove, SearchedFiles } from './searched-files.js';
import {
  describeTool,
  encodingArgument,
  invalidArguments,
  LOOKS,
  offsetArgument,
  pathArgument,
} from './tool.js';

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

/** As in grep, a glob or a name with no slash holds at any depth. */
function atAnyDepth(glob: string): string {
  return /\/|^\*\*$/.test(glob) ? glob : `**/${glob}`;
}

function* findFiles(
  files: SearchedFiles,
  include: string | undefined,
  excludes: string[],
): Task<void> {
  const isExcluded = anyOf(excludes.map(atAnyDepth));
  const glob = include === undefined ? undefined : compileGlob(atAnyDepth(include));
  yield* files.find(
    (path, isDirectory) =>
      !isExcluded(path) && (!glob || (isDirectory && glob.negate) || glob.match(path, isDirectory)),
  );
}

export const searchText = describeTool({
  name: 'search_text',
  title: 'Search Text',
  description:
    'Find the lines that match a regular expression, in one file or in all text files beneath a directory, as "path:line number:text". Links, .git and what .gitignore names are passed over.',
  input: {
    path: pathArgument.default('.'),
    pattern: z.string().min(1).max(4096).describe('A JavaScript regular expression, for one line.'),
    literal: z.boolean().default(false).describe('Take the pattern as plain text.'),
    ignoreCase: z.boolean().default(false),
    include: globArgument.optional().describe('Only files that match this glob, such as "*.ts".'),
    excludePatterns: excludeArgument,
    includeIgnored: z
      .boolean()
      .default(false)
      .describe('Also search what git ignores, such as node_modules.'),
    context: z.int().min(0).max(20).default(0).describe('Lines to show around each match.'),
    encoding: encodingArgument,
    offset: offsetArgument,
  },
  annotations: LOOKS,
  async run(input, { directories, maxOutput }, signal) {
    const { include, excludePatterns, context, offset = 0 } = input;
    const pattern = input.pattern.normalize();
    const source = input.literal ? pattern.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&') : pattern;
    const expression = compileExpression(source, input.ignoreCase ? 'is' : 's');

    const place = await directories.locate(input.path);
    const { guard } = place;
    const encoding = await guard.async(checkedEncoding(input.encoding));
    const matches = new Matches({ expression, context, offset, room: maxOutput, encoding });
    const isFile = !(await guard.async(stat(guard, place.path))).isDirectory();
    const notText: string[] = [];

    function* searchSome(
      reads: [string, Read][],
      reader: ReadAhead,
      files: SearchedFiles,
    ): Task<void> {
      matches.startSlice();
      for (const [path, first] of reads) {
        const read = failed(first) && first.code === 'EFBIG' ? yield* reader.alone(path) : first;
        if (failed(read)) files.skip(path, read.code === 'EFBIG' ? 'over 64 MiB' : read.code);
        if (!read || failed(read)) continue;
        const name = (): string => directories.shown(reader.top.path, path);
        const problem = yield* matches.search(name, read, isFile);
        if (problem) notText.push(`${printable(path)} (${problem})`);
        if (matches.page.isFull) return;
      }
    }

    function* search(top: Guard): Task<SearchedFiles> {
      const inGuard = withSlashes(pathFrom(guard.path, top.path) ?? '');
      const heedsRules = !isFile && !input.includeIgnored;
      const files = new SearchedFiles(
        top,
        heedsRules ? yield* rulesAbove(guard, inGuard) : undefined,
      );
      const finding = findFiles(files, include, excludePatterns);
      if (!isFile) yield* include || excludePatterns.length > 0 ? interruptible(finding) : finding;
      // The parent may be another directory by now, so the rules judge the file's name again.
      const paths = isFile
        ? [new Route(top, 'read', 'open', basename(place.real)).clean].values()
        : files.paths();
      // Some encodings do not spell ASCII in a way that the sieve knows.
      const reader = new ReadAhead(top, paths, encoding || isFile ? '' : sieveOf(source));
      for (let reads = yield* reader.next(); reads; reads = yield* reader.next()) {
        const searching = searchSome(reads, reader, files);
        if (reads.length > 0) yield* input.literal ? searching : interruptible(searching);
        if (matches.page.isFull) break;
      }
      return files;
    }

    const start = isFile ? { ...place, path: dirname(place.real) } : place;
    const { skipped, hasIgnored } = await searchIn(start, signal, search);
    const { count, page } = matches;
    return withNotes(
      page.lines.join('\n') || 'No matches found',
      page.isFull && `Cut after ${count} matches. For more, repeat the call with offset: ${count}.`,
      skippedNote(skipped),
      notText.length > 0 &&
        `Matches may be missing from: ${someOf(notText)}. If that is text, search it with "encoding".`,
      count === 0 &&
        hasIgnored &&
        'What git ignores was not searched. To include it, set includeIgnored.',
    );
  },
});
