// Looking at single entries through a guard, and changing their mode, owner and times.
import type { Stats } from 'node:fs';
import { errorName, systemError } from '../errors.js';
import { fromBytes } from '../native/names.js';
import { latest } from '../native/stats.js';
import { Flag, isFailure, Op, type Operation, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';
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

/** With Flag.Itself, this is lstat. */
export function* stat(guard: Guard, path: string, flags = 0): Task<Stats> {
  const route = routeToStat(guard, path, flags);
  route.check(yield* route.attempt(Op.stat, flags));
  return latest().stats();
}

export function* statIfPresent(guard: Guard, path: string, flags = 0): Task<Stats | undefined> {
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
