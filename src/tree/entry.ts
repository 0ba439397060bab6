// Clean paths, and calls on the entry of a tree that one names. No link is followed along it.
import { systemError } from '../errors.js';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Flags } from '../guard/flags.js';
import type { Guard } from '../guard/guard.js';
import { describeLink } from '../guard/link-type.js';
import type { EntryType } from '../guard/listing.js';
import { Route } from '../guard/route.js';
import { within } from '../guard/within.js';
import { Flag } from '../native/table.js';
import type { Task } from '../native/task.js';

/** The mode bits that give the owner full access. */
export const OWNER = 0o700;

/** Joins clean paths, either of which may be "". */
export function joinPaths(top: string, path: string): string {
  return top === '' || path === '' ? top + path : `${top}/${path}`;
}

/** The directory that a clean path lies in, which is "" for the top. */
export function parentOf(path: string): string {
  return path.slice(0, Math.max(path.lastIndexOf('/'), 0));
}

export function lastNameOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

/** The directories above clean paths, deepest first. */
export function directoriesAbove(paths: Iterable<string>): string[] {
  const found = new Set<string>();
  for (const path of paths) {
    for (let above = parentOf(path); above !== '' && !found.has(above); above = parentOf(above))
      found.add(above);
  }
  return [...found].sort().reverse();
}

/** The nearest of `tops` that a clean path lies at or beneath. */
export function topOf(tops: ReadonlySet<string>, path: string): string | undefined {
  for (let at = path; at !== ''; at = parentOf(at)) if (tops.has(at)) return at;
  return undefined;
}

/** Whether a clean path is `top` or lies beneath it. Every path lies beneath "". */
export function isAtOrBeneath(path: string, top: string): boolean {
  return top === '' || path === top || path.startsWith(`${top}/`);
}

export function isExecutable({ mode }: { mode: number }): boolean {
  return (mode & 0o100) !== 0;
}

/** The type of what lies at a clean path, if it can be reached through no link. */
export function* typeAt(guard: Guard, path: string): Task<EntryType | undefined> {
  const stats = yield* direct.stat(guard, path, { noFollow: true }).attempt();
  if (failed(stats) && (stats.isLink || stats.isMissing)) return undefined;
  if (failed(stats)) throw stats.toError();
  if (stats.isSymbolicLink()) return 'l';
  return stats.isDirectory() ? 'd' : stats.isFile() ? 'f' : '?';
}

/** Gives the owner back its access to these directories, where that can be done. */
export function* reclaim(
  top: direct.Directory,
  paths: readonly string[],
  flags: Flags,
): Task<void> {
  const opening: direct.DirectCall<void>[] = [];
  yield* direct.each(
    paths,
    (path) => direct.stat(top, path, flags),
    (path, stats) => {
      if (!failed(stats) && (stats.mode & OWNER) !== OWNER)
        opening.push(direct.chmod(top, path, stats.mode | OWNER, flags));
    },
  );
  yield* direct.attemptAll(opening);
}

/** The same for each directory along a clean path. */
export function* reclaimAlong(guard: Guard, path: string): Task<void> {
  let above = '';
  for (const name of path.split('/')) {
    above = joinPaths(above, name);
    yield* reclaim(guard, [above], { directory: true, sameMount: true });
  }
}

/** Runs `use` on the directory at a clean path that holds no link. */
export function inDirectory<T>(guard: Guard, path: string, use: (top: Guard) => Task<T>): Task<T> {
  const route = new Route(guard, 'read', 'open', path || '.');
  return within(guard, route, { noFollow: true }, (top) => {
    if (route.links > 0) throw systemError('ELOOP', route, 'it became a link while it was in use');
    return use(top);
  });
}

/** Makes a link that says `target`, wherever that leads. */
export function* makeLink(guard: Guard, path: string, target: string): Task<void> {
  const [kind] = yield* describeLink(new Route(guard, 'peek', 'symlink', path), target, undefined);
  yield* direct.symlink(guard, path, target, { toDirectory: kind === Flag.Directory }).run();
}
