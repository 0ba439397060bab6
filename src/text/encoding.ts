// Turning bytes into text and back, exactly or not at all. Its tables are large, so import it lazily.
import iconv from 'iconv-lite';
import { invalidOption } from '../options.js';

const NOT_TEXT = ['hex', 'base64'];
// iconv-lite would guess the byte order of `utf-16` and `utf-32`.
const ALIASES = {
  'utf-8': ['utf-8'],
  'utf-16le': ['utf-16le', 'utf-16'],
  'utf-16be': ['utf-16be'],
  'utf-32le': ['utf-32le', 'utf-32'],
  'utf-32be': ['utf-32be'],
};

/** Checks the name of an encoding. Each form of Unicode comes back under one name, such as `utf-8`. */
export function checkEncoding(name: unknown): string {
  const exists = typeof name === 'string' && iconv.encodingExists(name);
  const isAmong = (others: string[]): boolean =>
    others.some((other) => iconv.getCodec(other) === iconv.getCodec(name as string));
  if (!exists || isAmong(NOT_TEXT)) {
    const examples = '"utf-8", "utf-16le", "windows-1252", "shift_jis" or "gbk"';
    throw invalidOption('encoding', `the name of a text encoding, such as ${examples}`);
  }
  return Object.entries(ALIASES).find(([, aliases]) => isAmong(aliases))?.[0] ?? name;
}

/** The text, with its byte order mark if it has one, or nothing if the bytes are not valid. */
export function decodeExactly(bytes: Uint8Array, encoding: string): string | undefined {
  try {
    return iconv.decode(bytes, encoding, { fatal: true, stripBOM: false });
  } catch {
    return undefined;
  }
}

/** Decodes a piece at a time, and gives U+FFFD for bytes that are not valid. */
export function decoderFor(encoding: string): ReturnType<typeof iconv.getDecoder> {
  return iconv.getDecoder(encoding);
}

/** The bytes, or nothing if they would not read as the same text again. */
export function encodeExactly(text: string, encoding: string): Buffer | undefined {
  const bytes = iconv.encode(text, encoding);
  return decodeExactly(bytes, encoding) === text ? bytes : undefined;
}
