// Where a file that is to be replaced lies: its real parent directory, held open, and its name.
import type { Stats } from 'node:fs';
import { errorName, hasCode, systemError } from '../errors.js';
import type { Guard } from '../guard/guard.js';
import { isMissing } from '../guard/metadata.js';
import { OpenFile } from '../guard/open-file.js';
import { failure } from '../guard/refusal.js';
import { Route } from '../guard/route.js';
import { addon } from '../native/addon.js';
import { toNative } from '../native/names.js';
import { latest } from '../native/stats.js';
import { Flag, type Handle, isFailure, isLink, Op, type Result, Stop } from '../native/table.js';
import type { Task } from '../native/task.js';
import {
  despiteReplacement,
  MOST_TRIES,
  versionConflict,
  versionOf,
  versionOfFile,
} from './version.js';

const W_OK = 2;
const READ_AT_ONCE = 1024 * 1024;
// How disks and shares say that they lack a feature.
export const UNSUPPORTED = ['EPERM', 'EACCES', 'ENOTSUP', 'EINVAL', 'ENOSYS', 'ENOENT'];

export function parentOf(clean: string): string {
  return clean.slice(0, Math.max(clean.lastIndexOf('/'), 0)) || '.';
}

/** The directories above clean paths, deepest first. */
export function directoriesAbove(paths: Iterable<string>): string[] {
  const found = new Set<string>();
  for (const path of paths) {
    for (let above = parentOf(path); above !== '.' && !found.has(above); above = parentOf(above))
      found.add(above);
  }
  return [...found].sort().reverse();
}

/** Makes the names in the directory at the clean `path` durable, where the disk can. */
export function* syncDirectory(guard: Guard, path = '.'): Task<void> {
  const opened: Result = yield [Op.open, guard.handle, toNative(path), Flag.Read | Flag.Directory];
  if (isLink(opened)) return;
  const result: Result = isFailure(opened) ? opened : yield [Op.sync, opened as Handle];
  if (!isFailure(opened)) addon.run(Op.close, opened as Handle);
  if (!isFailure(result)) return;
  const error = failure(result, { syscall: 'fsync', path: guard.path });
  if (!hasCode(error, ...UNSUPPORTED, 'EISDIR')) throw error;
}

function checkIsFile(stats: Stats, route: Route): void {
  if (stats.isDirectory()) throw systemError('EISDIR', route);
  if (!stats.isFile()) throw failure(Stop.SpecialFile, route);
}

function* fileAt(route: Route): Task<Stats | undefined> {
  const result = yield* route.attempt(Op.stat);
  if (isMissing(result) && !route.isClimbing) return undefined;
  route.check(result);
  const stats = latest().stats();
  checkIsFile(stats, route);
  return stats;
}

export class Place {
  readonly name: string | Uint8Array;

  /** `found` is the file as it was last seen. The caller closes `directory`. */
  private constructor(
    readonly route: Route,
    readonly directory: Guard,
    readonly directorySize: number,
    public found: Stats | undefined,
  ) {
    this.name = toNative(route.clean.slice(route.clean.lastIndexOf('/') + 1));
  }

  /** Follows `route` to its end. `makeParents` is asked once if they are missing, and may throw. */
  static *find(guard: Guard, route: Route, makeParents: () => Task<void>): Task<Place> {
    for (let tries = 1; ; tries++) {
      const found = yield* despiteReplacement(() => fileAt(route));
      if (route.slash || route.dots) throw systemError('EISDIR', route);

      const above = new Route(guard, 'read', 'open', route.path, undefined, parentOf(route.clean));
      try {
        const directory = yield* guard.enter(above);
        if (above.links === 0) return new Place(route, directory, latest().size(), found);
        // A parent has just become a link, and the rules have yet to judge the file through it.
        directory.close();
      } catch (error) {
        if (!hasCode(error, 'ENOENT') || tries >= MOST_TRIES) throw error;
        yield* makeParents();
      }
      if (tries >= MOST_TRIES) throw systemError('ELOOP', route);
    }
  }

  /** Looks at the name again. A link that has taken it meanwhile counts as no file. */
  *look(): Task<void> {
    const result: Result = yield [Op.stat, this.directory.handle, this.name, Flag.Itself];
    if (!isMissing(result)) this.route.check(result);
    const stats = isFailure(result) ? undefined : latest().stats();
    this.found = stats?.isSymbolicLink() ? undefined : stats;
    if (this.found) checkIsFile(this.found, this.route);
  }

  /** A rename needs no right to the file that it replaces, but a plain write would. */
  *checkWritable(): Task<void> {
    const { found } = this;
    if (!found || (found.mode & 0o200 && found.uid === process.geteuid?.())) return;
    const result: Result = yield [Op.access, this.directory.handle, this.name, 0, W_OK];
    if (!isMissing(result)) this.route.check(result);
  }

  /** The version of the file as it is now, or null if there is none. */
  *version(): Task<string | null> {
    const { handle, reading } = this.directory;
    const read: Result = yield [Op.readFile, handle, this.name, reading, READ_AT_ONCE];
    if (isMissing(read) || isLink(read)) return null;
    if (!isFailure(read) || errorName(read) !== 'EFBIG')
      return yield* versionOf(this.route.check<Buffer>(read));
    const opened: Result = yield [Op.open, handle, this.name, Flag.Read | Flag.File | reading];
    if (isMissing(opened) || isLink(opened)) return null;
    const file = new OpenFile(this.route.check<Handle>(opened), this.route.path, latest().stats());
    return yield* file.closeAfter(versionOfFile(file));
  }

  *expect(expected: string | null): Task<void> {
    const actual = yield* despiteReplacement(() => this.version());
    if (actual !== expected) throw versionConflict(this.route.path, expected, actual);
  }
}
