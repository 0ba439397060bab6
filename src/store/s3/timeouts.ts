// The SDK waits for ever on a server that has gone silent, unless it is told otherwise.

const IDLE_TIMEOUT = 30_000;

/** The options of a request that must be answered within `ms`. */
export function deadline(signal?: AbortSignal, ms = IDLE_TIMEOUT): { abortSignal: AbortSignal } {
  const timeout = AbortSignal.timeout(ms);
  return { abortSignal: signal ? AbortSignal.any([signal, timeout]) : timeout };
}

/** Aborts `request` if `waiting`, which is a part of it, takes too long. */
export function withTimeout<T>(request: AbortController, waiting: Promise<T>): Promise<T> {
  const timer = setTimeout(() => request.abort(new Error('the server went silent')), IDLE_TIMEOUT);
  return waiting.finally(() => clearTimeout(timer));
}

/** A download takes as long as its reader does, so only the wait for each chunk is bounded. */
export async function* withIdleTimeout<T>(
  request: AbortController,
  body: AsyncIterable<T>,
): AsyncGenerator<T> {
  const chunks = body[Symbol.asyncIterator]();
  try {
    for (;;) {
      const next = await withTimeout(request, chunks.next());
      if (next.done) return;
      yield next.value;
    }
  } finally {
    await chunks.return?.();
  }
}
