import { hasCode } from '../errors.js';
import * as direct from '../guard/direct.js';
import type { Guard } from '../guard/guard.js';
import { change } from '../guard/metadata.js';
import type { Task } from '../native/task.js';
import { parentOf } from './entry.js';

/**
 * Gives a new entry to the owner of its directory. Otherwise root, as in a container, would leave
 * files in a person's project that the person cannot change.
 */
export function* inheritOwner(top: Guard, path: string): Task<void> {
  if (process.geteuid?.() !== 0) return;
  const { uid, gid } = yield* direct.stat(top, parentOf(path)).run();
  if (uid === 0) return;
  try {
    yield* change(top, 'lchown', path, { uid, gid }, { noFollow: true });
  } catch (error) {
    // A disk without owners refuses.
    if (!hasCode(error, 'EPERM', 'EINVAL', 'ENOTSUP')) throw error;
  }
}

/** Makes the missing directories of a clean path, and gives those that it made. */
export function* makeOwnedDirectories(top: Guard, path: string): Task<string[]> {
  if (path === '') return [];
  const made = yield* direct.mkdir(top, path).attempt();
  if (made?.code === 'EEXIST') return [];
  if (made?.code === 'ENOENT') {
    const above = yield* makeOwnedDirectories(top, parentOf(path));
    if (above.length > 0) return [...above, ...(yield* makeOwnedDirectories(top, path))];
  }
  if (made) throw made.toError();
  yield* inheritOwner(top, path);
  return [path];
}
