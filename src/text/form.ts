// The form in which a file holds its text: the encoding, a byte order mark and the line endings.
// An encoding is known from a mark or from the caller, and is never guessed.
import { RootguardError } from '../errors.js';
import { settled, type Task } from '../native/task.js';
import { CR, LF } from './match.js';

const { isUtf8 } = process.getBuiltinModule('node:buffer');

export const UTF8 = 'utf-8';
export const BOM = '\ufeff';
/** Text in another encoding is converted as one string, which takes several times its size. */
export const LARGEST_CONVERTED = 64 * 1024 * 1024;

// UTF-32 comes first, since its little-endian mark starts like that of UTF-16.
const MARKS = Object.entries({
  'utf-32le': 'fffe0000',
  'utf-32be': '0000feff',
  'utf-16le': 'fffe',
  'utf-16be': 'feff',
  [UTF8]: 'efbbbf',
});

type Encodings = typeof import('./encoding.js');

export function loadEncodings(): Task<Encodings> {
  return settled(import('./encoding.js'));
}

/** Checks an `encoding` option, which may be absent. */
export function* checkedEncoding(name: string | undefined): Task<string | undefined> {
  if (name === undefined) return undefined;
  return /^utf-?8$/i.test(name) ? UTF8 : (yield* loadEncodings()).checkEncoding(name);
}

/** The encoding that a byte order mark announces. */
export function markedEncoding(bytes: Buffer): string | undefined {
  const start = bytes.toString('hex', 0, 4);
  return MARKS.find(([, mark]) => start.startsWith(mark))?.[0];
}

/** Whether a checked encoding is UTF-16 or UTF-32. */
export function isWide(encoding: string): boolean {
  return /^utf-(?:16|32)/.test(encoding);
}

export function withoutBom(text: string): string {
  return text[0] === BOM ? text.slice(1) : text;
}

/** Whether bytes with no mark are binary, or UTF-16 or UTF-32, and not just text with a stray NUL. */
export function isBinary(bytes: Buffer): boolean {
  if (!bytes.includes(0)) return false;
  // The two bytes of a UTF-16 line ending lie at an even position and the one after it.
  const looksWide = (at: number): boolean => bytes[at + 2] === 0 || bytes[at ^ 1] === LF;
  return looksWide(bytes.indexOf(0)) || looksWide(bytes.lastIndexOf(0)) || !isUtf8(bytes);
}

/** Whether lines end in CR alone, as on the classic Mac OS and in Excel's CSV for the Mac. */
export function hasCrEndings(bytes: Buffer): boolean {
  return !bytes.includes(LF) && bytes.includes(CR);
}

/** The refusal to go on without `encoding`. `problem` completes "The file …". */
export function encodingNeeded(path: string, problem: string): RootguardError {
  const message = `${JSON.stringify(path)} ${problem}. Give its encoding as "encoding", such as "windows-1252", "shift_jis", "gbk" or "utf-16le".`;
  return new RootguardError('unsupported_format', message, { path });
}

/** A file's text, with its byte order mark. Bytes that are not valid in `encoding` are refused. */
export function* decode(bytes: Buffer, encoding: string, path: string): Task<string> {
  const marked = markedEncoding(bytes);
  if (marked && marked !== encoding)
    throw encodingNeeded(path, `has the byte order mark of ${marked}, and so is not ${encoding}`);
  if (encoding === UTF8 && isUtf8(bytes)) return bytes.toString();
  if (encoding === UTF8) throw encodingNeeded(path, 'is not UTF-8');
  if (bytes.length > LARGEST_CONVERTED) {
    const message = `${JSON.stringify(path)} is larger than ${LARGEST_CONVERTED / 2 ** 20} MiB, the limit for text in ${encoding}. Convert it to UTF-8.`;
    throw new RootguardError('limit_exceeded', message, { path });
  }
  const text = (yield* loadEncodings()).decodeExactly(bytes, encoding);
  if (text !== undefined) return text;
  if (!marked) throw encodingNeeded(path, `is not valid ${encoding}`);
  const message = `${JSON.stringify(path)} has the byte order mark of ${encoding}, but is cut short or damaged in that encoding.`;
  throw new RootguardError('unsupported_format', message, { path });
}

/** The bytes of a file's text. A character that `encoding` lacks is refused. */
export function* encode(text: string, encoding: string, path: string): Task<Buffer> {
  if (encoding === UTF8) return Buffer.from(text);
  const { encodeExactly } = yield* loadEncodings();
  const bytes = encodeExactly(text, encoding);
  if (bytes) return bytes;
  const lacking = [...new Set(text)].find((character) => !encodeExactly(character, encoding)) ?? '';
  const code = (lacking.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0');
  const message = `The encoding ${encoding} has no ${JSON.stringify(lacking)} (U+${code}), so ${JSON.stringify(path)} was not written. Use another character, or write the whole file in UTF-8.`;
  throw new RootguardError('unsupported_format', message, { path });
}
