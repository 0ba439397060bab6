// The one hash of a whole tree: small files are read in batches, and large ones streamed.

import type { Hash } from 'node:crypto';
import { hasCode } from '../errors.js';
import * as direct from '../guard/direct.js';
import { type Failure, failed } from '../guard/failure.js';
import type { Flags } from '../guard/flags.js';
import type { Guard } from '../guard/guard.js';
import type { EntryType } from '../guard/listing.js';
import type { OpenFile } from '../guard/open-file.js';
import { toNative } from '../native/names.js';
import type { Task } from '../native/task.js';
import { forEachPaced } from './pace.js';

const { createHash, hash } = process.getBuiltinModule('node:crypto');

export interface Measured {
  path: string;
  type: EntryType;
  /** The permission bits. */
  mode: number;
  /** Zero unless it is a file. */
  size: number;
}

/** A file or a link. A link's hash is that of what it says. */
export interface Leaf extends Measured {
  sha256: string;
  target?: string;
}

/** The most bytes of a file that is read whole. */
export const SMALL_FILE = 1024 * 1024;
const BYTES_PER_BATCH = 2 * 1024 * 1024;
const FILES_PER_BATCH = 512;
export const OWNER_READS = 0o400;
const NO_FOLLOW = { noFollow: true };

/** Whether a call found its entry. False if that went, or became something else, after it was listed. */
function isThere<T>(outcome: T | Failure): outcome is T {
  if (!failed(outcome)) return true;
  if (outcome.isLink || outcome.isMissing || hasCode(outcome, 'EISDIR', 'EINVAL')) return false;
  throw outcome.toError();
}

/** Adds modes and sizes, and leaves out what has gone. `reclaim` lets the owner read each file. */
export function* measure(
  top: Guard,
  entries: readonly { path: string; type: EntryType }[],
  reclaim = false,
): Task<Measured[]> {
  const measured: Measured[] = [];
  yield* direct.each(
    entries,
    ({ path }) => direct.stat(top, path, NO_FOLLOW),
    ({ path, type }, stats) =>
      isThere(stats) &&
      measured.push({ path, type, mode: stats.mode & 0o777, size: type === 'f' ? stats.size : 0 }),
  );
  const shut = measured.filter(
    ({ type, mode }) => reclaim && type === 'f' && !(mode & OWNER_READS),
  );
  for (const file of shut) file.mode |= OWNER_READS;
  // If this fails, reading the file reports what stands in the way.
  yield* direct.attemptAll(
    shut.map(({ path, mode }) => direct.chmod(top, path, mode, { singleLink: true })),
  );
  return measured;
}

/** Splits `files` into runs that can be held in memory together. */
export function* inBatches<T extends Measured>(files: readonly T[]): Generator<T[]> {
  let some: T[] = [];
  let bytes = 0;
  for (const file of files) {
    some.push(file);
    bytes += Math.min(file.size, SMALL_FILE);
    if (bytes < BYTES_PER_BATCH && some.length < FILES_PER_BATCH) continue;
    yield some;
    some = [];
    bytes = 0;
  }
  if (some.length > 0) yield some;
}

/** Reads one batch. A file that is not small comes without bytes, and one that has gone not at all. */
export function* readBatch<T extends Measured>(
  top: Guard,
  files: readonly T[],
): Task<[file: T, bytes: Buffer | undefined][]> {
  const read: [T, Buffer | undefined][] = [];
  yield* direct.each(
    files,
    ({ path }) => direct.readFile(top, path, { maxBytes: SMALL_FILE }),
    (file, bytes) => {
      if (failed(bytes) && bytes.code === 'EFBIG') read.push([file, undefined]);
      else if (isThere(bytes)) read.push([file, bytes]);
    },
  );
  return read;
}

/** Opens a listed file through no link, unless it has gone. */
export function* openListed(top: Guard, path: string, flags?: Flags): Task<OpenFile | undefined> {
  const file = yield* direct.open(top, path, { ...flags, read: true, file: true }).attempt();
  return isThere(file) ? file : undefined;
}

/** Hashes the files and links among `entries`. `advance` hears of bytes read, and may throw. */
export function* hashEntries<T extends Measured>(
  top: Guard,
  entries: readonly T[],
  advance: (bytes: number) => void = () => {},
): Task<(T & Leaf)[]> {
  const leaves: (T & Leaf)[] = [];
  for (const some of inBatches(entries.filter(({ type }) => type === 'f'))) {
    let total = 0;
    for (const [entry, bytes] of yield* readBatch(top, some)) {
      if (bytes) {
        total += bytes.length;
        leaves.push({ ...entry, size: bytes.length, sha256: hash('sha256', bytes) });
        continue;
      }
      const file = yield* openListed(top, entry.path);
      if (!file) continue;
      const whole = createHash('sha256');
      const size = yield* file.closeAfter(
        file.readThrough((chunk) => {
          whole.update(chunk);
          advance(chunk.length);
          return undefined;
        }),
      );
      leaves.push({ ...entry, size, sha256: whole.digest('hex') });
    }
    advance(total);
  }
  yield* direct.each(
    entries.filter(({ type }) => type === 'l'),
    ({ path }) => direct.readlink(top, path),
    (entry, target) =>
      isThere(target) &&
      leaves.push({ ...entry, sha256: hash('sha256', toNative(target)), target }),
  );
  return leaves;
}

export function totalSize(files: readonly { size: number }[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}

export function byPath(a: { path: string }, b: { path: string }): number {
  return a.path < b.path ? -1 : Number(a.path > b.path);
}

/**
 * One hash for a tree's files and links; for a lone file, whose path is "", the file's own. Modes
 * are no part of it, since not every disk that a run moves to keeps them.
 */
export function* digestOf(leaves: readonly Leaf[]): Task<string> {
  const [first] = leaves;
  if (first?.path === '' && first.type === 'f') return first.sha256;
  const digest = createHash('sha256');
  yield* forEachPaced(leaves.toSorted(byPath), (leaf) => addToDigest(digest, leaf));
  return digest.digest('hex');
}

/** Leaves must be added in order of path. */
export function addToDigest(digest: Hash, { type, sha256, path }: Leaf): void {
  digest.update(toNative(`${type} ${sha256} ${path}\0`));
}
