import { type Call, systemError } from '../errors.js';
import { canonical, fromBytes, toNative } from '../native/names.js';
import {
  Flag,
  type Handle,
  isFailure,
  isLink,
  type LinkStop,
  Op,
  type Operation,
  type Result,
  Stop,
} from '../native/table.js';
import type { Task } from '../native/task.js';
import { isProbe } from './probe.js';
import { failure, refusal, ruleRefusal, type Witness } from './refusal.js';
import type { Scope } from './scope.js';
import { isClean, isSameAncestor, namesOf, parse, underClean } from './spelling.js';

const MOST_LINKS = 40;
const LONGEST_PATH = 256 * 1024;
// Far beyond any file system's limit, and short enough that matching rules stays cheap.
const LONGEST_NAME = 1024;
// Each ".." may cost a system call, so such a path keeps the kernel's own limit.
const LONGEST_CLIMB = 4096;
const SEARCH = 1;

/** What a route needs to know of its root. */
export interface Origin extends Witness {
  readonly handle: Handle;
  readonly scope: Scope;
  /** The real path, and then any other absolute spelling that the root was opened with. */
  readonly spellings: readonly string[];
  /** Why nothing can be changed any more, if so. */
  readonly sealed: string | undefined;
  /** Whether the entry at a clean path may be removed although it cannot be changed. */
  mayRemove?(path: string): boolean;
}

/** A peek is a read that rootguard makes for itself: its refusals are not published. */
export type Need = 'peek' | 'read' | 'write' | 'remove';

/**
 * The resolver: one path on its way to an entry. It judges the path by the rules, and again each
 * time the addon reports a link. It never looks before it acts, so there is nothing to race.
 */
export class Route implements Call {
  /** The rules for the entry, under every path that has led to it. */
  scope!: Scope;
  /** The path ends in a slash, so its entry must be a directory. */
  slash = false;
  /** The "." or ".." that the path ends in, if any. */
  dots: string | undefined;
  /** How many links have been followed. */
  links = 0;
  /** How many of the last names are the caller's own, and not from a link. */
  own = Number.POSITIVE_INFINITY;
  /** The names still to come, last first, while `#clean` is only the part before a "..". */
  #rest: string[] | undefined;
  #clean = '.';
  /** Why the last climb ended early. */
  #stuck: number = Stop.Unclean;

  /** Errors name `path` and `dest`, which are as the caller wrote them. */
  constructor(
    readonly origin: Origin,
    readonly need: Need,
    readonly syscall: string,
    readonly path: string,
    readonly dest: string | undefined = undefined,
    wanted: string = dest ?? path,
  ) {
    const root = origin.spellings[0] as string;
    const inside = wanted.charCodeAt(root.length) === 0x2f && wanted.startsWith(root);
    const relative = inside ? wanted.slice(root.length + 1) : wanted;
    if (relative.length <= LONGEST_NAME && isClean(relative)) this.#arrive(relative);
    else this.#take(wanted, [], []);
  }

