// A file that exists only while someone holds the kernel's lock on it. Its holder locks it
// exclusively. Whoever only asks locks it shared for an instant, and so is never taken for a holder.

import * as direct from '../guard/direct.js';
import { ifPresent } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import type { OpenFile } from '../guard/open-file.js';
import { sleep, type Task } from '../native/task.js';
import { despiteReplacement } from './version.js';

const MOST_TRIES = 2000;
const CREATING = { read: true, write: true, create: true, noFollow: true };

/** The previous holder may have removed the name between our opening the file and our locking it. */
function* stillHasName(directory: Guard, name: string, file: OpenFile): Task<boolean> {
  const stat = direct.bigStat(directory, name, { noFollow: true });
  const named = yield* ifPresent(despiteReplacement(() => stat.run()));
  if (!named) return false;
  const ours = yield* file.bigStat();
  return ours.nlink > 0 && ours.ino === named.ino;
}

/** Gives the locked file, or nothing if another holds it. */
export function* takeLockFile(
  directory: Guard,
  name: string,
  mode = 0o600,
): Task<OpenFile | undefined> {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const file = yield* direct.open(directory, name, CREATING, mode).run();
    let isOurs = false;
    try {
      const isLocked = yield* file.tryLock();
      isOurs = isLocked && (yield* stillHasName(directory, name, file));
      if (isOurs) return file;
      if (!isLocked && !(yield* file.tryLock({ shared: true }))) return undefined;
    } finally {
      if (!isOurs) file.release();
    }
    yield* sleep(1 + Math.random() * 4);
  }
  return undefined;
}

/** Removes the name of a lock file that is held. Closing the file then ends the lock. */
export function* removeLockFile(directory: Guard, name: string, file: OpenFile): Task<void> {
  if ((yield* file.stat()).nlink > 0) yield* direct.unlink(directory, name).attempt();
}

export function* isLockFileHeld(directory: Guard, name: string): Task<boolean> {
  const file = yield* ifPresent(direct.open(directory, name, { read: true, noFollow: true }).run());
  return file !== undefined && !(yield* file.closeAfter(file.tryLock({ shared: true })));
}
