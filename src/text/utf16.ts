// UTF-16, as PowerShell and Notepad write it, is edited as UTF-8 and turned back without loss.
import { RootguardError } from '../errors.js';

const { constants } = process.getBuiltinModule('node:buffer');

/** A file's text in the bytes that edits match, and the way back to its own encoding. */
export interface Editable {
  text: Buffer;
  encode(text: Buffer): Buffer;
}

export function editable(bytes: Buffer, path: string): Editable {
  const mark = bytes.length > 0 && bytes.length % 2 === 0 ? bytes.readUInt16BE(0) : 0;
  if (mark !== 0xfffe && mark !== 0xfeff) return { text: bytes, encode: (text) => text };
  const inOrder = (units: Buffer): Buffer =>
    mark === 0xfeff ? Buffer.from(units).swap16() : units;
  const text =
    bytes.length > constants.MAX_STRING_LENGTH ? undefined : inOrder(bytes).toString('utf16le');
  // UTF-32 starts with the same mark, followed by a NUL.
  if (!text?.isWellFormed() || text[1] === '\0') {
    const message = `${JSON.stringify(path)} starts like UTF-16, but is damaged, UTF-32 or over 512 MiB. Convert it to UTF-8 to edit it.`;
    throw new RootguardError('unsupported_format', message, { path });
  }
  return {
    text: Buffer.from(text),
    encode: (edited) => inOrder(Buffer.from(edited.toString(), 'utf16le')),
  };
}
