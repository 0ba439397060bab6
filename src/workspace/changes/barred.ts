// Changes that are never written to a source: a repository in any form, a link that leads out or
// into one, and anything bound for the workspaces directory.
import { hasCode } from '../../errors.js';
import {
  isGitDirectoryPart,
  mayBeGitDirectory,
  mayBeInDotGit,
  plainName,
} from '../../git/names.js';
import * as direct from '../../guard/direct.js';
import { failed } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import { reach } from '../../guard/metadata.js';
import { isRefusal } from '../../guard/refusal.js';
import { Route } from '../../guard/route.js';
import type { Scope } from '../../guard/scope.js';
import { parse } from '../../guard/spelling.js';
import type { Task } from '../../native/task.js';
import {
  directoriesAbove,
  inDirectory,
  joinPaths,
  lastNameOf,
  parentOf,
} from '../../tree/entry.js';
import type { Leaf } from '../../tree/hash.js';
import type { Baseline } from '../inputs/baseline.js';
import type { SourceTree } from '../inputs/source.js';

/** A change, in as much detail as decides whether it may be written. */
interface Candidate {
  path: string;
  after: Pick<Leaf, 'type' | 'target'> | undefined;
}

type Entries = [name: string, type: string][];

/** The path that a link's target spells, if that lies inside whichever names are links. */
function spelledBy(path: string, target: string): string | undefined {
  const { absolute, names, invalid } = parse(target);
  const steps = names.filter((name) => name !== '' && name !== '.');
  const up = steps.lastIndexOf('..') + 1;
  const above = path.split('/').slice(0, -1);
  if (absolute || invalid || target === '' || up > above.length) return undefined;
  // After a name that is a link, or later becomes one, ".." could lead anywhere.
  if (steps.slice(0, up).some((name) => name !== '..')) return undefined;
  return [...above.slice(0, above.length - up), ...steps.slice(up)].join('/') || '.';
}

/** Where a path ends in a tree, through its links. Undefined if it leaves it or meets a rule. */
function* endOf(tree: Guard, scope: Scope, path: string): Task<string | undefined> {
  try {
    const route = new Route(tree.withScope(scope), 'peek', 'symlink', path);
    yield* reach(route);
    return route.clean;
  } catch (error) {
    if (isRefusal(error) || hasCode(error, 'ELOOP')) return undefined;
    throw error;
  }
}

/** The paths that a link leads to in the source and in the copy. Undefined if it is unsafe. */
function* destinationsOf(baseline: Baseline, source: SourceTree, path: string, target: string) {
  const { run, name } = baseline;
  const scope = run.scope.at(`work/${name}`);
  const spelled = spelledBy(path, target);
  // A link named like a directory on the way to a protected entry would stand in for that entry.
  if (spelled === undefined || scope.at(path).ruleMissingFrom(scope.unmatched, scope.at(spelled)))
    return undefined;
  const ends = [
    spelled,
    yield* endOf(source.guard, scope, spelled),
    yield* inDirectory(run.guard, `work/${name}`, (copy) => endOf(copy, scope, spelled)),
  ];
  return ends.includes(undefined) ? undefined : (ends as string[]);
}

/** Whether a path lies in a git directory of the source, or would help to make one. */
function* inGitDirectories(source: Guard, written: Entries, others: string[]) {
  const above = directoriesAbove([...written.map(([path]) => path), ...others]);
  const directories = [...new Set(['', ...above, ...others.filter((path) => path !== '.')])];
  const listings = yield* direct.attemptAll(directories.map((path) => direct.list(source, path)));
  const present = new Map<string, Entries>();
  for (const [i, listing] of listings.entries()) {
    if (failed(listing) && !listing.isMissing && !listing.isLink) throw listing.toError();
    const entries = failed(listing)
      ? []
      : listing.names.map((name, at) => [name, listing.types[at]]);
    const key = plainName(directories[i] as string);
    present.set(key, [...(present.get(key) ?? []), ...(entries as Entries)]);
  }
  // Deletions are left aside, since an apply may be cut short before it comes to them.
  const planned = new Map([...present].map(([key, entries]) => [key, [...entries]]));
  const parents = directoriesAbove(written.map(([path]) => path)).map((path) => [path, 'd']);
  for (const [path, type] of [...written, ...parents] as Entries)
    planned.get(plainName(parentOf(path)))?.push([lastNameOf(path), type]);
  const among = (all: Map<string, Entries>): Set<string> =>
    new Set([...all].filter(([, entries]) => mayBeGitDirectory(entries)).map(([key]) => key));
  const [existing, coming] = [among(present), among(planned)];
  return (path: string): boolean => {
    const names = plainName(path).split('/');
    return [...names, undefined].some((next, depth) => {
      const directory = names.slice(0, depth).join('/');
      return existing.has(directory) || (coming.has(directory) && isGitDirectoryPart(next ?? ''));
    });
  };
}

/** The paths of those candidates that must not be written. */
export function* barredAmong(
  baseline: Baseline,
  source: SourceTree,
  candidates: readonly Candidate[],
): Task<Set<string>> {
  const barred = new Set<string>();
  const reached: [path: string, places: string[]][] = [];
  const written: Entries = [];
  for (const { path, after } of candidates) {
    const place = joinPaths(source.path, path);
    const ends =
      after?.target === undefined
        ? []
        : yield* destinationsOf(baseline, source, path, after.target);
    if (!ends || [place, ...ends].some((each) => mayBeInDotGit(each) || source.isOurs(each))) {
      barred.add(path);
      continue;
    }
    reached.push([path, [place, ...ends]]);
    if (after) written.push([place, after.type]);
  }
  const isInGit = yield* inGitDirectories(
    source.guard,
    written,
    reached.flatMap(([, places]) => places),
  );
  for (const [path, places] of reached) if (places.some(isInGit)) barred.add(path);
  return barred;
}
