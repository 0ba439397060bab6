// Edits match and insert UTF-8. A file in another known encoding is converted for them and back.
// In an unknown one, only those edits are let through that come out the same in every encoding.
import { RootguardError } from '../errors.js';
import type { Task } from '../native/task.js';
import { decode, encode, encodingNeeded, isBinary, markedEncoding, UTF8 } from './form.js';

const { isUtf8 } = process.getBuiltinModule('node:buffer');

// In Shift-JIS, GBK, Big5 and their kin, a byte from here up can be the second of a character.
const LEAST_TRAIL_BYTE = 0x30;

/** Throws if an edit could damage the file. */
export interface EditCheck {
  text(text: string): void;
  match(bytes: Buffer, start: number, end: number): void;
}

/** A file's text in the bytes that edits match. */
export interface Editable {
  path: string;
  text: Buffer;
  check?: EditCheck | undefined;
  /** Absent if `text` is the file's own bytes. */
  encoding?: string | undefined;
}

function checkFor(bytes: Buffer, isDeclared: boolean, path: string): EditCheck | undefined {
  const isValid = isUtf8(bytes);
  const mayBeWide = !isDeclared && bytes.includes(0);
  if (isValid && !mayBeWide) return undefined;
  const wide = 'is binary, or UTF-16 without a byte order mark, so it was not edited';
  if (mayBeWide && isBinary(bytes)) throw encodingNeeded(path, wide);
  return {
    text(text) {
      if (!isValid && /[^\0-\x7f]/.test(text))
        throw encodingNeeded(path, 'is not UTF-8, so only ASCII text can be matched or inserted');
    },
    match(text, start, end) {
      if (mayBeWide && text.subarray(Math.max(start - 1, 0), end + 1).includes(0))
        throw encodingNeeded(path, wide);
      if (!isValid && (text[start - 1] ?? 0) > 0x7f && (text[start] as number) >= LEAST_TRAIL_BYTE)
        throw encodingNeeded(path, 'is not UTF-8, and the match may start inside a character');
    },
  };
}

/** `given` is a checked encoding. A byte order mark overrules it. */
export function* editable(bytes: Buffer, given: string | undefined, path: string): Task<Editable> {
  const encoding = markedEncoding(bytes) ?? given;
  if (encoding === undefined || encoding === UTF8) {
    const check = checkFor(bytes, encoding !== undefined, path);
    return { path, text: bytes, check };
  }
  const text = yield* decode(bytes, encoding, path);
  // Some encodings have two codes for one character, and write only one of them.
  if (!bytes.equals(yield* encode(text, encoding, path))) {
    const message = `${JSON.stringify(path)} has bytes that the encoding ${encoding} would write differently, so it was not edited. An edit of ASCII text needs no "encoding", and keeps them.`;
    throw new RootguardError('unsupported_format', message, { path });
  }
  return { path, text: Buffer.from(text), encoding };
}
