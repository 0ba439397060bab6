// Looking at single entries through a guard, and changing their mode, owner and times.
import type { Stats } from 'node:fs';
import { errorName, systemError } from '../errors.js';
import { fromBytes, toNative } from '../native/names.js';
import { latest } from '../native/stats.js';
import {
  Flag,
  isFailure,
  isLink,
  type LinkStop,
  Op,
  type Operation,
  type Result,
} from '../native/table.js';
import type { Task } from '../native/task.js';
import { Failure } from './failure.js';
import { type AnyFlags, bitsOf } from './flags.js';
import type { Guard } from './guard.js';
import { Route } from './route.js';
import { under } from './spelling.js';

const W_OK = 2;

/** Whether a result says that there is no such entry. */
export function isMissing(result: Result): boolean {
  return isFailure(result) && (errorName(result) === 'ENOENT' || errorName(result) === 'ENOTDIR');
}

export function routeToStat(guard: Guard, path: string, flags: number): Route {
  return new Route(guard, 'read', flags & Flag.Itself ? 'lstat' : 'stat', path);
}

/** Follows a route to its end and gives the entry's stats. Failures are returned, refusals thrown. */
export function* lookUp(route: Route, flags?: AnyFlags): Task<Stats | Failure> {
  return Failure.of(yield* route.attempt(Op.stat, bitsOf(flags)), route) ?? latest().stats();
}

function destinationOf({ origin, clean }: Route, [after, says]: LinkStop): string {
  const names = clean.split('/');
  const rest = names.splice(names.length - after);
  const parent = under(origin.spellings[0] as string, names.slice(0, -1).join('/'));
  return under(under(parent, fromBytes(says)), rest.join('/'));
}

/**
 * Like `lookUp`, for a caller with several roots. Before each link is followed, `onLink` learns the
 * absolute path that the route goes on to, and undefined once that has proved to lie inside.
 */
export function* trace(
  route: Route,
  flags: AnyFlags,
  onLink: (destination: string | undefined) => void,
): Task<Stats | Failure> {
  for (;;) {
    const result: Result =
      (yield* route.climb()) ||
      (yield [Op.stat, route.origin.handle, toNative(route.clean), bitsOf(flags)]);
    if (!isLink(result)) return Failure.of(result, route) ?? latest().stats();
    onLink(destinationOf(route, result));
    route.follow(result);
    onLink(undefined);
  }
}

/** With `noFollow`, this is lstat. */
export function* stat(guard: Guard, path: string, how?: AnyFlags): Task<Stats> {
  const flags = bitsOf(how);
  const route = routeToStat(guard, path, flags);
  route.check(yield* route.attempt(Op.stat, flags));
  return latest().stats();
}

export function* statIfPresent(
  guard: Guard,
  path: string,
  how?: AnyFlags,
): Task<Stats | undefined> {
  const flags = bitsOf(how);
  const route = routeToStat(guard, path, flags);
  const result = yield* route.attempt(Op.stat, flags);
  if (isMissing(result)) return undefined;
  route.check(result);
  return latest().stats();
}

export function* access(guard: Guard, path: string, mode: number): Task<void> {
  const route = new Route(guard, 'read', 'access', path);
  route.check(yield* route.attempt(Op.access, 0, mode));
  if (mode & W_OK) route.demandWrite();
}

export function* readlink(guard: Guard, path: string): Task<string> {
  const route = new Route(guard, 'read', 'readlink', path);
  route.check(yield* route.climb());
  if (route.slash) {
    route.check(yield* route.attempt(Op.stat));
    throw systemError('EINVAL', route);
  }
  return fromBytes(route.check<string | Buffer>(yield* route.attempt(Op.readlink, Flag.Text)));
}

/** The absolute path of an entry, with no link in it. */
export function* realpath(guard: Guard, path: string, syscall = 'realpath'): Task<string> {
  const route = new Route(guard, 'read', syscall, path);
  route.check(yield* route.attempt(Op.access));
  return under(guard.path, route.clean);
}

/** chmod, chown or utimes, with that operation's arguments. */
export function* change(
  guard: Guard,
  operation: Operation,
  syscall: string,
  path: string,
  flags: number,
  x: number,
  y = 0,
): Task<void> {
  const route = new Route(guard, 'write', syscall, path);
  route.check(yield* route.attempt(operation, flags | guard.inPlace, x, y));
}

export function chmod(guard: Guard, path: string, mode: number): Task<void> {
  return change(guard, Op.chmod, 'chmod', path, 0, mode);
}
