import { hasCode, systemError } from '../errors.js';
import * as direct from '../guard/direct.js';
import { Failure, failed, ifPresent, orThrow } from '../guard/failure.js';
import { bitsOf } from '../guard/flags.js';
import type { Guard } from '../guard/guard.js';
import { lookUp } from '../guard/metadata.js';
import { refusal, ruleRefusal } from '../guard/refusal.js';
import { Route } from '../guard/route.js';
import { ifAbandoned, isTemporary } from '../guard/temporary.js';
import { within } from '../guard/within.js';
import { Flag, isFailure, Op } from '../native/table.js';
import type { Task } from '../native/task.js';
import { OWNER } from './entry.js';
import { childPath, type WalkOptions, walk } from './walk.js';

export type RemoveOptions = Pick<WalkOptions, 'sameMount' | 'reclaim'>;

/**
 * Removes everything beneath `top`, or just the child named `only`. If a rule protects
 * any of it, nothing is removed. After any other failure the rest still goes, and then it throws.
 */
function* empty(top: Guard, call: Route, options: RemoveOptions, only?: string): Task<void> {
  const files: string[] = [];
  const directories: string[] = [];
  const unlisted = new Map<string, Error>();
  let firstError: Error | undefined;
  yield* walk(top, {
    ...options,
    unlisted: (folder, error) => unlisted.set(folder.path, error),
    visit(folder, name, type, scope) {
      if (only && folder.path === '' && name !== only) return false;
      // Temporary entries are denied too, but must not keep their directory alive.
      const isProtected = !scope.isWritable && !folder.scope.denied && !isTemporary(name);
      if (isProtected && !top.mayRemove(childPath(folder, name))) {
        throw ruleRefusal(scope, call, 'something beneath it');
      }
      (type === 'd' ? directories : files).push(childPath(folder, name));
      return true;
    },
  });

  const flags = { sameMount: options.sameMount };
  function check(path: string, failure: unknown): void {
    if (failed(failure) && failure.code !== 'ENOENT')
      firstError ??= unlisted.get(path) ?? failure.toError();
  }
  yield* direct.each(files, (path) => direct.unlink(top, path, flags), check);
  yield* direct.each(directories.reverse(), (path) => direct.rmdir(top, path, flags), check, {
    inOrder: true,
  });
  firstError ??= unlisted.get('');
  if (firstError) throw firstError;
}

/** Removes a temporary directory and all in it. The caller is its maker, or holds its lock. */
export function removeTemporaryTree(directory: Guard, name: string): Task<void> {
  return empty(
    directory,
    new Route(directory, 'read', 'rm', '.'),
    { sameMount: true, reclaim: true },
    name,
  );
}

/** Removes the temporary entries among `names`, in `directory`, whose makers are gone. */
export function* sweep(directory: Guard, names: readonly string[]): Task<void> {
  for (const name of names.filter(isTemporary)) {
    yield* ifAbandoned(directory.handle, name, (isDirectory) =>
      isDirectory ? removeTemporaryTree(directory, name) : direct.unlink(directory, name).attempt(),
    );
  }
}

function* sweepIfOnlyTemporary(directory: Guard): Task<void> {
  const listing = yield* direct.list(directory).attempt();
  if (!failed(listing) && listing.names.every(isTemporary)) yield* sweep(directory, listing.names);
}

function* checkRemovable(route: Route): Task<void> {
  route.check(yield* route.climb());
  if (route.dots) route.check(yield* route.attempt(Op.access));
  if (route.dots) throw systemError(route.dots === '.' ? 'EINVAL' : 'ENOTEMPTY', route);
  if (route.clean === '.')
    throw refusal('outside', route, 'the root itself cannot be removed, only what it holds');
}

/** Removes a directory that is empty, or that only looks so because a writer crashed in it. */
export function* removeDirectory(guard: Guard, path: string): Task<void> {
  const route = new Route(guard, 'remove', 'rmdir', path);
  yield* checkRemovable(route);
  let result = yield* route.attempt(Op.rmdir);
  if (hasCode(Failure.of(result, route), 'ENOTEMPTY', 'EEXIST')) {
    yield* within(guard, route, { noFollow: true }, sweepIfOnlyTemporary);
    result = yield* route.attempt(Op.rmdir);
  }
  route.check(result);
  route.report('changed');
}

/** Removes an entry and all beneath it, never following a link. ENOENT if there is none. */
export function* removeTree(guard: Guard, path: string, options: RemoveOptions = {}): Task<void> {
  const route = new Route(guard, 'remove', 'rm', path);
  yield* removeAt(guard, route, options);
  route.report('changed');
}

function* removeAt(guard: Guard, route: Route, options: RemoveOptions): Task<void> {
  yield* checkRemovable(route);
  // A trailing slash asks for a directory, but must not lead through a link.
  const { slash } = route;
  route.slash = false;
  const flags = { noFollow: true, sameMount: options.sameMount };
  if (!(yield* orThrow(lookUp(route, flags))).isDirectory()) {
    route.check(yield* route.attempt(Op.unlink, slash ? Flag.Directory : 0));
    return;
  }
  if (options.reclaim) yield* route.attempt(Op.chmod, bitsOf(flags) | Flag.Directory, OWNER);
  try {
    yield* within(guard, route, flags, (top) => empty(top, route, options));
  } catch (error) {
    // An empty directory can go even if it cannot be read.
    if (!hasCode(error, 'EACCES') || isFailure(yield* route.attempt(Op.rmdir))) throw error;
    return;
  }
  route.check(yield* route.attempt(Op.rmdir));
}

/** Removes what lies at `path`, if anything, entering no link and no mount. */
export function* discard(guard: Guard, path: string): Task<void> {
  yield* ifPresent(removeTree(guard, path, { sameMount: true, reclaim: true }));
}
