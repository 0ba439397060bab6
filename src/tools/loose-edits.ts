// Edits whose oldText is right but for what a model cannot see or often misses: the white space
// around its lines, and whether accents are separate characters.

import { hasCode } from '../errors.js';
import type { Task } from '../native/task.js';
import type { Editable } from '../text/editable.js';
import { hasCrEndings, withoutBom } from '../text/form.js';
import { applyEdits, type Edit, type Spliced } from '../text/splice.js';

// Beyond this, splitting a file into lines would hold the event loop for too long.
const LARGEST = 16 * 1024 * 1024;

const indentOf = (line: string): string => (/^[ \t]*/.exec(line) as string[])[0] as string;
const isBlank = (line: string): boolean => line.trim() === '';
const outline = (lines: string[]): string => `\n${lines.map((line) => line.trim()).join('\n')}\n`;

/** Indents `now` as the file indents `old`. Gives nothing where that would take a guess. */
function reindent(now: string[], old: string[], actual: string[]): string[] | undefined {
  const meant = new Map<string, string>();
  for (const [i, line] of old.entries()) {
    if (isBlank(line)) continue;
    const [written, real] = [indentOf(line), indentOf(actual[i] as string)];
    if ((meant.get(written) ?? real) !== real) return undefined;
    meant.set(written, real);
  }
  const known = [...meant.keys()].sort((a, b) => b.length - a.length);
  const first = now.find((line) => !isBlank(line)) ?? '';
  if (!known.some((indent) => first.startsWith(indent))) {
    known.push(indentOf(first));
    meant.set(indentOf(first), [...meant.values()][0] as string);
  }
  const lines: string[] = [];
  for (const line of now) {
    const indent = known.find((candidate) => line.startsWith(candidate));
    if (isBlank(line)) lines.push(line);
    else if (indent === undefined) return undefined;
    else lines.push(meant.get(indent) + line.slice(indent.length));
  }
  return lines;
}

/** The edit in the file's own white space, if its lines are there exactly once. */
function respell(bytes: Buffer, { oldText, newText }: Edit): Edit | undefined {
  if (bytes.length > LARGEST || isBlank(oldText)) return undefined;
  const lines = withoutBom(bytes.toString()).split(hasCrEndings(bytes) ? '\r' : /\r?\n/);
  const old = oldText.replace(/\r?\n$/, '').split(/\r?\n/);
  const [text, wanted] = [outline(lines), outline(old)];
  const at = text.indexOf(wanted);
  if (at < 0 || text.includes(wanted, at + 1)) return undefined;
  const start = text.slice(0, at).split('\n').length - 1;
  const actual = lines.slice(start, start + old.length);
  const now = reindent(newText.split(/\r?\n/), old, actual);
  const ending = oldText.endsWith('\n') && start + old.length < lines.length ? '\n' : '';
  return now && { oldText: actual.join('\n') + ending, newText: now.join('\n') };
}

/** The edit in the file's own Unicode normal form, if that makes it match. */
function* inOtherNormalForm(file: Editable, edit: Edit): Task<Edit | undefined> {
  for (const form of ['NFD', 'NFC']) {
    const [oldText, newText] = [edit.oldText.normalize(form), edit.newText.normalize(form)];
    const other = { ...edit, oldText, newText };
    if (oldText !== edit.oldText && Buffer.isBuffer(yield* attempt(file, other))) return other;
  }
  return undefined;
}

/** The new bytes, or the failure. */
function* attempt(file: Editable, edit: Edit): Task<unknown> {
  try {
    return (yield* applyEdits(file, [edit])).bytes;
  } catch (error) {
    return error;
  }
}

/** As `applyEdits`, but an edit that matches nothing may match in one of those ways. */
export function* applyLoosely(file: Editable, edits: Edit[]): Task<Spliced> {
  try {
    return yield* applyEdits(file, edits);
  } catch (error) {
    if (!hasCode(error, 'no_match')) throw error;
  }
  const respelt = [...edits];
  let current = file;
  for (const [i, edit] of edits.entries()) {
    let next = yield* attempt(current, edit);
    const other = hasCode(next, 'no_match')
      ? ((yield* inOtherNormalForm(current, edit)) ?? respell(current.text, edit))
      : undefined;
    if (other) next = yield* attempt(current, other);
    if (!Buffer.isBuffer(next)) break;
    respelt[i] = other ?? edit;
    current = { ...file, text: next };
  }
  // The edit that could not be helped, if any, fails here under its own number.
  return yield* applyEdits(file, respelt);
}
