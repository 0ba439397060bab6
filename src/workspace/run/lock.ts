// A run's lock: the kernel's, on locks/ID. Its holder takes it exclusively. Whoever only wants to
// know takes it shared for an instant, so that a look is never mistaken for a holder.
import { open } from '../../guard/contents.js';
import type { Guard } from '../../guard/guard.js';
import type { OpenFile } from '../../guard/open-file.js';
import { Flag, Op } from '../../native/table.js';
import { sleep, type Task } from '../../native/task.js';
import { ifPresent } from '../../store/folder.js';

const MOST_TRIES = 2000;

/** Gives the locked file, or undefined if another holds it. */
export function* takeLock(locks: Guard, id: string): Task<OpenFile | undefined> {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const file = yield* open(locks, id, Flag.Read | Flag.Write | Flag.Create | Flag.Itself, 0o600);
    let isOurs = false;
    try {
      const isTaken = yield* file.tryLock();
      // The holder before us may have removed the name between our opening and our locking.
      isOurs = isTaken && (yield* file.stat()).nlink > 0;
      if (isOurs) return file;
      if (!isTaken && !(yield* file.tryLock(Flag.Shared))) return undefined;
    } finally {
      if (!isOurs) yield [Op.close, file.handle];
    }
    yield* sleep(1 + Math.random() * 4);
  }
  return undefined;
}

export function* dropLock(locks: Guard, id: string, file: OpenFile): Task<void> {
  if ((yield* file.stat()).nlink > 0) yield [Op.unlink, locks.handle, id];
}

export function* isLocked(locks: Guard, id: string): Task<boolean> {
  const file = yield* ifPresent(open(locks, id, Flag.Read | Flag.Itself));
  return file !== undefined && !(yield* file.closeAfter(file.tryLock(Flag.Shared)));
}
