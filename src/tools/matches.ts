// Finding the lines of a file that match, and showing them as grep does.

import { isAscii, isUtf8 } from 'node:buffer';
import { StringDecoder } from 'node:string_decoder';
import type { Task } from '../native/task.js';
import {
  hasCrEndings,
  isBinary,
  isWide,
  loadEncodings,
  markedEncoding,
  UTF8,
  withoutBom,
} from '../text/form.js';
import type { Pace } from '../tree/pace.js';
import { Page } from './output.js';

// A file is decoded and matched in pieces of this many bytes. A small piece is more often all
// ASCII, which decodes fastest, and its string dies young.
const PIECE = 16 * 1024;
const LONGEST_LINE = 400;

/** The part of a long line around position `at`. */
function around(line: string, at: number): string {
  if (line.length <= LONGEST_LINE) return line;
  const start = Math.max(0, at - LONGEST_LINE / 4);
  const end = start + LONGEST_LINE;
  const part = line.slice(start, end).toWellFormed();
  return `${start > 0 ? '…' : ''}${part}${end < line.length ? '…' : ''}`;
}

/** Where the search of one file has got to. */
interface Position {
  name(): string;
  line: number;
  /** The latest lines that were not shown, as many as the context has. */
  before: string[];
  /** How many more lines of context the last match is owed. */
  after: number;
}

function asContext(name: string, number: number, line: string): string {
  return `${name}-${number}-${around(line, 0)}`;
}

/** The present line, which matches at `at`, with the context before it. */
function asMatch(position: Position, line: string, at: number): string {
  const [name, number, { before }] = [position.name(), position.line, position];
  const context = before.map((earlier, i) => asContext(name, number - before.length + i, earlier));
  return [...context, `${name}:${number}:${around(line, at)}`].join('\n');
}

export interface MatchOptions {
  /** Its accents are composed. */
  expression: RegExp;
  context: number;
  /** The number of matches to leave out before the page starts. */
  offset: number;
  room: number;
  /** A checked encoding, for the files that have no byte order mark and are not UTF-8. */
  encoding: string | undefined;
}

export class Matches {
  count = 0;
  readonly page: Page;

  constructor(readonly options: MatchOptions) {
    this.page = new Page(options.room);
  }

  /** Searches one file. If some or all of it could not be read as text, this gives the reason. */
  *search(
    name: () => string,
    bytes: Buffer,
    isOnlyFile: boolean,
    pace: Pace,
  ): Task<string | undefined> {
    const given = this.options.encoding;
    const [isValid, isText] = [isUtf8(bytes), !isBinary(bytes)];
    const encoding =
      markedEncoding(bytes) ?? (isValid && isText && !isOnlyFile ? UTF8 : (given ?? UTF8));
    const isNarrow = !isWide(encoding);
    if (isNarrow && !isText && !(given && isOnlyFile))
      return 'binary, or UTF-16 without a byte order mark';
    const decoder =
      encoding === UTF8 ? new StringDecoder() : (yield* loadEncodings()).decoderFor(encoding);

    const position: Position = { name, line: 0, before: [], after: 0 };
    let ending: string | undefined = isNarrow ? (hasCrEndings(bytes) ? '\r' : '\n') : undefined;
    let unfinished = '';
    let hasLoss = encoding === UTF8 && !isValid;
    for (let at = 0; at < bytes.length && !this.page.isFull; at += PIECE) {
      const isLast = at + PIECE >= bytes.length;
      const piece = bytes.subarray(at, at + PIECE);
      let text = decoder.write(piece) + ((isLast && decoder.end()) || '');
      if (at === 0) text = withoutBom(text);
      hasLoss ||= encoding !== UTF8 && text.includes('\ufffd');
      ending ??= text.includes('\n') || !/\r./s.test(text) ? '\n' : '\r';
      const lines = text.split(ending);
      lines[0] = unfinished + lines[0];
      unfinished = isLast && lines.at(-1) !== '' ? '' : (lines.pop() as string);
      this.#searchLines(lines, position, (isNarrow && isAscii(piece)) || text.normalize() === text);
      if (pace.isOver) yield* pace.pause();
    }
    return hasLoss ? `not ${encoding.toUpperCase()}` : undefined;
  }

  /** `isComposed` says that no line but the first, which began earlier, has a separate accent. */
  #searchLines(lines: string[], position: Position, isComposed: boolean): void {
    const { expression, context, offset } = this.options;
    const { page } = this;
    for (let i = 0; i < lines.length && !page.isFull; i++) {
      const whole = lines[i] as string;
      const line = whole.endsWith('\r') ? whole.slice(0, -1) : whole;
      const number = ++position.line;
      let at = expression.test(line) ? line.search(expression) : -1;
      if (at < 0 && (!isComposed || i === 0) && line.normalize() !== line)
        at = line.normalize().search(expression);
      if (at >= 0) {
        const isWanted = this.count >= offset;
        if (isWanted) page.add(asMatch(position, line, at));
        if (!page.isFull) this.count++;
        position.before = [];
        position.after = isWanted ? context : 0;
      } else if (context > 0) {
        if (position.after-- > 0) page.add(asContext(position.name(), number, line));
        else if (position.before.push(line) > context) position.before.shift();
      }
    }
  }
}
