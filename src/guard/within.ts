import type { Task } from '../native/task.js';
import type { AnyFlags } from './flags.js';
import type { Guard } from './guard.js';
import type { Route } from './route.js';

/** Opens the directory at the end of `route` as a guard of its own, for as long as `use` runs. */
export function* within<T>(
  guard: Guard,
  route: Route,
  flags: AnyFlags,
  use: (top: Guard) => Task<T>,
): Task<T> {
  const top = yield* guard.enter(route, flags);
  try {
    return yield* use(top);
  } finally {
    top.close();
  }
}
