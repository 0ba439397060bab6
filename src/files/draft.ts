// The temporary file beside a target that takes its place once it is complete.

import type { Stats } from 'node:fs';
import { hasCode, systemError } from '../errors.js';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { OpenFile } from '../guard/open-file.js';
import { isWindows } from '../guard/spelling.js';
import type { Task } from '../native/task.js';
import { makeTemporary } from './leftovers.js';
import { type Place, UNSUPPORTED } from './place.js';
import { versionConflict } from './version.js';

function* ifSupported(change: Task<unknown>): Task<boolean> {
  try {
    yield* change;
    return true;
  } catch (error) {
    if (hasCode(error, ...UNSUPPORTED)) return false;
    throw error;
  }
}

export class Draft {
  #has: Pick<Stats, 'uid' | 'gid' | 'mode'>;
  #isPublished = false;

  private constructor(
    readonly place: Place,
    readonly name: string,
    readonly file: OpenFile,
    readonly forceMode: number | undefined,
  ) {
    this.#has = file.stats;
  }

  /** Runs `use` with a new draft, which is removed unless it gets published. */
  static *with<T>(
    place: Place,
    modes: { mode?: number | undefined; forceMode?: number | undefined },
    use: (draft: Draft) => Task<T>,
  ): Task<T> {
    const { found, directory, route } = place;
    // Until it has the target's owner and group, the target's mode would let others in.
    const mode = found ? found.mode & 0o600 : (modes.forceMode ?? modes.mode ?? 0o666);
    const { name, file } = yield* makeTemporary(directory, route, mode);
    const draft = new Draft(place, name, file, modes.forceMode);
    try {
      if (isWindows) yield* draft.#takeAccess();
      return yield* use(draft);
    } finally {
      if (!draft.#isPublished) {
        file.release();
        yield* direct.unlink(directory, name).attempt();
      }
    }
  }

  /** Takes the owner, group and mode of the target as it was last seen. */
  *copyTargetPermissions(): Task<void> {
    const has = this.#has;
    const { uid, gid, mode } = this.place.found ?? has;
    let wanted = (this.forceMode ?? mode) & 0o777;
    this.#has = { uid, gid, mode: wanted };
    if (uid !== has.uid || gid !== has.gid) {
      const hasGroup =
        (yield* ifSupported(this.file.chown(uid, gid))) ||
        gid === has.gid ||
        (yield* ifSupported(this.file.chown(-1, gid)));
      // Another group gets no more than everyone has.
      if (!hasGroup) wanted &= 0o707 | ((wanted & 0o007) << 3);
    }
    if (wanted === (has.mode & 0o777)) return;
    // With an ACL the group's bits are its mask, and without it they would let the whole group in.
    if (!isWindows && wanted & 0o070 && wanted === (mode & 0o777)) yield* this.#takeAccess();
    yield* ifSupported(this.file.chmod(wanted));
  }

  *#takeAccess(): Task<void> {
    const { found, directory, name } = this.place;
    if (found) yield* ifSupported(this.file.takeAccessOf(directory, name));
  }

  /** Renames the draft to the target's name. The caller holds the directory's lock. */
  *publish(mustBeNew: boolean): Task<void> {
    const { route, name, directory } = this.place;
    // A network disk may report a failed write only on closing.
    yield* this.file.close();
    route.demandWrite();
    const flags = { exclusive: mustBeNew };
    const outcome = yield* direct.rename(directory, this.name, directory, name, flags).attempt();
    this.#isPublished = !failed(outcome);
    if (!failed(outcome)) return route.report('changed');
    if (outcome.code === 'EEXIST' && mustBeNew)
      throw versionConflict(route.path, null, yield* this.place.version());
    const call = { syscall: 'rename', path: route.path };
    const advice =
      'the file is a mount point or in use, so it cannot be replaced; root.fs.writeFile writes in place';
    throw outcome.code === 'EBUSY' ? systemError('EBUSY', call, advice) : outcome.toError(call);
  }
}
