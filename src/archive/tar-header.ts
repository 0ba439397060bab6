// The fields of tar's 512-byte headers and of pax records. Names are kept as the bytes they are.
import { fromBytes } from '../native/names.js';
import { corrupt } from './entry.js';

export const BLOCK = 512;

export function textAt(block: Buffer, start = 0, length = block.length): string {
  let end = start;
  let bits = 0;
  for (; end < start + length && block[end] !== 0; end++) bits |= block[end] as number;
  return bits < 0x80 ? block.toString('latin1', start, end) : fromBytes(block.subarray(start, end));
}

/** Octal, or base 256 if the first bit is set. NaN if it is neither. */
export function numberAt(block: Buffer, start: number, length: number): number {
  const end = start + length;
  const first = block[start] as number;
  let at = start;
  let value = 0;
  if (first & 0x80) {
    for (value = (first << 25) >> 25; ++at < end; ) value = value * 256 + (block[at] as number);
    return value;
  }
  while (at < end && block[at] === 0x20) at++;
  for (; at < end && (block[at] as number) >> 3 === 6; at++)
    value = value * 8 + ((block[at] as number) & 7);
  return at === end || block[at] === 0 || block[at] === 0x20 ? value : Number.NaN;
}

export function toSize(value: number | string | undefined): number {
  const size = typeof value === 'string' && !/^\d+$/.test(value) ? Number.NaN : Number(value);
  if (!Number.isSafeInteger(size) || size < 0) throw corrupt('a header gives no valid size');
  return size;
}

export function isBlank(block: Buffer): boolean {
  return block.every((byte) => byte === 0);
}

export function isHeader(block: Buffer): boolean {
  if (block.length < BLOCK) return false;
  // The checksum counts its own field as spaces. Some old programs summed signed bytes.
  let sum = 8 * 0x20;
  let high = 0;
  for (let at = 0; at < BLOCK; at = at === 147 ? 156 : at + 1) {
    sum += block[at] as number;
    high += (block[at] as number) >> 7;
  }
  const stated = numberAt(block, 148, 8);
  return stated === sum || stated === sum - 256 * high;
}

export function nameIn(header: Buffer): string {
  const name = textAt(header, 0, 100);
  // GNU tar keeps times where ustar has the start of the name.
  const hasPrefix = header[345] !== 0 && header.toString('latin1', 257, 263) === 'ustar\0';
  return hasPrefix ? `${textAt(header, 345, 155)}/${name}` : name;
}

/** Adds the records of a pax header, each "LENGTH key=value\n", to `records`. */
export function readRecords(bytes: Buffer, records: Map<string, string>): void {
  for (let at = 0; at < bytes.length && bytes[at] !== 0; ) {
    const space = bytes.indexOf(' ', at);
    const equals = bytes.indexOf('=', space);
    const end = at + toSize(bytes.toString('latin1', at, space));
    if (equals < 0 || equals >= end || bytes[end - 1] !== 0x0a)
      throw corrupt('a pax header is malformed');
    const key = bytes.toString('latin1', space + 1, equals);
    if (key === 'GNU.sparse.offset' || key === 'GNU.sparse.numbytes') {
      // Version 0.0 of sparse files repeats these two, where 0.1 lists their values in one record.
      const before = records.get('GNU.sparse.map');
      const value = textAt(bytes, equals + 1, end - equals - 2);
      records.set('GNU.sparse.map', before ? `${before},${value}` : value);
    } else if (/^(path|linkpath|size|mtime|GNU\.sparse\.(name|major|map|size|realsize))$/.test(key))
      records.set(key, fromBytes(bytes.subarray(equals + 1, end - 1)));
    at = end;
  }
}
