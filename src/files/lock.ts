// The lock under which a directory's files are compared and replaced. It is the kernel's, so it
// binds other threads and processes and ends with its holder.
import { hasCode, RootguardError } from '../errors.js';
import type { Guard } from '../guard/guard.js';
import { failure } from '../guard/refusal.js';
import { addon } from '../native/addon.js';
import { latest } from '../native/stats.js';
import { Flag, type Handle, isFailure, Op, type Result, Stop } from '../native/table.js';
import { either, now, sleep, type Task } from '../native/task.js';

/** Stands in for a directory that cannot be locked itself. It exists only while it is held. */
export const LOCK_FILE = '.rootguard-lock';

const DEFAULT_TIMEOUT = 10_000;
const LONGEST_PAUSE = 6;
// Other processes can only poll, so a busy line here leaves them a gap this often.
const LONGEST_STREAK = 250;

export interface Patience {
  /** Milliseconds to wait for another process before `lock_timeout`. */
  lockTimeout?: number | undefined;
  /** How many of them have already been spent in another line. */
  waited?: number | undefined;
}

interface Line {
  /** Resolves when the last one in line is done. */
  end: Promise<void> | undefined;
  movedAt: number;
  restedAt: number;
}

const lines = new Map<string, Line>();

/** Runs the tasks of one key in the order of asking. Time in a line that moves is not waiting. */
export function* inTurn<T>(
  key: string,
  waited: number,
  work: (waited: number, line: Line) => Task<T>,
): Task<T> {
  const since = now() - waited;
  const line = lines.get(key) ?? { end: undefined, movedAt: since, restedAt: since };
  const ahead = line.end;
  let leave = (): void => {};
  const end = new Promise<void>((resolve) => {
    leave = resolve;
  });
  line.end = end;
  lines.set(key, line);
  let isStuck = false;
  try {
    if (ahead)
      yield* either<void>(
        () => {},
        (resolve) => ahead.then(resolve),
      );
    return yield* work(now() - Math.max(since, line.movedAt), line);
  } catch (error) {
    isStuck = hasCode(error, 'lock_timeout');
    throw error;
  } finally {
    if (!isStuck) line.movedAt = now();
    if (line.end === end) lines.delete(key);
    leave();
  }
}

/** Gives the handle that holds the lock, 0 if it is held elsewhere, or a failure. */
function* tryLock(directory: Guard, name: string, flags: number): Task<Handle | number> {
  const opened: Result = yield [Op.open, directory.handle, name, flags | Flag.Itself, 0o666];
  if (isFailure(opened)) return opened;
  const locked: number = yield [Op.lock, opened as Handle];
  if (locked === 1) return opened as Handle;
  addon.run(Op.close, opened as Handle);
  return locked;
}

function* tryLockFile(directory: Guard): Task<Handle | 0> {
  const held = yield* tryLock(directory, LOCK_FILE, Flag.Read | Flag.Write | Flag.Create);
  if (held === 0) return 0;
  if (typeof held === 'number') throw failure(held, { syscall: 'flock', path: directory.path });
  // The holder before us may have removed the name between our opening and our locking.
  const ours = (yield [Op.stat, held]) === 0 && latest().bigStats();
  const named = (yield [Op.stat, directory.handle, LOCK_FILE, Flag.Itself]) === 0;
  if (ours && named && ours.nlink > 0 && latest().bigStats().ino === ours.ino) return held;
  yield [Op.close, held];
  return 0;
}

function* holding<T>(directory: Guard, deadline: number, work: () => Task<T>): Task<T> {
  for (let tries = 1; ; tries++) {
    const own = yield* tryLock(directory, '.', Flag.Read | Flag.Directory);
    // NFS locks only files, and a directory may be unreadable. A mere shortage is no such reason.
    const usesFile = typeof own === 'number' && own < 0;
    if (usesFile) {
      const error = failure(own, { syscall: 'flock', path: directory.path });
      if (own === Stop.Closed || hasCode(error, 'EMFILE', 'ENFILE', 'ENOMEM')) throw error;
    }
    const held = usesFile ? yield* tryLockFile(directory) : own;
    if (typeof held !== 'number') {
      try {
        return yield* work();
      } finally {
        if (usesFile) yield [Op.unlink, directory.handle, LOCK_FILE];
        addon.run(Op.close, held);
      }
    }
    if (now() >= deadline) {
      const message = `Another process keeps ${directory.path} locked, so nothing was written. Try again, or raise lockTimeout.`;
      throw new RootguardError('lock_timeout', message, { path: directory.path });
    }
    yield* sleep(1 + Math.random() * Math.min(tries, LONGEST_PAUSE - 1));
  }
}

function* atHeadOfLine<T>(
  line: Line,
  directory: Guard,
  patience: number,
  work: () => Task<T>,
): Task<T> {
  if (line.movedAt - line.restedAt > LONGEST_STREAK) {
    yield* sleep(LONGEST_PAUSE);
    line.restedAt = now();
  }
  return yield* holding(directory, now() + patience, work);
}

/** Runs `work` while holding the lock on `directory`. It must not ask for that lock again. */
export function withLock<T>(directory: Guard, patience: Patience, work: () => Task<T>): Task<T> {
  const timeout = patience.lockTimeout ?? DEFAULT_TIMEOUT;
  return inTurn(directory.path, patience.waited ?? 0, (waited, line) =>
    atHeadOfLine(line, directory, timeout - waited, work),
  );
}
