import { toNative } from '../native/names.js';
import { isLink, type Operation, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';
import type { Route } from './route.js';

/** Runs an operation on two entries. `flags` is asked anew whenever a link has changed a route. */
export function* attemptPair(
  operation: Operation,
  from: Route,
  to: Route,
  flags: () => number,
  x = 0,
  y = 0,
): Task<Result> {
  for (;;) {
    const stuck = (yield* from.climb()) || (yield* to.climb());
    if (stuck) return stuck;
    const result: Result = yield [
      operation,
      from.origin.handle,
      toNative(from.clean),
      flags(),
      x,
      y,
      to.origin.handle,
      toNative(to.clean),
    ];
    if (!isLink(result)) return result;
    (result[2] ? to : from).follow(result);
  }
}
