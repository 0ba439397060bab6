// Derives the sync, callback and promise forms of a call from its one definition.
import type { SystemError } from '../errors.js';
import { type Failure, failed } from '../guard/failure.js';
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

/**
 * Programs look for missing files all day, so a definition may return a Failure in place of
 * throwing. Its error is made here without a stack, which costs more than the call did.
 */
function errorOf(failure: Failure): Error {
  const { stackTraceLimit } = Error;
  Reflect.set(Error, 'stackTraceLimit', 0);
  const error = failure.toError();
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  return error;
}

function isFromDisk(error: unknown): error is SystemError {
  return Boolean((error as Partial<SystemError> | undefined)?.syscall);
}

export function syncForm(guard: Guard, member: Member): AnyFunction {
  const define = member.sync || member.run;
  const driver = driverOf(guard, member);
  return (a, b, c) => {
    let error: unknown;
    try {
      const value = driver.sync(define(guard, a, b, c));
      if (!failed(value)) return value;
      error = errorOf(value);
    } catch (thrown) {
      error = thrown;
    }
    // The frames of nested tasks would leave no room in the stack for the caller's.
    if (isFromDisk(error)) Error.captureStackTrace(error);
    throw error;
  };
}

export function callbackForm(guard: Guard, member: Member): AnyFunction {
  const define = member.callback || member.run;
  const driver = driverOf(guard, member);
  return (...args) => {
    const found = args.findLastIndex((arg) => typeof arg === 'function');
    const at = found >= member.required ? found : Math.max(args.length - 1, member.required);
    const given = args[at] === undefined && member.callbackIsOptional ? rethrow : args[at];
    if (found >= member.required) args[at] = undefined;
    const task = define(guard, args[0], args[1], args[2]);
    const callback = toFunction<AnyFunction>(given, member.callbackName ?? 'cb');
    const done = (value: unknown): void => {
      if (failed(value)) callback(errorOf(value));
      else if (value === undefined) callback(null);
      else callback(null, value);
    };
    driver.start(task, done, callback);
  };
}

export function promiseForm(guard: Guard, member: Member): AnyFunction {
  const define = member.promise || member.run;
  const driver = driverOf(guard, member);
  return async (a, b, c) => {
    let error: unknown;
    try {
      const task = define(guard, a, b, c);
      const value = await new Promise((resolve, reject) => driver.start(task, resolve, reject));
      if (!failed(value)) return value;
      error = errorOf(value);
    } catch (thrown) {
      error = thrown;
    }
    // From here V8 can trace the awaits that lead to this call.
    if (isFromDisk(error)) Error.captureStackTrace(error);
    throw error;
  };
}
