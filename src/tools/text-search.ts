// The tool that looks inside the files of a tree.

import { basename, dirname } from 'node:path';
import { z } from 'zod';
import { someOf } from '../errors.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { stat } from '../guard/metadata.js';
import { literally } from '../guard/pattern.js';
import { Route } from '../guard/route.js';
import { pathFrom, withSlashes } from '../guard/spelling.js';
import { breathe, type Task } from '../native/task.js';
import { checkedEncoding } from '../text/form.js';
import { sieveOf } from '../text/sieve.js';
import { Pace } from '../tree/pace.js';
import type { Directories, Place } from './directories.js';
import { searchIn } from './finding.js';
import { Matches } from './matches.js';
import { printable, skippedNote, withNotes } from './output.js';
import {
  anyOf,
  compileGlob,
  excludeArgument,
  type Glob,
  globArgument,
  interruptible,
} from './patterns.js';
import { isTooLarge, type Read, ReadAhead } from './read-ahead.js';
import { rulesAbove, SearchedFiles } from './searched-files.js';
import {
  describeTool,
  encodingArgument,
  invalidArguments,
  offsetArgument,
  pathArgument,
  READ_ONLY,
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

/** A leading "!" stays in front, where it negates. "!(" starts a group instead. */
function compileInclude(glob: string): Glob {
  return compileGlob(/^!(?!\()/.test(glob) ? `!${atAnyDepth(glob.slice(1))}` : atAnyDepth(glob));
}

/** Compiling the globs can take long too, so it is part of the task that `interruptible` runs. */
function* findMatching(
  files: SearchedFiles,
  include: string | undefined,
  excludes: string[],
): Task<void> {
  const isExcluded = anyOf(excludes.map(atAnyDepth));
  const isIncluded = include === undefined ? () => true : compileInclude(include);
  yield* files.find((path, isDirectory) => !isExcluded(path) && isIncluded(path, isDirectory));
}

/** Which files to search. */
interface Selection {
  include?: string | undefined;
  excludePatterns: string[];
  includeIgnored: boolean;
  /** See `sieveOf`. */
  sieve: string;
  /** Whether the pattern is a regular expression, which may backtrack. */
  mayBacktrack: boolean;
}

class Search {
  readonly #notText: string[] = [];

  /** `place` is a directory, unless `isFile`. */
  constructor(
    readonly place: Place,
    readonly isFile: boolean,
    readonly selection: Selection,
    readonly matches: Matches,
    readonly directories: Directories,
  ) {}

  /** `top` is the directory, or the one that holds the file. Gives the tool's result. */
  *run(top: Guard): Task<string> {
    const { place, isFile, selection, matches } = this;
    const files = isFile ? new SearchedFiles(top, undefined) : yield* this.#findFiles(top);
    // The parent may be another directory by now, so the rules judge the file's name again.
    const paths = isFile
      ? [new Route(top, 'read', 'open', basename(place.real)).clean].values()
      : files.paths();
    const reader = new ReadAhead(top, paths, isFile ? '' : selection.sieve);
    while (!matches.page.isFull) {
      const reads = yield* reader.next();
      if (!reads) break;
      if (reads.length === 0) continue;
      // Batches that were read ahead arrive without a turn of the event loop.
      yield* breathe();
      const searching = this.#searchEach(reads, reader, files);
      yield* selection.mayBacktrack ? interruptible(searching) : searching;
    }
    return this.#result(files);
  }

  *#findFiles(top: Guard): Task<SearchedFiles> {
    const { guard } = this.place;
    const { include, excludePatterns, includeIgnored } = this.selection;
    const path = withSlashes(pathFrom(guard.path, top.path) ?? '');
    const files = new SearchedFiles(
      top,
      includeIgnored ? undefined : yield* rulesAbove(guard, path),
    );
    const finding = findMatching(files, include, excludePatterns);
    yield* include || excludePatterns.length > 0 ? interruptible(finding) : finding;
    return files;
  }

  *#searchEach(reads: [string, Read][], reader: ReadAhead, files: SearchedFiles): Task<void> {
    const { matches } = this;
    const pace = new Pace();
    for (const [path, first] of reads) {
      const read = isTooLarge(first) ? yield* reader.alone(path) : first;
      if (failed(read)) files.skip(path, isTooLarge(read) ? 'over 64 MiB' : read.code);
      if (!read || failed(read)) continue;
      const name = (): string => this.directories.shown(reader.top.path, path);
      const { count } = matches;
      const problem = yield* matches.search(name, read, this.isFile, pace);
      if (matches.count > count) new Route(reader.top, 'read', 'open', path).report('opened');
      if (problem) this.#notText.push(`${printable(path)} (${problem})`);
      if (matches.page.isFull) return;
    }
  }

  #result({ skipped, hasIgnored }: SearchedFiles): string {
    const { count, page } = this.matches;
    return withNotes(
      page.lines.join('\n') || 'No matches found',
      page.isFull && `Cut after ${count} matches. For more, repeat the call with offset: ${count}.`,
      skippedNote(skipped),
      this.#notText.length > 0 &&
        `Matches may be missing from: ${someOf(this.#notText)}. If that is text, search it with "encoding".`,
      count === 0 &&
        hasIgnored &&
        'What git ignores was not searched. To include it, set includeIgnored.',
    );
  }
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
  annotations: READ_ONLY,
  async run(input, { directories, maxOutput }, signal) {
    const { context, offset = 0 } = input;
    const pattern = input.pattern.normalize();
    const source = input.literal ? literally(pattern) : pattern;
    const expression = compileExpression(source, input.ignoreCase ? 'is' : 's');

    const place = await directories.locate(input.path);
    const { guard } = place;
    const encoding = await guard.async(checkedEncoding(input.encoding));
    const matches = new Matches({ expression, context, offset, room: maxOutput, encoding });
    const isFile = !(await guard.async(stat(guard, place.path))).isDirectory();
    // Some encodings do not spell ASCII in a way that the sieve knows.
    const selection = {
      ...input,
      sieve: encoding ? '' : sieveOf(source),
      mayBacktrack: !input.literal,
    };
    const search = new Search(place, isFile, selection, matches, directories);
    const start = isFile ? { ...place, path: dirname(place.real) } : place;
    return searchIn(start, signal, (top) => search.run(top));
  },
});
