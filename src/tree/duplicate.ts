import { open } from '../guard/contents.js';
import type { Guard } from '../guard/guard.js';
import { isMissing } from '../guard/metadata.js';
import type { OpenFile } from '../guard/open-file.js';
import { fromBytes, toNative } from '../native/names.js';
import { Flag, Op, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';
import { copyEntries } from './copy.js';
import { errorOf, hasFailed } from './each.js';
import { makeLink } from './entry.js';
import { type Measured, openListed } from './hash.js';
import type { ByteCounter } from './survey.js';

// A larger file is copied a chunk at a time, so that it can be counted and aborted.
const LARGEST_BATCHED = 8 * 1024 * 1024;

function* copyChunks(file: OpenFile, to: Guard, dest: string, counter: ByteCounter): Task<void> {
  const { atimeMs, mtimeMs } = file.stats;
  const mode = file.stats.mode & 0o777;
  const copy = yield* open(to, dest, Flag.Write | Flag.Create | Flag.Exclusive, mode);
  yield* copy.closeAfter(
    file.readThrough((chunk) => {
      counter.advance(chunk.length);
      return copy.write(chunk);
    }),
  );
  // The umask has no say in a copy. A disk without modes or times refuses, which is no error.
  yield [Op.chmod, to.handle, toNative(dest), 0, mode];
  yield [Op.utimes, to.handle, toNative(dest), 0, atimeMs / 1e3, mtimeMs / 1e3];
}

/** Copies one file a chunk at a time. False if it has gone. `flags` are conditions on the source. */
export function* copyOne(
  from: Guard,
  source: string,
  to: Guard,
  dest: string,
  counter: ByteCounter,
  flags = 0,
): Task<boolean> {
  const file = yield* openListed(from, source, flags);
  if (!file) return false;
  yield* file.closeAfter(copyChunks(file, to, dest, counter));
  return true;
}

/** Copies entries, parents first, with links as links. Special files, and what has gone, stay out. */
export function copyTree(
  from: Guard,
  to: Guard,
  entries: readonly Measured[],
  counter: ByteCounter,
): Task<void> {
  const listed = entries.map(({ path, type }) => ({ path, type, scope: to.scope }));
  return copyEntries(from, to, listed, {
    flags: Flag.KeepTimes,
    maxFileBytes: LARGEST_BATCHED,
    copied: (_, size) => counter.add(size),
    between: counter.advance,
    *left({ path, type }, result) {
      if (type === 'l') {
        const says: Result = yield [Op.readlink, from.handle, toNative(path)];
        if (!hasFailed(says)) yield* makeLink(to, path, fromBytes(says as Buffer));
        else if (!isMissing(says)) throw errorOf(says, 'readlink', from, path);
      } else if (type === 'f') {
        // Besides large files, this tells a source that has gone from a copy that cannot be made.
        yield* copyOne(from, path, to, path, counter, from.reading);
      } else if (result !== undefined) {
        throw errorOf(result, 'mkdir', to, path);
      }
    },
  });
}
