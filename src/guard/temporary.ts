// Temporary entries: reserved names that no root can see. Their maker holds the kernel's lock on
// them, so one whose lock is free was left by a crash.
import { errorName } from '../errors.js';
import { toNative } from '../native/names.js';
import { latest } from '../native/stats.js';
import { Flag, type Handle, isFailure, isLink, Op, type Result, Stop } from '../native/table.js';
import type { Task } from '../native/task.js';

const PREFIX = '.rootguard-';

/** Globs of the names that rootguard keeps for itself, at any depth. */
export const RESERVED_NAMES: readonly string[] = ['.rootguard', `${PREFIX}*`];

export function temporaryName(): string {
  return PREFIX + Math.random().toString(36).slice(2, 12);
}

export function isTemporary(name: string): boolean {
  return name.startsWith(PREFIX);
}

/**
 * Runs `use` if nobody holds the lock on the temporary entry at the clean `path`, and holds it
 * meanwhile. A maker that has not locked its new entry yet will then find the name gone.
 */
export function* ifAbandoned(
  directory: Handle,
  path: string,
  use: (isDirectory: boolean) => Task<unknown>,
): Task<void> {
  const handle: Result = yield [Op.open, directory, toNative(path), Flag.Read | Flag.Itself];
  if (isFailure(handle)) {
    // Links and special files have no lock. Any other failure says nothing about the maker.
    if (handle === Stop.SpecialFile || errorName(handle) === 'ELOOP') yield* use(false);
    return;
  }
  if (isLink(handle)) return;
  const isDirectory = latest().stats().isDirectory();
  try {
    if ((yield [Op.lock, handle as Handle]) === 1) yield* use(isDirectory);
  } finally {
    yield [Op.close, handle as Handle];
  }
}
