// fs.watch and fs.promises.watch.
import { hasCode } from '../../errors.js';
import type { Guard } from '../../guard/guard.js';
import { abortError, coded, wrongType, wrongValue } from '../argument-errors.js';
import { type Options, toBoolean, toInteger, toObject, toOptions, toPath } from '../arguments.js';
import type { AnyFunction } from '../forms.js';
import { matcherOf } from '../glob-pattern.js';
import { FSWatcher } from './watcher.js';

const { addAbortListener } = process.getBuiltinModule('node:events');

function toIgnores(given: unknown): (name: string) => boolean {
  const tests = [given ?? []].flat().map((rule): ((name: string) => unknown) => {
    if (typeof rule === 'function') return (name) => rule(name);
    if (rule instanceof RegExp) return (name) => name.search(rule) >= 0;
    if (typeof rule !== 'string')
      throw wrongType(
        'options.ignore',
        'of type string or function or an instance of RegExp',
        rule,
      );
    if (rule === '') throw wrongValue('options.ignore', rule, 'must be a non-empty string');
    const matcher = matcherOf(rule.includes('/') ? rule : `**/${rule}`);
    return (name) => matcher.match(name);
  });
  return (name) => tests.some((test) => test(name));
}

function start(guard: Guard, path: string, options: Options): FSWatcher {
  // Node checks these two only for a recursive watch, and in `promises.watch`.
  const check = options.recursive ? toBoolean : Boolean;
  const recursive = check(options.recursive, 'options.recursive');
  const persistent = check(options.persistent ?? true, 'options.persistent');
  const watcher = new FSWatcher(guard, path, {
    recursive,
    encoding: options.encoding,
    ignores: toIgnores(options.ignore),
  });
  if (options.signal) {
    const listening = addAbortListener(options.signal, () => watcher.close());
    watcher.once('close', () => listening[Symbol.dispose]());
  }
  return persistent ? watcher : watcher.unref();
}

export function watch(guard: Guard, path: unknown, given?: unknown, listener?: unknown): FSWatcher {
  const options = toOptions(given);
  let watcher: FSWatcher;
  try {
    watcher = start(guard, toPath(path, 'filename'), options);
  } catch (error) {
    if (options.throwIfNoEntry !== false || !hasCode(error, 'ENOENT')) throw error;
    // As in Node, the caller gets a watcher that never reports anything.
    watcher = start(guard, '.', { persistent: false, ignore: () => true });
  }
  const hears = typeof given === 'function' ? given : listener;
  return hears ? watcher.on('change', hears as AnyFunction) : watcher;
}

export async function* watchEvents(
  guard: Guard,
  given: unknown,
  givenOptions?: unknown,
): AsyncGenerator<object> {
  const path = toPath(given);
  const options = toOptions(toObject(givenOptions));
  const { signal, overflow = 'ignore' } = options;
  if (!options.recursive)
    for (const key of ['recursive', 'persistent']) toBoolean(options[key], `options.${key}`);
  const maxQueue = toInteger(
    options.maxQueue ?? 2048,
    'options.maxQueue',
    0,
    Number.MAX_SAFE_INTEGER,
  );
  if (overflow !== 'ignore' && overflow !== 'error')
    throw wrongValue('options.overflow', overflow, "must be one of: 'ignore', 'error'");
  if (signal?.aborted) throw abortError(signal);

  const queue: (object | undefined)[] = [];
  let wake = (): void => {};
  const put = (item: object | undefined): void => {
    queue.push(item);
    wake();
  };
  const watcher = start(guard, path, options).on('error', put).on('close', put);
  watcher.on('change', (eventType, filename) => {
    if (queue.length < maxQueue) put(Object.assign(Object.create(null), { eventType, filename }));
    else if (overflow === 'ignore') process.emitWarning('fs.watch maxQueue exceeded');
    else
      put(
        coded(
          Error,
          'ERR_FS_WATCH_QUEUE_OVERFLOW',
          `fs.watch() queued more than ${maxQueue} events`,
        ),
      );
  });
  try {
    for (;;) {
      if (queue.length === 0) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
      if (signal?.aborted) throw abortError(signal);
      const item = queue.shift();
      if (item instanceof Error) throw item;
      if (!item) return;
      yield item;
    }
  } finally {
    watcher.close();
  }
}
