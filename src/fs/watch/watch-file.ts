// fs.watchFile and fs.unwatchFile, which poll with stat as Node's do.
import { failed } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import { type AnyStats, emptyStats, lookUp, reach } from '../../guard/metadata.js';
import { Route } from '../../guard/route.js';
import { under } from '../../guard/spelling.js';
import type { Task } from '../../native/task.js';
import { type Options, toFunction, toInteger, toPath, UINT32_MAX } from '../arguments.js';
import type { AnyFunction } from '../forms.js';
import { hasChanged, Poll } from './poll.js';

const { EventEmitter } = process.getBuiltinModule('node:events');

/** A path that has come to lead somewhere refused counts as missing. */
function* look(guard: Guard, path: string, bigint: unknown): Task<AnyStats | undefined> {
  try {
    const found = yield* lookUp(new Route(guard, 'peek', 'stat', path), {}, Boolean(bigint));
    return failed(found) ? undefined : found;
  } catch {
    return undefined;
  }
}

class StatWatcher extends EventEmitter {
  readonly #poll: Poll;
  #isStopped = false;
  /** Each listener holds the process open until it has been unref'ed. */
  #holds = 1;

  constructor(guard: Guard, path: string, options: Options) {
    super();
    const zero = emptyStats(Boolean(options.bigint));
    let previous = zero;
    let state: 'new' | 'present' | 'missing' = 'new';
    const compare = async (): Promise<void> => {
      const now = await guard.async(look(guard, path, options.bigint));
      if (guard.closed) this.stop();
      const changed = now
        ? state === 'missing' || (state === 'present' && hasChanged(previous, now))
        : state !== 'missing';
      const before = previous;
      if (changed)
        process.nextTick(() => this.#isStopped || this.emit('change', now ?? zero, before));
      state = now ? 'present' : 'missing';
      previous = now ?? previous;
    };
    this.#poll = new Poll(toInteger(options.interval, 'interval', 0, UINT32_MAX), compare);
    if (options.persistent === false) this.unref();
    void compare();
  }

  ref(): this {
    this.#holds = Math.min(this.#holds + 1, Math.max(1, this.listenerCount('change')));
    this.#poll.keepAlive(true);
    return this;
  }

  unref(): this {
    this.#holds = Math.max(0, this.#holds - 1);
    this.#poll.keepAlive(this.#holds > 0);
    return this;
  }

  stop(): void {
    if (this.#isStopped) return;
    this.#isStopped = true;
    this.#poll.close();
    process.nextTick(() => this.emit('stop'));
  }
}

export function watchFileCalls(guard: Guard): Record<string, AnyFunction> {
  const watchers = new Map<string, StatWatcher>();
  return {
    watchFile(given, second, third) {
      const path = toPath(given, 'filename') || '.';
      const hasOptions = typeof second === 'object' && second !== null;
      const listener = toFunction<AnyFunction>(hasOptions ? third : second, 'listener');
      // Only to refuse now what would be refused at every look.
      guard.sync(reach(new Route(guard, 'read', 'watch', path)));
      const key = under(guard.path, path);
      const known = watchers.get(key);
      const watcher =
        known ?? new StatWatcher(guard, path, { interval: 5007, ...(hasOptions && second) });
      watchers.set(key, watcher.on('change', listener));
      return known ? watcher.ref() : watcher;
    },
    unwatchFile(given, listener) {
      const key = under(guard.path, toPath(given, 'filename'));
      const watcher = watchers.get(key);
      if (!watcher) return;
      const before = watcher.listenerCount('change');
      if (typeof listener === 'function') watcher.off('change', listener as AnyFunction);
      else watcher.removeAllListeners('change');
      const left = watcher.listenerCount('change');
      if (left > 0 && left < before) watcher.unref();
      if (left > 0) return;
      watcher.stop();
      watchers.delete(key);
    },
  };
}
