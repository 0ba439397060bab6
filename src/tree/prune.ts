// Removing listed entries of a tree. Neither call needs free space on the disk.
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import type { Task } from '../native/task.js';

/** Unlinks the clean paths. One that is absent is no error. */
export function* removeFiles(top: Guard, paths: readonly string[]): Task<void> {
  for (const outcome of yield* direct.attemptAll(paths.map((path) => direct.unlink(top, path))))
    if (failed(outcome) && outcome.code !== 'ENOENT') throw outcome.toError();
}

/** Removes those of the directories, which come deepest first, that are empty. */
export function* removeEmpty(top: Guard, paths: readonly string[]): Task<void> {
  const calls = paths.map((path) => direct.rmdir(top, path));
  yield* direct.attemptAll(calls, { inOrder: true });
}
