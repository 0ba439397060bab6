// Giving an entry another name: rename, link and symlink. These could carry an entry out from
// under a rule, so each first compares the rules of the two places.
import { systemError } from '../errors.js';
import { toNative } from '../native/names.js';
import { Flag, isFailure, isLink, Op, type Operation, type Result, Stop } from '../native/table.js';
import type { Task } from '../native/task.js';
import { type AnyFlags, bitsOf } from './flags.js';
import type { Guard } from './guard.js';
import { describeLink, fromRoot, type LinkType } from './link-type.js';
import { attemptPair } from './pair.js';
import { isRefusal, type Refusal, refusal } from './refusal.js';
import { Route } from './route.js';
import type { Rule } from './rules.js';
import { Scope } from './scope.js';
import { under } from './spelling.js';

function movesRule(rule: Rule, call: Route): Refusal {
  const advice = `this would change what the rule "${rule.glob}" covers; only a regular file can take or leave that name`;
  return refusal(rule.kind === 'deny' ? 'denied' : 'read_only', call, advice, { rule: rule.glob });
}

function differenceOf(a: Scope, b: Scope): Rule | undefined {
  return a === b ? undefined : (a.ruleMissingFrom(b) ?? b.ruleMissingFrom(a));
}

/** A rule that would cover other entries beneath one name than beneath the other. */
function ruleBetween(from: Route, to: Route): Rule | undefined {
  const difference = differenceOf(from.scope, to.scope);
  if (difference || from.links + to.links === 0) return difference;
  return differenceOf(from.origin.scope.at(from.clean), to.origin.scope.at(to.clean));
}

function* move(operation: Operation, from: Route, to: Route, flags: number): Task<void> {
  // Nothing lies beneath a regular file, so the rules for such entries cannot matter to it.
  const conditions = (): number =>
    flags | (ruleBetween(from, to) ? Flag.File : 0) | (from.slash || to.slash ? Flag.Directory : 0);
  const result = yield* attemptPair(operation, from, to, conditions);
  if (result === Stop.NotFile) throw movesRule(ruleBetween(from, to) as Rule, from);
  from.check(result);
  if (operation === Op.rename) from.report('changed');
  to.report('changed');
}

/** With `exclusive`, it never replaces. `into` is the destination's guard. */
export function* rename(
  guard: Guard,
  source: string,
  dest: string,
  flags: AnyFlags = 0,
  into = guard,
): Task<void> {
  const from = new Route(guard, 'write', 'rename', source, dest, source);
  yield* move(Op.rename, from, new Route(into, 'write', 'rename', source, dest), bitsOf(flags));
}

/** Fails as the kernel does when a link is to be made at a path with a trailing slash. */
function* rejectSlash(place: Route): Task<void> {
  place.check(yield* place.climb());
  if (!place.slash) return;
  place.slash = false;
  place.check(yield* place.attempt(Op.stat, Flag.Itself));
  throw systemError('EEXIST', place);
}

export function* link(guard: Guard, source: string, dest: string): Task<void> {
  const from = new Route(guard, 'write', 'link', source, dest, source);
  const to = new Route(guard, 'write', 'link', source, dest);
  if (source.endsWith('/') || dest.endsWith('/')) {
    from.check(yield* from.attempt(Op.stat, Flag.Itself));
    yield* rejectSlash(to);
  }
  yield* move(Op.link, from, to, 0);
}

/** The scope of a link's target, if it is reached without another link. Refuses one outside. */
function* scopeOfTarget(guard: Guard, place: Route, target: string): Task<Scope> {
  const wanted = fromRoot(place, target);
  try {
    try {
      const end = new Route(guard, 'peek', 'symlink', wanted);
      yield* end.attempt(Op.access);
      if (!end.isClimbing) return end.links === 0 ? end.scope : Scope.free;
    } catch (error) {
      if (isRefusal(error) && error.reason === 'outside') throw error;
    }
    // The disk cannot say where it leads yet, so its spelling decides.
    new Route(guard.withScope(Scope.free), 'peek', 'symlink', under(guard.path, wanted));
  } catch (error) {
    if (!isRefusal(error) || error.reason !== 'outside') return Scope.free;
    throw refusal(
      'outside',
      place,
      `the link would lead outside the root; its target must lie beneath ${guard.path}`,
    );
  }
  return Scope.free;
}

export function* symlink(guard: Guard, target: string, path: string, type?: LinkType): Task<void> {
  const place = new Route(guard, 'write', 'symlink', target, path);
  if (target === '') throw systemError('ENOENT', place);
  yield* rejectSlash(place);
  for (;;) {
    // A relative target starts from the real parent, so that is found first.
    if (!isFailure(yield* place.attempt(Op.stat, Flag.Itself))) throw systemError('EEXIST', place);
    const rule = place.scope.ruleMissingFrom(
      guard.scope.unmatched,
      yield* scopeOfTarget(guard, place, target),
    );
    if (rule) throw movesRule(rule, place);
    const [flags, junction, says] = yield* describeLink(place, target, type);
    const result: Result = yield [
      Op.symlink,
      guard.handle,
      toNative(place.clean),
      flags,
      junction,
      0,
      toNative(says),
    ];
    if (!isLink(result)) {
      place.check(result);
      place.report('changed');
      return;
    }
    place.follow(result);
  }
}
