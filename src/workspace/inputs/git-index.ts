// The paths in .git/index, as gitformat-index(5) lays out its versions 2 to 4.
import { fromBytes } from '../../native/names.js';

const HEADER = 12;
const STAT_FIELDS = 40;
const EXTENDED = 0x4000;
const LENGTH = 0xfff;
// Nothing in the file says whether its repository names objects by SHA-1 or by SHA-256.
const HASH_SIZES = [20, 32];

function parse(index: Buffer, hashSize: number): string[] | undefined {
  const version = index.readUInt32BE(4);
  const paths: string[] = [];
  let path: Buffer = Buffer.alloc(0);
  for (let left = index.readUInt32BE(8), at = HEADER; left > 0; left--) {
    const start = at;
    at += STAT_FIELDS + hashSize + 2;
    if (at > index.length) return undefined;
    const flags = index.readUInt16BE(at - 2);
    if (flags & EXTENDED) at += 2;
    // Version 4 says how much to drop from the end of the path before, and what to add.
    let dropped = version === 4 ? -1 : path.length;
    for (let more = version === 4; more; at++) {
      const byte = index[at] ?? 0;
      dropped = (dropped + 1) * 128 + (byte & 127);
      more = byte >= 128;
    }
    const end = index.indexOf(0, at);
    if (end < 0 || dropped > path.length) return undefined;
    path = Buffer.concat([path.subarray(0, path.length - dropped), index.subarray(at, end)]);
    if (Math.min(path.length, LENGTH) !== (flags & LENGTH) || path.length > LENGTH)
      return undefined;
    paths.push(fromBytes(path));
    at = version === 4 ? end + 1 : start + ((end - start + 8) & ~7);
  }
  return paths;
}

/** None, if it is no index. */
export function trackedIn(index: Buffer): string[] {
  if (index.length < HEADER || index.toString('latin1', 0, 4) !== 'DIRC') return [];
  for (const hashSize of HASH_SIZES) {
    const paths = parse(index, hashSize);
    if (paths) return paths;
  }
  return [];
}
