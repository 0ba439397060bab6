// The addon's scan of a directory: its entries' stat data, or word that none of it has changed.
import * as direct from '../guard/direct.js';
import { type Failure, failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import type { EntryType } from '../guard/listing.js';
import { fromBytes } from '../native/names.js';
import type { Task } from '../native/task.js';
import type { Pace } from './pace.js';

// The layout of native/scan.cc. Every supported platform is little-endian.
const HEADER = 8;
const RECORD = 40;
const SIZE_AT = 8;
const MTIME_AT = 16;
const MODE_AT = 32;
const EARLIER_AT = 36;
const TYPES = '?pc?d?b?f?l?s???';
const HASH = 32;
const NO_HASH = '0'.repeat(2 * HASH);

/** Times on the volume's own clock, in seconds. */
export interface Clock {
  /** A moment before the scan. Whatever changed since is not trusted, and is read again. */
  now: number;
  /** A moment before any process that may still have a file mapped was started. */
  beforeMappings: number;
}

/** A scanned entry. It stays the same object for as long as the entry is unchanged. */
export interface Scanned {
  readonly name: string;
  readonly type: EntryType;
  mode: number;
  size: number;
  readonly mtimeMs: number;
  /** Empty until the entry has been read. */
  sha256: string;
  target: string | undefined;
}

/** One scan of one directory. */
export class DirectoryScan {
  #entries: Scanned[] | undefined;

  /** `stored` are the hashes of a scan that comes from the index's file. */
  constructor(
    readonly bytes: Buffer,
    private readonly stored?: Buffer,
  ) {}

  get mode(): number {
    return this.bytes.readUInt32LE(HEADER + MODE_AT) & 0o777;
  }

  /** Entries that have not changed since `earlier` are taken from there, with their hashes. */
  *entries(pace: Pace, earlier: readonly Scanned[] = []): Task<Scanned[]> {
    if (this.#entries) return this.#entries;
    const { bytes, stored } = this;
    const count = bytes.readUInt32LE(0);
    const names = fromBytes(bytes.subarray(HEADER + (count + 1) * RECORD)).split('/', count);
    const entries: Scanned[] = [];
    for (const [i, name] of names.entries()) {
      const at = HEADER + (i + 1) * RECORD;
      const mode = bytes.readUInt32LE(at + MODE_AT);
      const type = TYPES[(mode >> 12) & 15] as EntryType;
      const sha256 = stored?.toString('hex', i * HASH, (i + 1) * HASH) ?? NO_HASH;
      const kept = bytes.readInt32LE(at + EARLIER_AT);
      entries.push(
        (kept >= 0 && earlier[kept]) || {
          name,
          type,
          mode: mode & 0o777,
          size: type === 'f' ? bytes.readDoubleLE(at + SIZE_AT) : 0,
          mtimeMs: bytes.readDoubleLE(at + MTIME_AT),
          sha256: sha256 === NO_HASH ? '' : sha256,
          target: undefined,
        },
      );
      if (pace.isDue) yield* pace.pause();
    }
    this.#entries = entries;
    return entries;
  }

  /** The hashes of its files, for the index's file. Links are read again, for what they say. */
  *hashes(pace: Pace): Task<Buffer> {
    if (!this.#entries && this.stored) return this.stored;
    const entries = yield* this.entries(pace);
    const hashes = Buffer.alloc(entries.length * HASH);
    for (const [i, { type, sha256 }] of entries.entries()) {
      if (type === 'f') hashes.write(sha256, i * HASH, 'hex');
      if (pace.isDue) yield* pace.pause();
    }
    return hashes;
  }
}

/** Scans directories, and brings `scans` up to date. Gives the failures. No mount is entered. */
export function* scanDirectories(
  top: Guard,
  paths: readonly string[],
  scans: Map<string, DirectoryScan>,
  clock: Clock,
  pace: Pace,
): Task<Map<string, Failure>> {
  const failures = new Map<string, Failure>();
  const changed: [string, Buffer][] = [];
  yield* direct.each(
    paths,
    (path) => direct.scan(top, path, scans.get(path)?.bytes, clock),
    (path, bytes) => {
      if (!failed(bytes)) return bytes && changed.push([path, bytes]);
      failures.set(path, bytes);
      return scans.delete(path);
    },
  );
  for (const [path, bytes] of changed) {
    const earlier = scans.get(path);
    const scan = new DirectoryScan(bytes);
    yield* scan.entries(pace, earlier && (yield* earlier.entries(pace)));
    scans.set(path, scan);
  }
  return failures;
}
