// The scans of a tree as bytes. For each directory: three lengths, and then its path, its scan and
// its files' hashes. A hash of all that comes last.
import { createHash } from 'node:crypto';
import { fromBytes, toBytes } from '../native/names.js';
import type { Task } from '../native/task.js';
import { Pace } from './pace.js';
import { DirectoryScan } from './scan.js';

// Hashed first, so that a file with another layout counts as damaged.
const LAYOUT = 'rootguard index 1';
const LENGTHS = 12;
const CHECKSUM = 32;
const CHUNK = 256 * 1024;

/** Gives chunks to be written one after another. */
export function* encodeScans(scans: ReadonlyMap<string, DirectoryScan>): Task<Buffer[]> {
  const pace = new Pace();
  const checksum = createHash('sha256').update(LAYOUT);
  const chunks: Buffer[] = [];
  let parts: Buffer[] = [];
  let size = 0;
  function endChunk(): void {
    const chunk = Buffer.concat(parts);
    checksum.update(chunk);
    chunks.push(chunk);
    parts = [];
    size = 0;
  }
  for (const [path, scan] of scans) {
    const fields = [toBytes(path), scan.bytes, yield* scan.hashes(pace)];
    const lengths = Buffer.allocUnsafe(LENGTHS);
    for (const [i, field] of fields.entries()) lengths.writeUInt32LE(field.length, 4 * i);
    parts.push(lengths, ...fields);
    size += scan.bytes.length;
    if (size >= CHUNK) endChunk();
    if (pace.isDue) yield* pace.pause();
  }
  endChunk();
  return [...chunks, checksum.digest()];
}

/** Damaged bytes give no scans. */
export function* decodeScans(file: Buffer): Task<Map<string, DirectoryScan>> {
  const pace = new Pace();
  const scans = new Map<string, DirectoryScan>();
  const body = file.subarray(0, -CHECKSUM);
  const checksum = createHash('sha256').update(LAYOUT);
  for (let at = 0; at < body.length; at += CHUNK) {
    checksum.update(body.subarray(at, at + CHUNK));
    yield* pace.pause();
  }
  if (!checksum.digest().equals(file.subarray(-CHECKSUM))) return scans;
  for (let at = 0; at < body.length; ) {
    const lengths = at;
    at += LENGTHS;
    const field = (i: number): Buffer => {
      const start = at;
      at += body.readUInt32LE(lengths + 4 * i);
      return body.subarray(start, at);
    };
    scans.set(fromBytes(field(0)), new DirectoryScan(field(1), field(2)));
    if (pace.isDue) yield* pace.pause();
  }
  return scans;
}
