// Removing listed entries of a tree. Neither call needs free space on the disk.
import type { Guard } from '../guard/guard.js';
import { toNative } from '../native/names.js';
import { Op } from '../native/table.js';
import type { Task } from '../native/task.js';
import { each, errorOf, hasFailed } from './each.js';

/** Unlinks the clean paths. One that is absent is no error. */
export function removeFiles(top: Guard, paths: readonly string[]): Task<void> {
  return each(paths, {
    request: (path) => [Op.unlink, top.handle, toNative(path)],
    result(path, result) {
      const error = hasFailed(result) && errorOf(result, 'unlink', top, path);
      if (error && error.code !== 'ENOENT') throw error;
    },
  });
}

/** Removes those of the directories, which come deepest first, that are empty. */
export function removeEmpty(top: Guard, paths: readonly string[]): Task<void> {
  return each(paths, {
    inOrder: true,
    request: (path) => [Op.rmdir, top.handle, toNative(path)],
    result() {
      // A directory that holds something fails to go, and so stays.
    },
  });
}
