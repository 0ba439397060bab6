import type { Dirent, Stats } from 'node:fs';
import { hasCode } from '../errors.js';
import { failed } from '../guard/failure.js';
import { beneath } from '../guard/glob.js';
import type { Guard } from '../guard/guard.js';
import type { EntryType } from '../guard/listing.js';
import { lookUp } from '../guard/metadata.js';
import { isRefusal, publish } from '../guard/refusal.js';
import { Route } from '../guard/route.js';
import { isWithin } from '../guard/spelling.js';
import { within } from '../guard/within.js';
import type { Task } from '../native/task.js';
import { childPath, walk } from '../tree/walk.js';
import { wrongType } from './argument-errors.js';
import { type Options, toBoolean, toInteger, toObject, toPath } from './arguments.js';
import type { Member } from './forms.js';
import {
  ALL_BENEATH,
  type GlobPattern,
  type GlobSegment,
  matcherOf,
  parseGlob,
} from './glob-pattern.js';
import { routeToDirectory, toDirent } from './readdir.js';

const { basename, dirname, isAbsolute, join, normalize, posix, relative, resolve, sep } =
  process.getBuiltinModule('node:path');

// A directory entry's type is the top four bits of its mode.
const TYPE_OF_MODE = '?pc?d?b?f?l?s???';

/** A path to search from. */
interface Start {
  path: string;
  /** The pattern matches the path itself. */
  isMatch: boolean;
  /** The segments that its entries may match. */
  waiting: GlobSegment[];
  /** The real directories in which links were followed to get here. */
  passed: string[];
}

const isLast = ({ next }: GlobSegment): boolean => !next;
const isAllBeneath = ({ test }: GlobSegment): boolean => test === ALL_BENEATH;
const isNamed = ({ test, floats }: GlobSegment): boolean => typeof test === 'string' && !floats;

function toStrings(value: unknown, name: string): string[] {
  const list: unknown[] = typeof value === 'object' ? (value as unknown[]) : [value];
  if (!Array.isArray(list)) throw wrongType(name, 'an instance of Array', value);
  for (const item of list)
    if (typeof item !== 'string') throw wrongType(name, 'of type string', item);
  return list as string[];
}

class Search {
  readonly #found = new Map<string, string | Dirent>();
  readonly #cwd: string;
  readonly #withFileTypes: boolean;
  readonly #followsLinks: boolean;
  readonly #maxDepth: number;
  readonly #excludes: ((path: string, type: string) => unknown) | undefined;
  /** `dir/**` excludes what a directory holds, and leaves the directory to match by its name. */
  readonly #excludesContents: ((path: string) => boolean) | undefined;

