// Applying edits to bytes. Whatever lies outside a match is copied and never decoded.

import { RootguardError } from '../errors.js';
import type { Task } from '../native/task.js';
import type { Kept } from './changed-lines.js';
import { closestTo } from './closest.js';
import type { Editable, EditCheck } from './editable.js';
import { hasCrEndings } from './form.js';
import { CR, countLines, findMatches, LF } from './match.js';

/** One replacement in a file. */
export interface Edit {
  /** The exact text to replace. A newline in it matches CRLF too. */
  oldText: string;
  /** Taken literally. Its newlines take the file's line ending. */
  newText: string;
  /** Replace every match. By default there must be exactly one. */
  all?: boolean | undefined;
}

/** The result of edits, and the stretches of it that they did not touch. */
export interface Spliced {
  bytes: Buffer;
  kept: Kept[];
}

interface Splice {
  start: number;
  end: number;
  text: Buffer;
}

/** Which edit of which file, for errors. */
interface Subject {
  path: string;
  index: number;
  name: string;
}

/** An edit holds the old and the new file in memory, and its diff as well. */
export const LARGEST_EDITED = 256 * 1024 * 1024;
const MOST_MATCHES = 2_000_000;
const LINES_IN_MESSAGE = 10;

function* noMatch(bytes: Buffer, { oldText }: Edit, { name, ...details }: Subject): Task<Error> {
  const near = yield* closestTo(bytes, oldText);
  let message = `${name} matches nothing.`;
  const printing = (text: string): string => text.replace(/\s+/g, '');
  if (near && printing(near.closest).includes(printing(oldText)))
    message += ' It differs from the file only in spaces, tabs or line breaks.';
  else if (near && printing(near.closest).normalize().includes(printing(oldText).normalize()))
    message += ' It differs from the file in whether accents are composed or separate characters.';
  if (near) message += ` The closest text is at line ${near.line}:\n${near.closest}`;
  return new RootguardError('no_match', message, { ...details, closest: '', ...near });
}

function ambiguous(bytes: Buffer, starts: number[], count: number, subject: Subject): Error {
  const { name, ...details } = subject;
  let line = 1;
  const lines = starts.map((start, i) => {
    line += countLines(bytes, starts[i - 1] ?? 0, start);
    return line;
  });
  const some =
    lines.slice(0, LINES_IN_MESSAGE).join(', ') + (count > LINES_IN_MESSAGE ? ', …' : '');
  const message = `${name} matches ${count} times, at lines ${some}. Add text around it until it matches once, or ask for all matches.`;
  return new RootguardError('ambiguous_match', message, { ...details, count, lines });
}

/** Gives `text` with the ending of the line at a position. Positions must not go back. */
function withEndingAt(bytes: Buffer, text: string): (position: number) => Buffer {
  const lastEnding = bytes.lastIndexOf(LF);
  if (lastEnding < 0 || !text.includes('\n')) {
    const asWritten = Buffer.from(text);
    return () => asWritten;
  }
  const lf = Buffer.from(text.replaceAll('\r\n', '\n'));
  const crlf = Buffer.from(text.replace(/\r?\n/g, '\r\n'));
  let ending = -1;
  return (position) => {
    if (position > ending)
      ending = position > lastEnding ? lastEnding : bytes.indexOf(LF, position);
    return bytes[ending - 1] === CR ? crlf : lf;
  };
}

function* splicesFor(
  bytes: Buffer,
  given: Edit,
  subject: Subject,
  check?: EditCheck,
): Task<Splice[]> {
  check?.text(given.oldText + given.newText);
  const withCr = (text: string): string => text.replace(/\r?\n/g, '\r');
  const edit = hasCrEndings(bytes)
    ? { ...given, oldText: withCr(given.oldText), newText: withCr(given.newText) }
    : given;
  const splices: Splice[] = [];
  const textAt = withEndingAt(bytes, edit.newText);
  const count = yield* findMatches(bytes, edit.oldText, !edit.all, (start, end) => {
    check?.match(bytes, start, end);
    if (splices.length < MOST_MATCHES) splices.push({ start, end, text: textAt(start) });
  });
  if (count === 0) throw yield* noMatch(bytes, edit, subject);
  if (count > 1 && !edit.all) {
    const starts = splices.map(({ start }) => start);
    throw ambiguous(bytes, starts, count, subject);
  }
  if (count > MOST_MATCHES) throw tooMuch(subject, `replace more than ${MOST_MATCHES} matches`);
  return splices;
}

function tooMuch({ name, ...details }: Subject, what: string): Error {
  const message = `${name} would ${what}. Use write for a change of this size.`;
  return new RootguardError('limit_exceeded', message, details);
}

function applySplices(from: Spliced, splices: Splice[], subject: Subject): Spliced {
  const { length } = from.bytes;
  const size = splices.reduce(
    (sum, { start, end, text }) => sum + text.length - end + start,
    length,
  );
  if (size > LARGEST_EDITED)
    throw tooMuch(subject, `make the file larger than ${LARGEST_EDITED / 2 ** 20} MiB`);
  const bytes = Buffer.allocUnsafe(size);
  const kept: Kept[] = [];
  let read = 0;
  let written = 0;
  let next = 0;
  for (const { start, end, text } of [
    ...splices,
    { start: length, end: length, text: undefined },
  ]) {
    for (let run = from.kept[next]; run && run.after < start; run = from.kept[++next]) {
      const first = Math.max(run.after, read);
      const last = Math.min(run.after + run.length, start);
      const before = run.before + first - run.after;
      if (first < last) kept.push({ before, after: written + first - read, length: last - first });
      if (run.after + run.length > start) break;
    }
    written += from.bytes.copy(bytes, written, read, start);
    written += text?.copy(bytes, written) ?? 0;
    read = end;
  }
  return { bytes, kept };
}

/** Applies `edits` in order, each to the result of the one before. */
export function* applyEdits(file: Editable, edits: readonly Edit[]): Task<Spliced> {
  const { path, text: bytes, check } = file;
  let result: Spliced = { bytes, kept: [{ before: 0, after: 0, length: bytes.length }] };
  for (const [index, edit] of edits.entries()) {
    const which = edits.length > 1 ? `edit ${index + 1}` : 'the edit';
    const subject = { path, index, name: `The oldText of ${which} to ${JSON.stringify(path)}` };
    result = applySplices(result, yield* splicesFor(result.bytes, edit, subject, check), subject);
  }
  return result;
}
