// Every operation is written once, as a generator of steps. The two drivers here run it either way.
//
// On a hot path, declare generators at the top level. V8 gives each new generator function a shape
// of its own, which is slow and keeps all that it closes over alive until a full collection.
import { addon } from './addon.js';
import { isLookUp, startAlone, startLookUp } from './look-ups.js';
import type { Records } from './stats.js';
import { type Request, type Result, Stop } from './table.js';

const { AsyncResource } = process.getBuiltinModule('node:async_hooks');
const { setImmediate, setTimeout } = process.getBuiltinModule('node:timers');

/** A step that is not a single request, in its two forms. */
interface Either<T> {
  sync(): T;
  async(resolve: (value: T) => void, reject: (error: unknown) => void): void;
}

// biome-ignore lint/suspicious/noExplicitAny: each kind of step resumes the task with its own type
export type Task<T> = Generator<Request | Either<unknown>, T, any>;

export function* either<T>(sync: Either<T>['sync'], async: Either<T>['async']): Task<T> {
  return yield { sync, async };
}

/** Waits for a promise in the async driver. The sync driver passes the value on as it is. */
export function settled<T>(value: T | PromiseLike<T>): Task<T> {
  return either(
    () => value as T,
    (resolve, reject) => Promise.resolve(value).then(resolve, reject),
  );
}

/** Milliseconds on a clock that nobody can set. */
export function now(): number {
  return process.uptime() * 1000;
}

/** Waits on a timer, never on a pool thread. */
export function sleep(ms: number): Task<void> {
  return either<void>(
    () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
    (resolve) => setTimeout(resolve, ms),
  );
}

/** Lets the event loop turn in the middle of long work. */
export function breathe(): Task<void> {
  return either<void>(
    () => {},
    (resolve) => setImmediate(resolve),
  );
}

/**
 * Runs many requests in one native call: across threads, unless `inOrder`. Each one's stat record
 * goes to `records`. The async driver runs `meanwhile` while the threads work.
 */
export function batch(
  requests: readonly Request[],
  inOrder: boolean,
  records: Records,
  meanwhile?: () => void,
): Task<Result[]> {
  return either<Result[]>(
    () => {
      meanwhile?.();
      return addon.runBatch(requests, inOrder, records.bytes);
    },
    (resolve, reject) => {
      let finish = resolve;
      addon.startBatch((results) => finish(results), requests, inOrder, records.bytes);
      try {
        meanwhile?.();
      } catch (error) {
        finish = () => reject(error);
      }
    },
  );
}

/** Runs `task` with every request failing as on a closed handle. */
export function* refuseRequests<T>(task: Task<T>): Task<T> {
  for (let next = task.next(); ; ) {
    if (next.done) return next.value;
    next = task.next(Array.isArray(next.value) ? Stop.Closed : yield next.value);
  }
}

export function runSync<T>(task: Task<T>): T {
  for (let next = task.next(); ; ) {
    if (next.done) return next.value;
    const step = next.value;
    let result: unknown;
    try {
      result = Array.isArray(step)
        ? addon.run(...(step as unknown as Request))
        : (step as Either<unknown>).sync();
    } catch (error) {
      next = task.throw(error);
      continue;
    }
    next = task.next(result);
  }
}

// Requests that the kernel can answer from memory run on the event loop, this many at a stretch.
const MOST_INLINE_STEPS = 48;

class AsyncRun<T> {
  readonly #task: Task<T>;
  readonly #resolve: (value: T) => void;
  readonly #reject: (error: unknown) => void;
  /** Set once the run has waited. Node 24 does not carry the async context across the pool. */
  #context: InstanceType<typeof AsyncResource> | undefined;
  #isAdvancing = false;

  constructor(task: Task<T>, resolve: (value: T) => void, reject: (error: unknown) => void) {
    this.#task = task;
    this.#resolve = resolve;
    this.#reject = reject;
  }

  readonly #resume = (result: unknown): void => this.#continue(result, false);

  #continue(input: unknown, isError: boolean): void {
    // Some of Node's calls, such as fstat with an aborted signal, call back before they return.
    if (this.#isAdvancing) setImmediate(() => this.#continue(input, isError));
    else this.#context?.runInAsyncScope(this.advance, this, input, isError);
  }

  advance(input: unknown, isError: boolean): void {
    this.#isAdvancing = true;
    for (let steps = 0; ; steps++) {
      let next: IteratorResult<Request | Either<unknown>, T>;
      try {
        next = isError ? this.#task.throw(input) : this.#task.next(input);
      } catch (error) {
        this.#finish(this.#reject, error);
        return;
      }
      if (next.done) {
        this.#finish(this.#resolve, next.value);
        return;
      }
      try {
        input = this.#start(next.value, steps >= MOST_INLINE_STEPS);
        isError = false;
        if (input === undefined) {
          this.#willWait();
          return;
        }
      } catch (error) {
        input = error;
        isError = true;
      }
    }
  }

  #willWait(): void {
    this.#isAdvancing = false;
    this.#context ??= new AsyncResource('rootguard');
  }

  #start(step: Request | Either<unknown>, mustYield: boolean): Result | undefined {
    if (!Array.isArray(step)) {
      (step as Either<unknown>).async(this.#resume, (error) => this.#continue(error, true));
      return undefined;
    }
    const request = step as unknown as Request;
    if (!mustYield) return (isLookUp(request) ? startLookUp : startAlone)(this.#resume, request);
    setImmediate(() => {
      const result = startAlone(this.#resume, request);
      if (result !== undefined) this.#resume(result);
    });
    return undefined;
  }

  // Always by way of the event loop, so that a hot loop of awaited calls cannot starve timers.
  #finish<V>(settle: (value: V) => void, value: V): void {
    if (this.#context) settle(value);
    else setImmediate(settle, value);
  }
}

export function start<T>(
  task: Task<T>,
  resolve: (value: T) => void,
  reject: (error: unknown) => void,
): void {
  new AsyncRun(task, resolve, reject).advance(undefined, false);
}

export function runAsync<T>(task: Task<T>): Promise<T> {
  return new Promise((resolve, reject) => start(task, resolve, reject));
}
