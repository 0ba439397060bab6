// Running asynchronous work one after another, or a few at once.

/** Runs work in the order of asking, whether or not earlier work failed. */
export class Queue {
  /** Resolves when the last work so far has ended. */
  #end: Promise<void> | undefined;

  /** Whether nothing is running or waiting. */
  get isIdle(): boolean {
    return this.#end === undefined;
  }

  /** Takes a place. The caller waits for `ahead`, if there is any, and must `leave` in the end. */
  join(): { ahead: Promise<void> | undefined; leave(): void } {
    const ahead = this.#end;
    let resolve: () => void;
    const end = new Promise<void>((done) => {
      resolve = done;
    });
    this.#end = end;
    const leave = (): void => {
      if (this.#end === end) this.#end = undefined;
      resolve();
    };
    return { ahead, leave };
  }

  async add<T>(work: () => Promise<T>): Promise<T> {
    const { ahead, leave } = this.join();
    try {
      await ahead;
      return await work();
    } finally {
      leave();
    }
  }
}

/** Like map. After a failure nothing more starts, and what has started ends before it is thrown. */
export async function mapLimit<T, R>(
  items: readonly T[],
  most: number,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  const failures: unknown[] = [];
  let next = 0;
  async function worker(): Promise<void> {
    while (next < items.length && failures.length === 0) {
      const at = next++;
      try {
        results[at] = await work(items[at] as T);
      } catch (error) {
        failures.push(error);
      }
    }
  }
  await Promise.all(Array.from({ length: Math.min(most, items.length) }, worker));
  if (failures.length > 0) throw failures[0];
  return results;
}

/** Calls `make` on first use and keeps its result. After a failure, the next use calls it again. */
export function lazily<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => {
    made ??= make().catch((error) => {
      made = undefined;
      throw error;
    });
    return made;
  };
}

/** Settles as `work` does, or rejects as soon as `signal` aborts. */
export function untilAborted<T>(signal: AbortSignal | undefined, work: Promise<T>): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Like Promise.all, but after a failure the others end before it is thrown. */
export async function together<T extends readonly unknown[] | []>(work: T) {
  await Promise.allSettled(work);
  return Promise.all(work);
}
