// The lock under which a directory's files are compared and replaced. It is the kernel's, so it
// binds other threads and processes and ends with its holder.

import { Queue } from '../concurrency.js';
import { hasCode, RootguardError } from '../errors.js';
import * as direct from '../guard/direct.js';
import type { Guard } from '../guard/guard.js';
import type { OpenFile } from '../guard/open-file.js';
import { now, settled, sleep, type Task } from '../native/task.js';
import { takeLockFile } from './lock-file.js';

/** Stands in for a directory that cannot be locked itself. */
export const LOCK_FILE = '.rootguard-lock';

const DEFAULT_TIMEOUT = 10_000;
const LONGEST_PAUSE = 6;
// Other processes can only poll, so a busy queue in this one pauses this often to let them in.
const LONGEST_STREAK = 250;

export interface LockOptions {
  /** Milliseconds to wait for another process before `lock_timeout`. */
  lockTimeout?: number | undefined;
  /** How many of them have already been spent in another queue. */
  waited?: number | undefined;
}

class TimedQueue extends Queue {
  advancedAt = Number.NEGATIVE_INFINITY;
  pausedAt = now();
}

const queues = new Map<string, TimedQueue>();

/**
 * Runs the tasks of one key in the order of asking, and tells each how long it has waited. That
 * time restarts whenever the queue advances, so that a long queue alone causes no timeout.
 */
export function* inQueue<T>(
  key: string,
  waited: number,
  work: (waited: number, queue: TimedQueue) => Task<T>,
): Task<T> {
  const since = now() - waited;
  const queue = queues.get(key) ?? new TimedQueue();
  queues.set(key, queue);
  const { ahead, leave } = queue.join();
  let hasTimedOut = false;
  try {
    if (ahead) yield* settled(ahead);
    return yield* work(now() - Math.max(since, queue.advancedAt), queue);
  } catch (error) {
    hasTimedOut = hasCode(error, 'lock_timeout');
    throw error;
  } finally {
    leave();
    if (!hasTimedOut) queue.advancedAt = now();
    if (queue.isIdle) queues.delete(key);
  }
}

/** Gives the directory or the lock file, open and locked, or nothing if another holds the lock. */
function* tryLock(directory: Guard): Task<OpenFile | undefined> {
  let itself: OpenFile | undefined;
  try {
    itself = yield* direct.open(directory, '.', { read: true, directory: true }).run();
    if (yield* itself.tryLock()) return itself;
    itself.release();
    return undefined;
  } catch (error) {
    itself?.release();
    // NFS locks only files, and a directory may be unreadable. A shortage of descriptors or memory
    // must not lead to the lock file, because other writers would still lock the directory.
    if ((!itself && hasCode(error, 'EBADF')) || hasCode(error, 'EMFILE', 'ENFILE', 'ENOMEM'))
      throw error;
    return yield* takeLockFile(directory, LOCK_FILE, 0o666);
  }
}

function* whileLocked<T>(
  queue: TimedQueue,
  directory: Guard,
  timeout: number,
  work: () => Task<T>,
): Task<T> {
  if (queue.advancedAt - queue.pausedAt > LONGEST_STREAK) {
    yield* sleep(LONGEST_PAUSE);
    queue.pausedAt = now();
  }
  const deadline = now() + timeout;
  for (let tries = 1; ; tries++) {
    const held = yield* tryLock(directory);
    if (held) {
      try {
        return yield* work();
      } finally {
        if (held.stats.isFile()) yield* direct.unlink(directory, LOCK_FILE).attempt();
        held.release();
      }
    }
    if (now() >= deadline) {
      const message = `Another process keeps ${directory.path} locked, so nothing was written. Try again, or raise lockTimeout.`;
      throw new RootguardError('lock_timeout', message, { path: directory.path });
    }
    yield* sleep(1 + Math.random() * Math.min(tries, LONGEST_PAUSE - 1));
  }
}

/** Runs `work` while holding the lock on `directory`. It must not ask for that lock again. */
export function withLock<T>(directory: Guard, options: LockOptions, work: () => Task<T>): Task<T> {
  const timeout = options.lockTimeout ?? DEFAULT_TIMEOUT;
  return inQueue(directory.path, options.waited ?? 0, (waited, queue) =>
    whileLocked(queue, directory, timeout - waited, work),
  );
}
