import { open } from '../guard/contents.js';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Flags } from '../guard/flags.js';
import type { Guard } from '../guard/guard.js';
import type { OpenFile } from '../guard/open-file.js';
import { temporaryName } from '../guard/temporary.js';
import type { Task } from '../native/task.js';
import { copyEntries } from './copy.js';
import { makeLink } from './entry.js';
import { type Measured, openListed } from './hash.js';
import type { ByteCounter } from './survey.js';
import { survey } from './survey.js';

// A larger file is copied a chunk at a time, so that it can be counted and aborted.
const LARGEST_BATCHED = 8 * 1024 * 1024;

function* copyChunks(file: OpenFile, to: Guard, dest: string, counter: ByteCounter): Task<void> {
  const { atimeMs, mtimeMs } = file.stats;
  const mode = file.stats.mode & 0o777;
  const copy = yield* open(to, dest, { write: true, create: true, exclusive: true }, mode);
  yield* copy.closeAfter(
    file.readThrough((chunk) => {
      counter.advance(chunk.length);
      return copy.write(chunk);
    }),
  );
  // The umask has no say in a copy. A disk without modes or times refuses, which is no error.
  yield* direct.chmod(to, dest, mode).attempt();
  yield* direct.utimes(to, dest, { atime: atimeMs / 1e3, mtime: mtimeMs / 1e3 }).attempt();
}

/** Copies one file a chunk at a time. False if it has gone. `flags` are conditions on the source. */
export function* copyOne(
  from: Guard,
  source: string,
  to: Guard,
  dest: string,
  counter: ByteCounter,
  flags?: Flags,
): Task<boolean> {
  const file = yield* openListed(from, source, flags);
  if (!file) return false;
  yield* file.closeAfter(copyChunks(file, to, dest, counter));
  return true;
}

/** Whether files can share their blocks from `from` to `to`, as on xfs, btrfs and APFS. */
function* canClone(from: Guard, to: Guard, entries: readonly Measured[]): Task<boolean> {
  const sample = entries.find(({ size }) => size > 0);
  if (!sample) return false;
  const name = temporaryName();
  const how = { clone: true, exclusive: true };
  if (failed(yield* direct.copyFile(from, sample.path, to, name, how).attempt())) return false;
  yield* direct.unlink(to, name).run();
  return true;
}

/** Copies entries, parents first, with links as links. Special files, and what has gone, stay out. */
export function* copyTree(
  from: Guard,
  to: Guard,
  entries: readonly Measured[],
  counter: ByteCounter,
): Task<void> {
  const clone = yield* canClone(from, to, entries);
  yield* copyEntries(from, to, entries, {
    flags: { keepTimes: true, clone },
    maxFileBytes: clone ? undefined : LARGEST_BATCHED,
    skipsGone: true,
    copied: (entry, size) => counter.add(clone ? entry.size : size),
    between: counter.advance,
    *left({ path, type }, failure) {
      if (type === 'l') {
        const says = yield* direct.readlink(from, path).attempt();
        if (!failed(says)) yield* makeLink(to, path, says);
        else if (!says.isMissing) throw says.toError();
      } else if (type === 'f') {
        // Besides large files, this tells a source that has gone from a copy that cannot be made.
        yield* copyOne(from, path, to, path, counter);
      } else if (failure) {
        throw failure.toError();
      }
    },
  });
}

/** As `copyTree`, but entries that `to` has already stay as they are. */
export function* copyMissing(
  from: Guard,
  to: Guard,
  entries: readonly Measured[],
  counter: ByteCounter,
): Task<void> {
  const paths = new Set(entries.map(({ path }) => path));
  for (const { path } of yield* survey(to, { keep: ({ path }) => paths.has(path) }))
    paths.delete(path);
  const missing = entries.filter(({ path }) => paths.has(path));
  yield* copyTree(from, to, missing, counter);
}
