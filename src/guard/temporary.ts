// Temporary entries: reserved names that no root can see. Their maker holds the kernel's lock on
// them, so one whose lock is free was left by a crash.
import { toNative } from '../native/names.js';
import { Flag, type Handle, isFailure, isLink, Op, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';

const PREFIX = '.rootguard-';

export function temporaryName(): string {
  return PREFIX + Math.random().toString(36).slice(2, 12);
}

export function isTemporary(name: string): boolean {
  return name.startsWith(PREFIX);
}

/** Whether nobody holds the lock on the temporary entry at the clean `path`. */
export function* isAbandoned(directory: Handle, path: string): Task<boolean> {
  const handle: Result = yield [Op.open, directory, toNative(path), Flag.Read | Flag.Itself];
  // What cannot be opened, such as a link, cannot be locked by a maker either.
  if (isFailure(handle) || isLink(handle)) return true;
  const locked: Result = yield [Op.lock, handle as Handle];
  yield [Op.close, handle as Handle];
  return locked !== 0;
}
