import { addon, loadAddon } from '../native/addon.js';
import { toNative } from '../native/names.js';
import { latest } from '../native/stats.js';
import { Flag, type Handle, isFailure, Op } from '../native/table.js';
import { refuseRequests, runSync, start, type Task } from '../native/task.js';
import { invalidOption } from '../options.js';
import { type AnyFlags, bitsOf } from './flags.js';
import { failure, type Observer, type Owner } from './refusal.js';
import { type Origin, Route } from './route.js';
import {
  compileRule,
  compileRules,
  HARD_LINKS,
  type HardLinks,
  type RootOptions,
} from './rules.js';
import { Scope } from './scope.js';
import { isWindows, pathFrom, under, underClean, withSlashes } from './spelling.js';
import { RESERVED_NAMES } from './temporary.js';
import { realPathOf } from './trusted.js';

/** How paths are kept inside a root. */
export type Backend = 'openat2' | 'walk' | 'windows';

let reserved: Scope | undefined;

function backendFlags(): number {
  const wanted = process.env.ROOTGUARD_BACKEND;
  if (!wanted || wanted === 'openat2') return 0;
  if (wanted === 'walk') return Flag.Walk;
  if (wanted === 'pool') return Flag.PoolOnly;
  throw invalidOption('ROOTGUARD_BACKEND', '"walk", "pool", "openat2" or unset');
}

/** An open directory with its rules. All disk access goes through one. */
export class Guard implements Origin {
  #sealed: string | undefined;
  #closed = false;
  #observer: Observer | undefined;
  /** Left out for a directory that was entered within a call, which belongs to its parent's root. */
  #owner: Owner | undefined;
  #isRemovable: ((realPath: string) => boolean) | undefined;
  #inFlight = 0;
  /** Held weakly, so that a sub which is dropped without being closed can be collected. */
  #subs: Set<WeakRef<Guard>> | undefined;

  private constructor(
    readonly handle: Handle,
    readonly scope: Scope,
    readonly spellings: readonly string[],
    readonly hardLinks: HardLinks,
    readonly backend: Backend,
    readonly parent?: Guard,
    /** The directory's size in bytes when `enter` opened it, which hints at its number of entries. */
    readonly size = 0,
  ) {}

  /** Opens a trusted directory. With `null` there are no rules, and reserved names are visible. */
  static open(directory: string, options: RootOptions | undefined | null): Guard {
    loadAddon();
    const { real, spellings } = realPathOf(directory);
    const { rules, writable, hardLinks } = compileRules(
      options ?? undefined,
      'openRoot',
      withSlashes(real),
    );
    reserved ??= Scope.free.narrow(
      RESERVED_NAMES.map((glob) => compileRule('deny', glob, RESERVED_NAMES)),
    );
    let scope = (options === null ? Scope.free : reserved).narrow(rules, writable);
    // Node's permission model cannot see what an addon does, so it is asked here.
    if (process.permission?.has('fs.write', under(real, '*')) === false)
      scope = scope.narrow([], []);

    const handle = addon.run(Op.openRoot, undefined, toNative(real), backendFlags());
    if (isFailure(handle)) throw failure(handle, { syscall: 'open', path: directory });
    const posix = latest().field(0) === 1 ? 'openat2' : 'walk';
    const backend = isWindows ? 'windows' : posix;
    return new Guard(handle as Handle, scope, spellings, hardLinks ?? 'read', backend);
  }

  /** The real path that the directory had when it was opened. */
  get path(): string {
    return this.spellings[0] as string;
  }

  get sealed(): string | undefined {
    return this.#sealed ?? this.parent?.sealed;
  }

  get owner(): Owner {
    return this.#owner ?? this.parent?.owner ?? { root: this.path };
  }

  /** Makes the refusals of this root, and of subs opened from now on, name a run. */
  belongTo(run: string): void {
    this.#owner = { root: this.path, run };
  }

  get observer(): Observer | undefined {
    return this.#observer ?? this.parent?.observer;
  }

