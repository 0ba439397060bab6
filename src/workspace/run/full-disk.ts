// A command may fill the disk. Its run must still be able to stop, to resume and to be removed.
import { hasCode } from '../../errors.js';
import * as direct from '../../guard/direct.js';
import type { Guard } from '../../guard/guard.js';
import type { Task } from '../../native/task.js';
import type { Context } from './context.js';

const RESERVE = '.rootguard/reserve';
const RESERVE_SIZE = 64 * 1024;

export function isDiskFull(error: unknown): boolean {
  return [error, (error as Error | undefined)?.cause].some((each) =>
    hasCode(each, 'ENOSPC', 'EDQUOT'),
  );
}

/** Runs `write`, and once more after `free` if the disk is full. */
export async function despiteFullDisk<T>(
  write: () => Promise<T>,
  free: () => Promise<unknown>,
): Promise<T> {
  try {
    return await write();
  } catch (error) {
    if (!isDiskFull(error)) throw error;
    await free();
    return write();
  }
}

/** Sets a little space aside in a run's directory, for its state and record. */
export function* keepReserve(run: Guard): Task<void> {
  yield* direct.mkdir(run, '.rootguard', 0o700).attempt();
  // Random bytes, since a disk that compresses would set nothing aside for zeros.
  const bytes = process.getBuiltinModule('node:crypto').randomBytes(RESERVE_SIZE);
  yield* direct.createFile(run, RESERVE, bytes).attempt();
}

/** Runs `write`, with the run's reserve if the disk is full. */
export function usingReserve<T>(
  { runs }: Context,
  id: string,
  write: () => Promise<T>,
): Promise<T> {
  return despiteFullDisk(write, () =>
    runs.run((top) => direct.unlink(top, `${id}/${RESERVE}`).attempt()),
  );
}
