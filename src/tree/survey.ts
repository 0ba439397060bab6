// Looking at and copying the parts of a run that an agent may have done anything to.
import { hasCode, systemError } from '../errors.js';
import { open } from '../guard/contents.js';
import type { Guard } from '../guard/guard.js';
import { describeLink } from '../guard/link-type.js';
import type { EntryType } from '../guard/listing.js';
import { isMissing } from '../guard/metadata.js';
import type { OpenFile } from '../guard/open-file.js';
import { Route } from '../guard/route.js';
import { within } from '../guard/within.js';
import { fromBytes, toNative } from '../native/names.js';
import { latest } from '../native/stats.js';
import { Flag, isLink, Op, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';
import { ifPresent } from '../store/folder.js';
import type { Meter } from '../workspace/run/meter.js';
import { copyEntries } from './copy.js';
import { errorOf, hasFailed } from './each.js';
import { hashEntries, type Leaf, type Measured, measure, openListed } from './hash.js';
import { listTree } from './list.js';
import { removeTree } from './remove.js';

// A larger file is copied a chunk at a time, so that it can be counted and aborted.
const LARGEST_BATCHED = 8 * 1024 * 1024;
const OWNER = 0o700;

export type Keep = (entry: { path: string; type: EntryType }) => boolean;

/** Joins clean paths, either of which may be "". */
export function beneath(top: string, path: string): string {
  return top === '' || path === '' ? top + path : `${top}/${path}`;
}

export function isExecutable({ mode }: { mode: number }): boolean {
  return (mode & 0o100) !== 0;
}

/** The type of what lies at a clean path, if it can be reached through no link. */
export function* typeAt(guard: Guard, path: string): Task<EntryType | undefined> {
  const result: Result = yield [Op.stat, guard.handle, toNative(path), Flag.Itself];
  if (isLink(result) || isMissing(result)) return undefined;
  if (hasFailed(result)) throw errorOf(result, 'lstat', guard, path);
  const stats = latest().stats();
  if (stats.isSymbolicLink()) return 'l';
  return stats.isDirectory() ? 'd' : stats.isFile() ? 'f' : '?';
}

/** Gives the owner back its access to each directory along a clean path. */
export function* reclaimAlong(guard: Guard, path: string): Task<void> {
  let above = '';
  for (const name of path.split('/')) {
    above = beneath(above, name);
    const flags = Flag.Directory | Flag.SameMount;
    if ((yield [Op.stat, guard.handle, toNative(above), flags]) !== 0) return;
    const { mode } = latest().stats();
    if ((mode & OWNER) !== OWNER)
      yield [Op.chmod, guard.handle, toNative(above), flags, mode | OWNER];
  }
}

/** Runs `use` on the directory at a clean path that holds no link. */
export function inside<T>(guard: Guard, path: string, use: (top: Guard) => Task<T>): Task<T> {
  const route = new Route(guard, 'read', 'open', path || '.');
  return within(guard, route, Flag.Itself, (top) => {
    if (route.links > 0) throw systemError('ELOOP', route, 'it became a link while it was in use');
    return use(top);
  });
}

export interface Survey {
  keep?: Keep | undefined;
  /** The tree is the user's: modes stay as they are, and its mounts are part of it. */
  foreign?: boolean;
  /** Hears of each mount, which is not entered. By default a mount is an error. */
  mount?: (path: string) => void;
}

/** Lists and measures what lies beneath `top`. */
export function* survey(top: Guard, { keep, foreign, mount }: Survey = {}): Task<Measured[]> {
  const entries = yield* listTree(top, {
    keep,
    reclaim: !foreign,
    sameMount: !foreign,
    unlisted(folder, error) {
      if (!mount || !hasCode(error, 'EXDEV')) throw error;
      mount(folder.path);
    },
  });
  return yield* measure(top, entries, !foreign);
}

/** The files and links at or beneath a clean path, relative to it: a lone file has the path "". */
export function* scan(guard: Guard, path: string, how: Survey = {}, meter?: Meter): Task<Leaf[]> {
  function* hashed(top: Guard, entries: Measured[]): Task<Leaf[]> {
    meter?.expect(entries);
    return yield* hashEntries(top, entries, meter?.advance);
  }
  if (!how.foreign) yield* reclaimAlong(guard, path);
  const type = path === '' ? 'd' : yield* typeAt(guard, path);
  if (type === undefined) return [];
  if (type !== 'd') {
    const leaves = yield* hashed(guard, yield* measure(guard, [{ path, type }], !how.foreign));
    return leaves.map((leaf) => ({ ...leaf, path: '' }));
  }
  return yield* inside(guard, path, function* (top) {
    return yield* hashed(top, yield* survey(top, how));
  });
}

function* pour(file: OpenFile, to: Guard, dest: string, meter: Meter): Task<void> {
  const { atimeMs, mtimeMs } = file.stats;
  const mode = file.stats.mode & 0o777;
  const copy = yield* open(to, dest, Flag.Write | Flag.Create | Flag.Exclusive, mode);
  yield* copy.closeAfter(
    file.readThrough((chunk) => {
      meter.advance(chunk.length);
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
  meter: Meter,
  flags = 0,
): Task<boolean> {
  const file = yield* openListed(from, source, flags);
  if (!file) return false;
  yield* file.closeAfter(pour(file, to, dest, meter));
  return true;
}

/** Makes a link that says `target`, wherever that leads. */
export function* makeLink(guard: Guard, path: string, target: string): Task<void> {
  const [kind] = yield* describeLink(new Route(guard, 'peek', 'symlink', path), target, undefined);
  const says = toNative(target);
  const made: Result = yield [Op.symlink, guard.handle, toNative(path), kind, 0, 0, says];
  if (hasFailed(made)) throw errorOf(made, 'symlink', guard, path);
}

/** Copies entries, parents first, with links as links. Special files, and what has gone, stay out. */
export function copyTree(
  from: Guard,
  to: Guard,
  entries: readonly Measured[],
  meter: Meter,
): Task<void> {
  const listed = entries.map(({ path, type }) => ({ path, type, scope: to.scope }));
  return copyEntries(from, to, listed, {
    flags: Flag.KeepTimes,
    maxFileBytes: LARGEST_BATCHED,
    copied: (_, size) => meter.add(size),
    between: meter.advance,
    *left({ path, type }, result) {
      if (type === 'l') {
        const says: Result = yield [Op.readlink, from.handle, toNative(path)];
        if (!hasFailed(says)) yield* makeLink(to, path, fromBytes(says as Buffer));
        else if (!isMissing(says)) throw errorOf(says, 'readlink', from, path);
      } else if (type === 'f') {
        // Besides large files, this tells a source that has gone from a copy that cannot be made.
        yield* copyOne(from, path, to, path, meter, from.reading);
      } else if (result !== undefined) {
        throw errorOf(result, 'mkdir', to, path);
      }
    },
  });
}

/** Removes what lies at `path`, if anything, entering no link and no mount. */
export function* discard(guard: Guard, path: string): Task<void> {
  yield* ifPresent(removeTree(guard, path, { sameMount: true, reclaim: true }));
}