  /**
   * The clean path beneath the root that the addon is given. After success it holds no link. A route
   * that could not get past a ".." or a loop has none, and throws why.
   */
  get clean(): string {
    if (this.#rest) throw failure(this.#stuck, this);
    return this.#clean;
  }

  /** Whether a ".." is still to be resolved, so that `scope` is not final. */
  get isClimbing(): boolean {
    return this.#rest !== undefined;
  }

  /** Runs an operation on the entry. Failures are returned, and refusals thrown. */
  *attempt(
    operation: Operation,
    flags = 0,
    x = 0,
    y = 0,
    data?: string | Uint8Array,
  ): Task<Result> {
    for (;;) {
      const stuck = this.#rest ? yield* this.climb() : 0;
      if (stuck < 0) return stuck;
      const { handle } = this.origin;
      const path = toNative(this.#clean);
      const how = this.slash ? (flags | Flag.Directory) & ~Flag.Itself : flags;
      const result: Result = yield data === undefined
        ? [operation, handle, path, how, x, y]
        : [operation, handle, path, how, x, y, data];
      if (!isLink(result)) return result;
      this.follow(result);
    }
  }

  /** Gives a result back, unless it is a failure, which it throws. */
  check<T extends Result = number>(result: Result): T {
    if (isFailure(result)) throw failure(result, this);
    return result as T;
  }

  /** Resolves each ".." as the kernel does, from where the names before it lead. 0 or a failure. */
  *climb(): Task<number> {
    while (this.#rest) {
      if (this.links > MOST_LINKS) return this.#stuck;
      const result: Result = yield [
        Op.access,
        this.origin.handle,
        toNative(this.#clean),
        Flag.Directory,
        SEARCH,
      ];
      if (isFailure(result)) {
        this.#stuck = result;
        return result;
      }
      if (isLink(result)) this.follow(result);
      else this.#proceed(this.#clean.split('/'), this.#rest, 0);
    }
    return 0;
  }

  follow([after, says]: LinkStop): void {
    if (++this.links > MOST_LINKS) {
      this.#stuck = systemError('ELOOP', this).errno;
      this.#rest = [];
      return;
    }
    const names = this.#clean.split('/');
    const rest = this.#rest ?? (this.slash ? [''] : []);
    if (!this.#rest) this.own = Math.min(this.own, after);
    for (let i = 0; i < after; i++) rest.push(names.pop() as string);
    names.pop();
    this.#take(fromBytes(says), names, rest);
  }

  /** Goes on along `path` from the real directories `names`; `rest` comes after it. */
  #take(path: string, names: string[], rest: string[]): void {
    if (path === '') throw systemError('ENOENT', this);
    if (path.length > LONGEST_PATH) throw systemError('ENAMETOOLONG', this);
    const spelt = parse(canonical(path));
    if (path.length >= LONGEST_CLIMB && spelt.names.includes('..'))
      throw systemError('ENAMETOOLONG', this);
    if (spelt.invalid && (this.need === 'write' || !spelt.mayLookUp))
      throw refusal('invalid_name', this, spelt.invalid);
    for (const name of spelt.names.reverse()) {
      if (name.length > LONGEST_NAME) throw systemError('ENAMETOOLONG', this);
      rest.push(name);
    }
    if (!spelt.absolute) this.#proceed(names, rest, 0);
    else
      this.#proceed(
        [],
        rest,
        this.#skipAlias(rest) ? 0 : namesOf(this.origin.spellings[0] as string).length,
      );
  }

  /** Drops one of the root's other spellings from the front of an absolute path. */
  #skipAlias(rest: string[]): boolean {
    return this.origin.spellings.slice(1).some((spelling) => {
      let at = rest.length;
      const matches = namesOf(spelling).every((name) => {
        do at--;
        while (rest[at] === '' || rest[at] === '.');
        return isSameAncestor(rest[at], name);
      });
      if (matches) rest.length = at;
      return matches;
    });
  }

  /**
   * Moves names from `rest` to `names`, which are real directories so far, up to the first ".."
   * that the disk has to decide. `above` counts levels above the root, which are known by name.
   */
  #proceed(names: string[], rest: string[], above: number): void {
    const last = rest.find(Boolean);
    const slash = rest[0] === '';
    let ancestors: string[] | undefined;
    let real = names.length;
    for (let name = rest.pop(); name !== undefined; name = rest.pop()) {
      if (name === '' || name === '.') continue;
      if (name === '..' && names.length > real) {
        rest.push(name);
        this.#pause(names.join('/'), rest);
        return;
      }
      if (name === '..' && names.length > 0) {
        names.pop();
        real--;
      } else if (name === '..' || above > 0) {
        ancestors ??= namesOf(this.origin.spellings[0] as string);
        if (name === '..') above = Math.min(above + 1, ancestors.length);
        else if (!isSameAncestor(name, ancestors.at(-above--))) throw this.#outside();
      } else {
        names.push(name);
      }
    }
    if (above > 0) throw this.#outside();
    this.#rest = undefined;
    this.dots = last === '.' || last === '..' ? last : undefined;
    // A final "." makes the addon treat the name before it as a directory to enter.
    if (this.dots || names.length === 0) names.push('.');
    this.slash = slash && names.at(-1) !== '.';
    this.#arrive(names.join('/'));
  }

  #pause(prefix: string, rest: string[]): void {
    const scope = this.origin.scope.at(prefix);
    if (scope.denied) throw ruleRefusal(scope, this);
    this.#clean = prefix;
    this.#rest = rest;
  }

  #arrive(clean: string): void {
    const scope = this.origin.scope.at(clean);
    this.#clean = clean;
    this.scope = this.scope ? this.scope.and(scope) : scope;
    if (scope.denied) throw ruleRefusal(scope, this);
    const isExempt = this.need === 'remove' && this.links === 0 && this.origin.mayRemove?.(clean);
    if ((this.need === 'write' || this.need === 'remove') && !isExempt) this.demandWrite();
  }

  /** Tells the root's observer, if it has one, what a call has done to the entry. */
  report(what: 'changed' | 'opened'): void {
    const { observer, spellings } = this.origin;
    if (this.need !== 'peek') observer?.[what]?.(underClean(spellings[0] as string, this.#clean));
  }

  get mayWrite(): boolean {
    return this.scope.isWritable && !this.origin.sealed;
  }

  /** Refuses unless the entry may be changed. */
  demandWrite(): void {
    if (!this.scope.isWritable) throw ruleRefusal(this.scope, this);
    const { sealed } = this.origin;
    if (sealed) throw refusal('read_only', this, sealed);
  }

  #outside(): Error {
    const subject = this.links > 0 ? 'a link on the way leads' : 'it lies';
    const { spellings } = this.origin;
    const advice = `${subject} outside the root; only paths beneath ${spellings[0]} can be used`;
    const onlyLooks = this.need === 'read' && this.links === 0;
    const probe = onlyLooks && spellings.some((root) => isProbe(root, this.syscall, this.path));
    return refusal('outside', this, advice, probe ? { probe } : {});
  }
}
