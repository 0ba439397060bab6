// The one hash of a whole tree: small files are read in batches, and large ones streamed.

import type { Hash } from 'node:crypto';
import { errorName } from '../errors.js';
import type { Guard } from '../guard/guard.js';
import type { EntryType } from '../guard/listing.js';
import { isMissing } from '../guard/metadata.js';
import { OpenFile } from '../guard/open-file.js';
import { fromBytes, toNative } from '../native/names.js';
import { latest } from '../native/stats.js';
import { Flag, type Handle, isFailure, isLink, Op, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';
import { each, errorOf, hasFailed } from './each.js';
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
const OWNER_READS = 0o400;

/** Whether the entry went, or became something else, after it was listed. */
function isGone(result: Result): boolean {
  if (isLink(result) || isMissing(result)) return true;
  return isFailure(result) && ['EISDIR', 'EINVAL'].includes(errorName(result));
}

/** Adds modes and sizes, and leaves out what has gone. `reclaim` lets the owner read each file. */
export function* measure(
  top: Guard,
  entries: readonly { path: string; type: EntryType }[],
  reclaim = false,
): Task<Measured[]> {
  const measured: Measured[] = [];
  yield* each(entries, {
    withStats: true,
    request: ({ path }) => [Op.stat, top.handle, toNative(path), Flag.Itself],
    result({ path, type }, result, records, index) {
      if (isGone(result)) return;
      if (hasFailed(result)) throw errorOf(result, 'lstat', top, path);
      const { mode, size } = records.stats(index);
      measured.push({ path, type, mode: mode & 0o777, size: type === 'f' ? size : 0 });
    },
  });
  const isShut = ({ type, mode }: Measured): boolean => type === 'f' && !(mode & OWNER_READS);
  yield* each(reclaim ? measured.filter(isShut) : [], {
    request(file) {
      file.mode |= OWNER_READS;
      return [Op.chmod, top.handle, toNative(file.path), Flag.SingleLink, file.mode];
    },
    result() {
      // Reading the file reports what still stands in the way.
    },
  });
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
  yield* each(files, {
    request: ({ path }) => [Op.readFile, top.handle, toNative(path), 0, SMALL_FILE],
    result(file, result) {
      if (!hasFailed(result)) read.push([file, result as Buffer]);
      else if (isFailure(result) && errorName(result) === 'EFBIG') read.push([file, undefined]);
      else if (!isGone(result)) throw errorOf(result, 'open', top, file.path);
    },
  });
  return read;
}

/** Opens a listed file through no link, unless it has gone. */
export function* openListed(top: Guard, path: string, flags = 0): Task<OpenFile | undefined> {
  const result: Result = yield [Op.open, top.handle, toNative(path), Flag.Read | Flag.File | flags];
  if (isGone(result)) return undefined;
  if (hasFailed(result)) throw errorOf(result, 'open', top, path);
  return new OpenFile(result as Handle, path, latest().stats());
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
  yield* each(
    entries.filter(({ type }) => type === 'l'),
    {
      request: ({ path }) => [Op.readlink, top.handle, toNative(path)],
      result(entry, result) {
        if (isGone(result)) return;
        if (hasFailed(result)) throw errorOf(result, 'readlink', top, entry.path);
        const says = result as Buffer;
        leaves.push({ ...entry, sha256: hash('sha256', says), target: fromBytes(says) });
      },
    },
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
