// fs.watchFile and fs.unwatchFile, which poll with stat as Node's do.
import type { BigIntStats, Stats } from 'node:fs';
import type { Guard } from '../../guard/guard.js';
import { Route } from '../../guard/route.js';
import { under } from '../../guard/spelling.js';
import { latest, Records } from '../../native/stats.js';
import { isFailure, Op } from '../../native/table.js';
import type { Task } from '../../native/task.js';
import { type Options, toFunction, toInteger, toPath, UINT32_MAX } from '../arguments.js';
import type { AnyFunction } from '../forms.js';
import { hasChanged, Poll } from './poll.js';

const { EventEmitter } = process.getBuiltinModule('node:events');

type AnyStats = Stats | BigIntStats;

function statsOf(records: Records, bigint: unknown): AnyStats {
  return bigint ? records.bigStats() : records.stats();
}

/** A path that has come to lead somewhere refused counts as missing. */
function* look(guard: Guard, path: string, bigint: unknown): Task<AnyStats | undefined> {
  try {
    return isFailure(yield* new Route(guard, 'peek', 'stat', path).attempt(Op.stat))
      ? undefined
      : statsOf(latest(), bigint);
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
    const zero = statsOf(Records.sized(1), options.bigint);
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
    this.#poll = new Poll(toInteger(options.interval ?? 5007, 'interval', 0, UINT32_MAX), compare);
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
      const path = toPath(given, 'filename');
      const hasOptions = typeof second === 'object' && second !== null;
      const listener = toFunction<AnyFunction>(hasOptions ? third : second, 'listener');
      // Only to refuse now what would be refused at every look.
      guard.sync(new Route(guard, 'read', 'watch', path).attempt(Op.access));
      const key = under(guard.path, path);
      const known = watchers.get(key);
      const watcher = known ?? new StatWatcher(guard, path, hasOptions ? (second as Options) : {});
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
