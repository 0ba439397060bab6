// Where a file that is to be replaced lies: its real parent directory, held open, and its name.

import type { Stats } from 'node:fs';
import { hasCode, systemError } from '../errors.js';
import * as direct from '../guard/direct.js';
import { failed, specialFile } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { lookUp } from '../guard/metadata.js';
import { Route } from '../guard/route.js';
import type { Task } from '../native/task.js';
import { lastNameOf, parentOf } from '../tree/entry.js';
import {
  despiteReplacement,
  MOST_TRIES,
  versionConflict,
  versionOf,
  versionOfFile,
} from './version.js';

export const W_OK = 2;
const READ_AT_ONCE = 1024 * 1024;
// How disks and shares say that they lack a feature.
export const UNSUPPORTED = ['EPERM', 'EACCES', 'ENOTSUP', 'EINVAL', 'ENOSYS', 'ENOENT'];

/** Makes the names in the directory at the clean `path` durable, where the disk can. */
export function* syncDirectory(guard: Guard, path = '.'): Task<void> {
  try {
    const directory = yield* direct.open(guard, path, { read: true, directory: true }).run();
    try {
      yield* directory.sync();
    } finally {
      directory.release();
    }
  } catch (error) {
    if (!hasCode(error, ...UNSUPPORTED, 'EISDIR', 'ELOOP')) throw error;
  }
}

function checkIsFile(stats: Stats, route: Route): void {
  if (stats.isDirectory()) throw systemError('EISDIR', route);
  if (!stats.isFile()) throw specialFile(route);
}

function* fileAt(route: Route): Task<Stats | undefined> {
  const stats = yield* lookUp(route);
  if (failed(stats) && stats.isMissing && !route.isClimbing) return undefined;
  if (failed(stats)) throw stats.toError();
  checkIsFile(stats, route);
  return stats;
}

export class Place {
  readonly name: string;

  /** `found` is the file as it was last seen. The caller closes `directory`. */
  private constructor(
    readonly route: Route,
    readonly directory: Guard,
    public found: Stats | undefined,
  ) {
    this.name = lastNameOf(route.clean);
  }

  /** Follows `route` to its end. `makeParents` is asked once if they are missing, and may throw. */
  static *find(guard: Guard, route: Route, makeParents: () => Task<void>): Task<Place> {
    for (let tries = 1; ; tries++) {
      const found = yield* despiteReplacement(() => fileAt(route));
      if (route.slash || route.dots) throw systemError('EISDIR', route);

      const parent = parentOf(route.clean) || '.';
      const above = new Route(guard, 'read', 'open', route.path, undefined, parent);
      try {
        const directory = yield* guard.enter(above);
        if (above.links === 0) return new Place(route, directory, found);
        // A parent has just become a link, and the rules have yet to judge the file through it.
        directory.close();
      } catch (error) {
        if (!hasCode(error, 'ENOENT') || tries >= MOST_TRIES) throw error;
        yield* makeParents();
      }
      if (tries >= MOST_TRIES) throw systemError('ELOOP', route);
    }
  }

  /** Reads the stats again. A link that has taken it meanwhile counts as no file. */
  *refresh(): Task<void> {
    const stats = yield* direct.stat(this.directory, this.name, { noFollow: true }).attempt();
    if (failed(stats) && !stats.isMissing) throw stats.toError(this.route);
    this.found = failed(stats) || stats.isSymbolicLink() ? undefined : stats;
    if (this.found) checkIsFile(this.found, this.route);
  }

  /** A rename needs no right to the file that it replaces, but a plain write would. */
  *checkWritable(): Task<void> {
    const { found } = this;
    if (!found || (found.mode & 0o200 && found.uid === process.geteuid?.())) return;
    const outcome = yield* direct.access(this.directory, this.name, W_OK).attempt();
    if (failed(outcome) && !outcome.isMissing && !outcome.isLink) throw outcome.toError(this.route);
  }

  /** The version of the file as it is now, or null if there is none. */
  *version(): Task<string | null> {
    const { directory, name } = this;
    const bytes = yield* direct.readFile(directory, name, { maxBytes: READ_AT_ONCE }).attempt();
    if (!failed(bytes)) return yield* versionOf(bytes);
    const file =
      bytes.code === 'EFBIG'
        ? yield* direct.open(directory, name, { read: true, file: true }).attempt()
        : bytes;
    if (!failed(file)) return yield* file.closeAfter(versionOfFile(file));
    if (file.isMissing || file.isLink) return null;
    throw file.toError(this.route);
  }

  *expect(expected: string | null): Task<void> {
    const actual = yield* despiteReplacement(() => this.version());
    if (actual !== expected) throw versionConflict(this.route.path, expected, actual);
  }
}
