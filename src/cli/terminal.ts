// All that the command line writes passes through here, so that no text can steer the terminal.
import { someOf } from '../errors.js';

const { stdout, stderr } = process;

// Controls but for tab and newline, the marks that reorder text, and bytes that are not UTF-8.
const UNSAFE = /[^\P{Cc}\t\n]|[\p{Bidi_Control}\p{Zl}\p{Zp}\p{Cs}]/gu;

const MOST_NAMED = 10;
const SHORT: Record<string, string> = { '\t': '\\t', '\n': '\\n', '\r': '\\r' };

function escaped(character: string): string {
  return SHORT[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Escapes the characters that a terminal would act on, apart from newlines and tabs. */
export function safe(text: string): string {
  return text.replace(UNSAFE, escaped);
}

/** Escapes newlines and tabs too, so that a name cannot forge a line of output. */
function line(text: string): string {
  return safe(text).replace(/[\t\n]/g, escaped);
}

/** Quotes a word for a POSIX shell, if it needs that. */
export function quoted(word: string): string {
  return /^[\p{L}\p{N}_@%+=:,./-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  const value = power === 0 ? bytes : (bytes / 1000 ** power).toFixed(1);
  return `${value} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

/** A time in the local zone, to the minute. */
export function time(iso: string | undefined): string {
  if (!iso) return '-';
  const date = new Date(iso);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 16).replace('T', ' ');
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first few of many names. */
export function some(names: string[]): string {
  return someOf(names, { most: MOST_NAMED });
}

/** Lines in columns. */
export function table(rows: string[][], indent = ''): string[] {
  const cells = rows.map((row) => row.map(line));
  const widths: number[] = [];
  for (const row of cells)
    for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, cell.length);
  return cells.map(
    (row) =>
      indent +
      row
        .map((cell, i) => cell.padEnd(widths[i] as number))
        .join('  ')
        .trimEnd(),
  );
}

let statusAt: number | undefined;

export function clearStatus(): void {
  if (statusAt !== undefined) stderr.write('\r\x1b[K');
  statusAt = undefined;
}

/** A line of progress that the next one replaces. Only a terminal gets it. */
export function status(text: string): void {
  if (!stderr.isTTY || process.env.TERM === 'dumb' || Date.now() - (statusAt ?? 0) < 80) return;
  statusAt = Date.now();
  // With wrapping off, a long line cannot spill onto a second one that would stay behind.
  stderr.write(`\r\x1b[K\x1b[?7l${line(text)}\x1b[?7h`);
}

function write(stream: NodeJS.WriteStream, lines: string[]): void {
  clearStatus();
  if (lines.length > 0) stream.write(`${lines.map(line).join('\n')}\n`);
}

/** Results, on standard output. */
export function print(lines: string[]): void {
  write(stdout, lines);
}

/** Remarks, on standard error. */
export function note(...lines: string[]): void {
  write(stderr, lines);
}

export function printJson(value: unknown): void {
  clearStatus();
  stdout.write(`${safe(JSON.stringify(value, null, 2))}\n`);
}

// Colours and erasing the line are harmless; the cursor, the title and the clipboard are not.
// biome-ignore lint/suspicious/noControlCharactersInRegex: the pattern matches escape sequences
const HARMLESS = /(\x1b\[[\d;:]{0,60}m|\x1b\[[012]?K|[\r\b])/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: the pattern matches escape sequences
const UNFINISHED = /\x1b(?:\[[\d;:]{0,60})?$/;

/** Shows a command's output, or a file, on a terminal. */
export async function relay(from: AsyncIterable<Buffer>, to: NodeJS.WriteStream): Promise<void> {
  const decoder = new TextDecoder();
  let held = '';
  let last = '\n';
  const show = (text: string): void => {
    const pieces = text.split(HARMLESS).map((piece, i) => (i % 2 ? piece : safe(piece)));
    to.write(pieces.join(''));
    last = pieces.findLast((piece, i) => i % 2 === 0 && piece !== '')?.at(-1) ?? last;
  };
  for await (const chunk of from) {
    const text = held + decoder.decode(chunk, { stream: true });
    held = UNFINISHED.exec(text)?.[0] ?? '';
    show(text.slice(0, text.length - held.length));
  }
  show(held + decoder.decode());
  to.write(last === '\n' ? '\x1b[0m' : '\x1b[0m\n');
}
