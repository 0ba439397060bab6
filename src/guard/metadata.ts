// Looking at single entries through a guard, and changing their mode, owner and times.

import type { BigIntStats, Stats } from 'node:fs';
import { systemError } from '../errors.js';
import { fromBytes, toNative } from '../native/names.js';
import { latest, Records } from '../native/stats.js';
import { Flag, isFailure, isLink, type LinkStop, Op, type Result } from '../native/table.js';
import type { Task } from '../native/task.js';
import { type Change, operationOf } from './change.js';
import { Failure, failed, orThrow } from './failure.js';
import { type AnyFlags, bitsOf, type Flags } from './flags.js';
import type { Guard } from './guard.js';
import { Route } from './route.js';
import { under, underClean } from './spelling.js';

const W_OK = 2;
const VOLUME_FIELDS = [
  'type',
  'bsize',
  'blocks',
  'bfree',
  'bavail',
  'files',
  'ffree',
  'frsize',
] as const;

export type AnyStats = Stats | BigIntStats;
export type Volume = Record<(typeof VOLUME_FIELDS)[number], bigint>;

/** Follows a route to its end and gives the entry's stats. Failures are returned, refusals thrown. */
export function lookUp(route: Route, flags?: AnyFlags): Task<Stats | Failure>;
export function lookUp(route: Route, flags: AnyFlags, bigint: true): Task<BigIntStats | Failure>;
export function lookUp(route: Route, flags: AnyFlags, bigint: boolean): Task<AnyStats | Failure>;
export function* lookUp(route: Route, flags?: AnyFlags, bigint = false): Task<AnyStats | Failure> {
  const result = yield* route.attempt(Op.stat, bitsOf(flags));
  return Failure.of(result, route) ?? statsIn(latest(), bigint);
}

function statsIn(records: Records, bigint: boolean): AnyStats {
  return bigint ? records.bigStats() : records.stats();
}

/** Stats in which every field is 0, as Node gives for a watched file that is missing. */
export function emptyStats(bigint: boolean): AnyStats {
  return statsIn(Records.sized(1), bigint);
}

/** Follows a route to its end, and says whether an entry is there. Refusals are thrown. */
export function* reach(route: Route, flags?: AnyFlags): Task<boolean> {
  return !isFailure(yield* route.attempt(Op.access, bitsOf(flags)));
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

export function routeToStat(guard: Guard, path: string, flags: Flags): Route {
  return new Route(guard, 'read', flags.noFollow ? 'lstat' : 'stat', path);
}

/** With `noFollow`, this is lstat. */
export function* stat(guard: Guard, path: string, flags: Flags = {}): Task<Stats> {
  return yield* orThrow(lookUp(routeToStat(guard, path, flags), flags));
}

export function* statIfPresent(
  guard: Guard,
  path: string,
  flags: Flags = {},
): Task<Stats | undefined> {
  const found = yield* lookUp(routeToStat(guard, path, flags), flags);
  if (!failed(found)) return found;
  if (found.isMissing) return undefined;
  throw found.toError();
}

export function* tryAccess(guard: Guard, path: string, mode: number): Task<Failure | undefined> {
  const route = new Route(guard, 'read', 'access', path);
  const failure = Failure.of(yield* route.attempt(Op.access, 0, mode), route);
  if (!failure && mode & W_OK) route.demandWrite();
  return failure;
}

export function* tryReadlink(guard: Guard, path: string): Task<string | Failure> {
  const route = new Route(guard, 'read', 'readlink', path);
  if (route.isClimbing) route.check(yield* route.climb());
  if (route.slash) {
    route.check(yield* route.attempt(Op.stat));
    throw systemError('EINVAL', route);
  }
  const result = yield* route.attempt(Op.readlink, Flag.Text);
  return Failure.of(result, route) ?? fromBytes(result as string | Buffer);
}

export function readlink(guard: Guard, path: string): Task<string> {
  return orThrow(tryReadlink(guard, path));
}

/** The absolute path of an entry, with no link in it. */
export function* realpath(guard: Guard, path: string, syscall = 'realpath'): Task<string> {
  const route = new Route(guard, 'read', syscall, path);
  route.check(yield* route.attempt(Op.access));
  return underClean(guard.path, route.clean);
}

export function* statfs(guard: Guard, path: string): Task<Volume> {
  const route = new Route(guard, 'read', 'statfs', path);
  route.check(yield* route.attempt(Op.statfs));
  return volumeIn(latest());
}

export function volumeIn(records: Records, index = 0): Volume {
  const fields = records.bigFields(index);
  return Object.fromEntries(VOLUME_FIELDS.map((name, i) => [name, fields[i]])) as Volume;
}

export function* change(
  guard: Guard,
  syscall: string,
  path: string,
  to: Change,
  flags?: AnyFlags,
): Task<void> {
  const route = new Route(guard, 'write', syscall, path);
  const [operation, x, y] = operationOf(to);
  route.check(yield* route.attempt(operation, bitsOf(flags) | guard.inPlace, x, y));
  route.report('changed');
}

export function chmod(guard: Guard, path: string, mode: number): Task<void> {
  return change(guard, 'chmod', path, { mode });
}
