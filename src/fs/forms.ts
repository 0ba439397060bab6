// Derives the sync, callback and promise forms of a call from its one definition.
import type { SystemError } from '../errors.js';
import type { Guard } from '../guard/guard.js';
import { runSync, start, type Task } from '../native/task.js';
import { toFunction } from './arguments.js';

/** Checks its arguments at once, throwing as Node does, and returns the work to be done. */
export type Definition = (guard: Guard, a?: unknown, b?: unknown, c?: unknown) => Task<unknown>;

export interface Member {
  run: Definition;
  /** How many arguments come before the optional ones, and so before any callback. */
  required: number;
  /** Where one form differs from the others. `false`: Node has no such form. */
  sync?: Definition | false;
  callback?: Definition | false;
  promise?: Definition | false;
  /** What Node's errors call the callback, if not "cb". */
  callbackName?: string;
  /** Without a callback, a failure is thrown from the event loop. */
  callbackIsOptional?: boolean;
  /** It acts on a descriptor, which stays usable after its root is closed. */
  onDescriptor?: boolean;
}

export type Members = Record<string, Member>;
export type AnyFunction = (...args: unknown[]) => unknown;

const unguarded = { sync: runSync, start };

function rethrow(error: unknown): void {
  if (error) throw error;
}

function driverOf(guard: Guard, member: Member): Pick<Guard, 'sync' | 'start'> {
  return member.onDescriptor ? unguarded : guard;
}

export function syncForm(guard: Guard, member: Member): AnyFunction {
  const define = member.sync || member.run;
  const driver = driverOf(guard, member);
  return (a, b, c) => driver.sync(define(guard, a, b, c));
}

export function callbackForm(guard: Guard, member: Member): AnyFunction {
  const define = member.callback || member.run;
  const driver = driverOf(guard, member);
  return (...args) => {
    const found = args.findLastIndex((arg) => typeof arg === 'function');
    const at = found >= member.required ? found : Math.max(args.length - 1, member.required);
    const given = args[at] === undefined && member.callbackIsOptional ? rethrow : args[at];
    if (found >= member.required) args.length = at;
    const task = define(guard, args[0], args[1], args[2]);
    const callback = toFunction<AnyFunction>(given, member.callbackName ?? 'cb');
    driver.start(
      task,
      (value) => (value === undefined ? callback(null) : callback(null, value)),
      callback,
    );
  };
}

/** Rejects with `error`. Once others await this function, V8 can trace the awaits that lead to it. */
async function withCallersStack(error: unknown): Promise<never> {
  // Two turns: the caller's promise adopts this one only in the first.
  await null;
  await null;
  if ((error as Partial<SystemError> | undefined)?.syscall) Error.captureStackTrace(error as Error);
  throw error;
}

export function promiseForm(guard: Guard, member: Member): AnyFunction {
  const define = member.promise || member.run;
  const driver = driverOf(guard, member);
  return (a, b, c) =>
    new Promise((resolve) =>
      driver.start(define(guard, a, b, c), resolve, (error) => resolve(withCallersStack(error))),
    );
}
