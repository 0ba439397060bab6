// Making and removing single entries through a guard.
import { errorName, systemError } from '../errors.js';
import { toNative } from '../native/names.js';
import { Flag, isFailure, isLink, Op, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';
import type { Guard } from './guard.js';
import { Route } from './route.js';

const UP = /(?<=^|\/)\.\.(?=\/|$)/g;

function isNoEntry(result: Result): boolean {
  return isFailure(result) && errorName(result) === 'ENOENT';
}

export function* mkdir(guard: Guard, path: string, mode = 0o777): Task<void> {
  const route = new Route(guard, 'read', 'mkdir', path);
  for (;;) {
    route.check(yield* route.climb());
    // As on a read-only disk, a name that is taken says so first.
    const operation = route.mayWrite ? Op.mkdir : Op.stat;
    const result: Result = yield [
      operation,
      guard.handle,
      toNative(route.clean),
      Flag.Itself,
      mode,
    ];
    if (isLink(result)) {
      route.follow(result);
    } else if (operation === Op.mkdir) {
      route.check(result);
      route.report('changed');
      return;
    } else {
      if (isFailure(result)) route.demandWrite();
      throw systemError('EEXIST', route);
    }
  }
}

/** Makes a directory and its missing parents. Returns how many of the path's last names are new. */
export function* mkdirs(guard: Guard, path: string, mode = 0o777): Task<number> {
  const route = new Route(guard, 'read', 'mkdir', path);
  if (isNoEntry(yield* route.climb())) {
    for (const { index } of path.matchAll(UP)) {
      if (index > 0)
        yield* makeAlong(
          new Route(guard, 'read', 'mkdir', path, undefined, path.slice(0, index)),
          mode,
        );
    }
  }
  return yield* makeAlong(route, mode);
}

function* makeAlong(route: Route, mode: number): Task<number> {
  for (;;) {
    route.check(yield* route.climb());
    // As in Node, what a dangling link points to is never made.
    const most = route.mayWrite ? route.own : 0;
    const result: Result = yield [
      Op.mkdirs,
      route.origin.handle,
      toNative(route.clean),
      0,
      mode,
      most,
    ];
    if (isLink(result)) {
      route.follow(result);
      continue;
    }
    if (isNoEntry(result)) route.demandWrite();
    const made = Math.max(0, route.check(result) - (route.dots ? 1 : 0));
    if (made > 0) route.report('changed');
    return made;
  }
}

export function* unlink(guard: Guard, path: string): Task<void> {
  const route = new Route(guard, 'remove', 'unlink', path);
  route.check(yield* route.attempt(Op.unlink));
  route.report('changed');
}
