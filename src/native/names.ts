// File names are bytes. Inside rootguard they are strings in which each byte that is not part of
// valid UTF-8 stands as a lone surrogate, U+DC80 to U+DCFF, so that no name is ever altered.
import type { NativePath } from './table.js';

const { isUtf8 } = process.getBuiltinModule('node:buffer');

const STRAY_BYTE = /([\udc80-\udcff])/u;

export function fromBytes(bytes: string | Buffer): string {
  if (typeof bytes === 'string') return bytes;
  if (isUtf8(bytes)) return bytes.toString();
  let name = '';
  for (let at = 0; at < bytes.length; ) {
    const lead = bytes[at] as number;
    const character = bytes.subarray(
      at,
      at + (lead < 0xc0 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4),
    );
    const valid = isUtf8(character);
    name += valid ? character.toString() : String.fromCharCode(0xdc00 + lead);
    at += valid ? character.length : 1;
  }
  return name;
}

export function toBytes(name: string): Buffer {
  if (name.isWellFormed()) return Buffer.from(name);
  const pieces = name.split(STRAY_BYTE);
  return Buffer.concat(
    pieces.map((piece, i) => (i % 2 ? Buffer.of(piece.charCodeAt(0) & 0xff) : Buffer.from(piece))),
  );
}

export function toNative(path: string): NativePath {
  return path.isWellFormed() ? path : toBytes(path);
}

/** The one spelling of a name's bytes: stray bytes that together form a character become it. */
export function canonical(name: string): string {
  return name.isWellFormed() ? name : fromBytes(toBytes(name));
}