  /** Has `observer` hear of calls through this guard and its subs. */
  observe(observer: Observer): void {
    // Every path that it hears of lies beneath this one, and `path.relative` takes microseconds.
    const start = under(this.path, 'x').length - 1;
    const relative = (path: string): string => withSlashes(path.slice(start) || '.');
    this.#observer = {
      changed: (path) => observer.changed(relative(path)),
      opened: observer.opened && ((path) => observer.opened?.(relative(path))),
      refused: (error) => observer.refused(error),
    };
  }

  get closed(): boolean {
    return this.#closed || this.parent?.closed === true;
  }

  /** The condition for changing a file in place. */
  get inPlace(): number {
    return this.hardLinks === 'allow' ? 0 : Flag.SingleLink;
  }

  /** The condition for reading a file. */
  get reading(): number {
    return this.hardLinks === 'deny' ? Flag.SingleLink : 0;
  }

  /** This directory under other rules, for asking where a Route would lead under those. */
  withScope(scope: Scope): Origin {
    const { handle, spellings, owner } = this;
    return { handle, spellings, owner, scope, sealed: undefined };
  }

  /** Lets the read-only entries that pass `test` be removed. Subs with stricter rules do not. */
  allowRemoval(test: (path: string) => boolean): void {
    this.#isRemovable = (real) => test(withSlashes(pathFrom(this.path, real) ?? ''));
  }

  mayRemove(path: string): boolean {
    const isRemovable = this.#isRemovable;
    if (!isRemovable || this.sealed || !this.scope.at(path).readOnly) return false;
    return isRemovable(under(this.path, path));
  }

  /** From now on nothing is changed through this guard, its subs or their open descriptors. */
  seal(why: string): void {
    this.#sealed ??= why;
  }

  /**
   * Opens the directory at the end of `route` as a guard under the rules that hold there.
   * `read` makes its handle one that can be locked and synced. The caller closes it.
   */
  *enter(route: Route, flags?: AnyFlags): Task<Guard> {
    const handle = route.check<Handle>(
      yield* route.attempt(Op.open, bitsOf(flags) | Flag.Directory),
    );
    const path = underClean(this.path, route.clean);
    const entered = new Guard(
      handle,
      route.scope,
      [path],
      this.hardLinks,
      this.backend,
      this,
      latest().size(),
    );
    entered.#isRemovable = this.#isRemovable;
    return entered;
  }

  /** Opens a narrower root, with rules of its own as well. */
  *sub(path: string, options?: RootOptions): Task<Guard> {
    const route = new Route(this, 'read', 'open', path);
    const {
      rules,
      writable,
      hardLinks = this.hardLinks,
    } = compileRules(options, 'sub', withSlashes(under(this.path, path)));
    const inner = yield* this.enter(route);
    const aliases = this.spellings.flatMap((spelling) =>
      path.split(/[\\/]/).includes('..')
        ? [under(spelling, route.clean)]
        : [under(spelling, route.clean), under(spelling, path)],
    );
    const strictest = Math.max(HARD_LINKS.indexOf(hardLinks), HARD_LINKS.indexOf(this.hardLinks));
    const sub = new Guard(
      inner.handle,
      inner.scope.narrow(rules, writable),
      [...new Set([inner.path, ...aliases])],
      HARD_LINKS[strictest] as HardLinks,
      this.backend,
      this,
    );
    sub.#owner = { ...this.owner, root: sub.path };
    if (!options?.readOnly && !writable) sub.#isRemovable = this.#isRemovable;
    this.#adopt(sub);
    return sub;
  }

  #adopt(sub: Guard): void {
    this.#subs ??= new Set();
    const subs = this.#subs;
    // Looked over each time that their number reaches a power of two, and so cheaply on average.
    if (subs.size >= 64 && Number.isInteger(Math.log2(subs.size))) {
      for (const each of subs) if (each.deref()?.closed !== false) subs.delete(each);
    }
    subs.add(new WeakRef(sub));
  }

  /** Calls in flight finish; later ones fail with EBADF. Its subs close with it. */
  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    if (this.#inFlight === 0) this.#dispose();
  }

  #dispose(): void {
    addon.run(Op.close, this.handle);
    for (const sub of this.#subs ?? []) sub.deref()?.close();
    this.#subs = undefined;
  }

  sync<T>(task: Task<T>): T {
    const admitted = this.#admit(task);
    try {
      return runSync(admitted);
    } finally {
      this.#release();
    }
  }

  start<T>(task: Task<T>, resolve: (value: T) => void, reject: (error: unknown) => void): void {
    start(
      this.#admit(task),
      (value) => {
        this.#release();
        resolve(value);
      },
      (error) => {
        this.#release();
        reject(error);
      },
    );
  }

  async<T>(task: Task<T>): Promise<T> {
    return new Promise((resolve, reject) => this.start(task, resolve, reject));
  }

  #admit<T>(task: Task<T>): Task<T> {
    this.#inFlight++;
    return this.closed ? refuseRequests(task) : task;
  }

  #release(): void {
    if (--this.#inFlight === 0 && this.#closed) this.#dispose();
  }
}
