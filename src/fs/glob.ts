import type { Dirent, Stats } from 'node:fs';
import { hasCode } from '../errors.js';
import { failed } from '../guard/failure.js';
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
import { ANY_DEPTH, type GlobPattern, matcherOf, parseGlob } from './glob-pattern.js';
import { routeToDirectory, toDirent } from './readdir.js';

const { basename, dirname, isAbsolute, join, normalize, posix, relative, resolve, sep } =
  process.getBuiltinModule('node:path');

// A directory entry's type is the top four bits of its mode.
const TYPE_OF_MODE = '?pc?d?b?f?l?s???';

/** A directory to search from, and the segments that its entries may match. */
interface Front {
  path: string;
  positions: number[];
  /** The real directories in which links were followed to get here. */
  passed: string[];
}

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
        matcher: matcherOf(normalize(glob)),
      }));
      const base = resolve(guard.path, this.#cwd);
      this.#excludes = (path, type) => {
        const whole = resolve(base, path);
        const slash = type === 'd' ? '/' : '';
        return matchers.some((each) =>
          each.matcher.match((each.isAbsolute ? whole : relative(base, whole)) + slash),
        );
      };
    }
  }

  *run(patterns: GlobPattern[]): Task<(string | Dirent)[]> {
    for (const pattern of patterns) {
      const fronts: Front[] = [{ path: pattern.start, positions: [0], passed: [] }];
      for (const front of fronts) yield* this.#search(pattern, front, fronts);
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

  *#search(pattern: GlobPattern, front: Front, fronts: Front[]): Task<void> {
    const { segments } = pattern;
    // Adds the positions after each `**`, which may match nothing, and hands ".." on to the parent.
    const spread = (path: string, positions: number[]): number[] => {
      const all = new Set(positions);
      for (const at of all) {
        if (segments[at] === ANY_DEPTH) all.add(at + 1);
        if (segments[at] === '..')
          fronts.push({ ...front, path: posix.join(path, '..'), positions: [at + 1] });
      }
      return [...all];
    };
    const add = (path: string, type: string): void => {
      if (this.#depthOf(path) <= this.#maxDepth) this.#found.set(path, this.#present(path, type));
    };

    const stats = yield* this.#look(front.path, front === fronts[0]);
    const type = stats ? (TYPE_OF_MODE[stats.mode >> 12] as string) : '?';
    if (!stats || (front.path !== '.' && front === fronts[0] && this.#excludes?.(front.path, type)))
      return;
    const route = yield* routeToDirectory(this.guard, this.#locate(front.path));
    const first = spread(front.path, front.positions);
    const isPlain = front.positions.includes(segments.length) && !pattern.slash;
    const isOnlyDot = front.path === '.' && segments.length === 0;
    if (first.includes(segments.length) && (route || isPlain) && !isOnlyDot) add(front.path, type);
    if (!route || first.every((at) => at === segments.length)) return;

    const prefix = front.path === '.' ? '' : front.path.replace(/\/?$/, '/');
    const waiting = new Map([['', first]]);
    yield* within(this.guard, route, {}, (top) => {
      const isLoop = front.passed.some((place) => isWithin(place, top.path));
      if (isLoop && this.#followsLinks)
        waiting.set(
          '',
          first.filter((at) => segments[at] !== ANY_DEPTH),
        );
      return walk(top, {
        unlisted() {
          // Node's glob passes over what it cannot read.
        },
        visit: (folder, name, entryType: EntryType, scope) => {
          if (scope.denied) return false;
          const matched: number[] = [];
          const deeper: number[] = [];
          for (const at of waiting.get(folder.path) as number[]) {
            const segment = segments[at];
            if (segment !== ANY_DEPTH) {
              if (typeof segment === 'string' ? segment === name : segment?.test(name))
                matched.push(at + 1);
            } else if (!name.startsWith('.')) {
              deeper.push(at);
            }
          }
          if (matched.length + deeper.length === 0) return false;
          const below = childPath(folder, name);
          const path = prefix + below;
          if (this.#excludes?.(path, entryType)) return false;
          if (entryType === 'd') {
            const next = spread(path, [...matched, ...deeper]);
            if (next.includes(segments.length)) add(path, entryType);
            waiting.set(below, next);
            return next.some((at) => at < segments.length) && this.#depthOf(path) < this.#maxDepth;
          }
          const ends = matched.includes(segments.length) || deeper.includes(segments.length - 1);
          if (ends && !pattern.slash) add(path, entryType);
          if (entryType !== 'l') return false;
          // As in Node, a wildcard enters a link only under followSymlinks.
          const isNamed = (next: number): boolean =>
            typeof segments[next - 1] === 'string' && segments[next - 2] !== ANY_DEPTH;
          const positions = (
            this.#followsLinks ? [...matched, ...deeper] : matched.filter(isNamed)
          ).filter((at) => at < segments.length || pattern.slash);
          if (positions.length > 0)
            fronts.push({
              path,
              positions,
              passed: [...front.passed, join(top.path, folder.path)],
            });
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
