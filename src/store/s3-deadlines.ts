// The SDK waits for ever on a server that has gone silent, unless it is told otherwise.

const LONGEST_SILENCE = 30_000;

/** The options of a request that must be answered within `ms`. */
export function deadline(signal?: AbortSignal, ms = LONGEST_SILENCE): { abortSignal: AbortSignal } {
  const timeout = AbortSignal.timeout(ms);
  return { abortSignal: signal ? AbortSignal.any([signal, timeout]) : timeout };
}

/** Aborts `request` if `waiting`, which is a part of it, takes too long. */
export function beforeSilence<T>(request: AbortController, waiting: Promise<T>): Promise<T> {
  const timer = setTimeout(
    () => request.abort(new Error('the server went silent')),
    LONGEST_SILENCE,
  );
  return waiting.finally(() => clearTimeout(timer));
}

/** A download takes as long as its reader does, so only the wait for each chunk is bounded. */
export async function* attentively<T>(
  request: AbortController,
  body: AsyncIterable<T>,
): AsyncGenerator<T> {
  const chunks = body[Symbol.asyncIterator]();
  try {
    for (;;) {
      const next = await beforeSilence(request, chunks.next());
      if (next.done) return;
      yield next.value;
    }
  } finally {
    await chunks.return?.();
  }
}
