// Running one operation on many entries of a tree.
import { type SystemError, systemError } from '../errors.js';
import type { Guard } from '../guard/guard.js';
import { failure } from '../guard/refusal.js';
import { under } from '../guard/spelling.js';
import { Records } from '../native/stats.js';
import { isFailure, isLink, type Request, type Result } from '../native/table.js';
import { batch, type Task } from '../native/task.js';

export interface Each<T> {
  request(item: T): Request;
  /** `records.stats(index)` is the request's stat record, if `withStats` asked for it. */
  result(item: T, result: Result, records: Records, index: number): void;
  /** Runs after each batch: the place to report progress or to throw on an abort. */
  between?: (() => void) | undefined;
  withStats?: boolean;
  inOrder?: boolean;
  /** Requests in one batch. Fewer bound the memory of those that return bytes. */
  size?: number;
}

// Small enough that passing a batch and its results holds the event loop for about a millisecond.
const BATCH_SIZE = 2048;

export function* each<T>(items: readonly T[], how: Each<T>): Task<void> {
  const size = how.size ?? BATCH_SIZE;
  const records = Records.sized(how.withStats ? Math.min(size, items.length) : 0);
  const options = { inOrder: how.inOrder, records: how.withStats ? records : undefined };
  for (let start = 0; start < items.length; start += size) {
    const some = items.slice(start, start + size);
    const results = yield* batch(
      some.map((item) => how.request(item)),
      options,
    );
    for (let i = 0; i < some.length; i++)
      how.result(some[i] as T, results[i] as Result, records, i);
    how.between?.();
  }
}

/** Whether a request on a listed entry failed. A link means that the tree changed meanwhile. */
export function hasFailed(result: Result): boolean {
  return isFailure(result) || isLink(result);
}

/** The error for a result that `hasFailed`. */
export function errorOf(result: Result, syscall: string, top: Guard, path: string): SystemError {
  const call = { syscall, path: under(top.path, path), origin: top };
  return isLink(result)
    ? systemError('ELOOP', call, 'it became a link while the tree was in use')
    : failure(result as number, call);
}
