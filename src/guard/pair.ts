import { toNative } from '../native/names.js';
import { isLink, type Operation, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';
import { Failure } from './failure.js';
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
    const sourceStuck = yield* from.climb();
    if (sourceStuck) return sourceStuck;
    const stuck = yield* to.climb();
    // The kernel reports a fault in the first path first. Nothing can be moved or copied onto ".",
    // so trying that finds such a fault and changes nothing.
    const [dest, how] = stuck ? ['.', 0] : [toNative(to.clean), flags()];
    const result: Result = yield [
      operation,
      from.origin.handle,
      toNative(from.clean),
      how,
      x,
      y,
      to.origin.handle,
      dest,
    ];
    if (stuck && !isLink(result)) return Failure.of(result, from)?.isMissing ? result : stuck;
    if (!isLink(result)) return result;
    (result[2] ? to : from).follow(result);
  }
}