  constructor(
    readonly guard: Guard,
    options: Options,
  ) {
    this.#cwd = toPath(options.cwd ?? '.', 'options.cwd') || '.';
    this.#withFileTypes = Boolean(options.withFileTypes);
    this.#followsLinks = toBoolean(options.followSymlinks ?? undefined, 'options.followSymlinks');
    const { exclude, maxDepth = Number.POSITIVE_INFINITY } = options;
    this.#maxDepth =
      maxDepth === Number.POSITIVE_INFINITY
        ? maxDepth
        : toInteger(maxDepth, 'options.maxDepth', 0, Number.MAX_SAFE_INTEGER);
    if (typeof exclude === 'function') {
      this.#excludes = (path, type) => exclude(this.#present(path, type));
    } else if (exclude !== undefined && exclude !== null) {
      if (!Array.isArray(exclude))
        throw wrongType('options.exclude', 'of type function or string[]', exclude);
      const matchers = toStrings(exclude, 'options.exclude').map((glob) => ({
        isAbsolute: isAbsolute(glob),
        matcher: matcherOf(normalize(glob).replace(/(?<=.)[\\/]$/, '')),
      }));
      const base = resolve(guard.path, this.#cwd);
      const matches = (path: string, ending: string): boolean => {
        const whole = resolve(base, path);
        return matchers.some((each) =>
          each.matcher.match((each.isAbsolute ? whole : relative(base, whole)) + ending),
        );
      };
      this.#excludes = (path) => matches(path, '');
      this.#excludesContents = (path) => matches(path, '/');
    }
  }

  *run(patterns: GlobPattern[]): Task<(string | Dirent)[]> {
    for (const pattern of patterns) {
      const { start: path, first } = pattern;
      const starts: Start[] = [
        { path, isMatch: !first, waiting: first ? [first] : [], passed: [] },
      ];
      for (const start of starts) yield* this.#search(pattern, start, starts);
    }
    return [...this.#found.values()];
  }

  #locate(path: string): string {
    return isAbsolute(path) ? path : `${this.#cwd}/${path}`;
  }

  #present(path: string, type: string): string | Dirent {
    if (!this.#withFileTypes) return normalize(path).toWellFormed();
    const whole = isAbsolute(path) ? normalize(path) : join(this.#cwd, path);
    return toDirent(basename(whole).toWellFormed(), type, dirname(whole).toWellFormed());
  }

  #depthOf(path: string): number {
    if (this.#maxDepth === Number.POSITIVE_INFINITY) return 0;
    const base = resolve(this.guard.path, this.#cwd);
    return relative(base, resolve(base, path))
      .split(sep)
      .filter((name) => name !== '..' && name !== '').length;
  }

  /** What lies at the start of a search. Only a pattern that itself points outside is refused. */
  *#look(path: string, isStart: boolean): Task<Stats | undefined> {
    let route: Route | undefined;
    try {
      route = new Route(this.guard, 'peek', 'glob', this.#locate(path));
      const found = yield* lookUp(route, { noFollow: true });
      if (failed(found) && this.guard.closed) throw found.toError();
      return failed(found) ? undefined : found;
    } catch (error) {
      if (hasCode(error, 'EBADF')) throw error;
      // A route exists once the path's own spelling has passed, so a later refusal is a link's.
      if (isStart && isRefusal(error) && error.reason === 'outside' && !route)
        throw publish(error, this.guard);
      return undefined;
    }
  }

  #add(path: string, type: string): void {
    if (this.#depthOf(path) <= this.#maxDepth) this.#found.set(path, this.#present(path, type));
  }

  /** Searches from `start`, and adds to `starts` where a ".." or a link leads on. */
  *#search({ slash }: GlobPattern, start: Start, starts: Start[]): Task<void> {
    const climb = (path: string, waiting: GlobSegment[]): void => {
      for (const { test, next } of waiting) {
        if (test !== '..') continue;
        const parent = posix.join(path, '..');
        starts.push({ ...start, path: parent, isMatch: !next, waiting: next ? [next] : [] });
      }
    };

    const isFirst = start === starts[0];
    const stats = yield* this.#look(start.path, isFirst);
    if (!stats) return;
    const type = TYPE_OF_MODE[stats.mode >> 12] as string;
    const mayBeExcluded = isFirst && start.path !== '.';
    if (mayBeExcluded && this.#excludes?.(start.path, type)) return;
    const route = yield* routeToDirectory(this.guard, this.#locate(start.path));
    const isOnlyDot = isFirst && start.path === '.';
    if (start.isMatch && (route || !slash) && !isOnlyDot) this.#add(start.path, type);
    if (mayBeExcluded && this.#excludesContents?.(start.path)) return;
    climb(start.path, start.waiting);
    if (!route || start.waiting.length === 0) return;
    if (start.waiting.some(isAllBeneath)) this.#add(start.path, type);

    const prefix = start.path === '.' ? '' : start.path.replace(/\/?$/, '/');
    const waitingIn = new Map([['', start.waiting]]);
    yield* within(this.guard, route, {}, (top) => {
      // A link has led back to where it was found, so `**` must not go round again.
      if (this.#followsLinks && start.passed.some((place) => isWithin(place, top.path))) {
        const named = start.waiting.filter((segment) => !isAllBeneath(segment));
        waitingIn.set(
          '',
          named.map((segment) => ({ ...segment, floats: false })),
        );
      }
      return walk(top, {
        unlisted() {
          // Node's glob passes over what it cannot read.
        },
        visit: (folder, name, entryType: EntryType, scope) => {
          if (scope.denied) return false;
          const waiting = waitingIn.get(folder.path) as GlobSegment[];
          const matched = waiting.filter(({ test }) =>
            typeof test === 'string' ? test === name : test.test(name),
          );
          const next = beneath(waiting, matched, !name.startsWith('.'));
          if (matched.length + next.length === 0) return false;
          const below = childPath(folder, name);
          const path = prefix + below;
          if (this.#excludes?.(path, entryType)) return false;
          if (entryType === 'd') {
            const isShut = this.#excludesContents?.(path);
            const isMatch = matched.some((each) => isLast(each) && !isAllBeneath(each));
            if (isMatch && !(isShut && slash)) this.#add(path, 'd');
            if (isShut) return false;
            if (next.some(isAllBeneath)) this.#add(path, 'd');
            climb(path, next);
            waitingIn.set(below, next);
            return next.length > 0 && this.#depthOf(path) < this.#maxDepth;
          }
          if (matched.some(isLast) && !slash) this.#add(path, entryType);
          if (entryType !== 'l') return false;
          // As in Node, a wildcard enters a link only under followSymlinks.
          const entering = this.#followsLinks ? matched : matched.filter(isNamed);
          const onward = this.#followsLinks ? next : beneath([], entering);
          const isMatch = slash && entering.some(isLast);
          const passed = [...start.passed, join(top.path, folder.path)];
          if (isMatch || onward.length > 0) starts.push({ path, isMatch, waiting: onward, passed });
          return false;
        },
      });
    });
  }
}

export const glob: Member = {
  required: 1,
  run(guard, patterns, options) {
    return new Search(guard, toObject(options)).run(
      toStrings(patterns, 'patterns').filter(Boolean).flatMap(parseGlob),
    );
  },
};
