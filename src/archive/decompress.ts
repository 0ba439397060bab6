// Decompressing a stream of chunks. Output is made only as fast as it is asked for.
import { on } from 'node:events';
import type { Transform } from 'node:stream';
import { Worker } from 'node:worker_threads';
import type { Job, Report } from './decompress-worker.js';
import { corrupt, unsupported } from './entry.js';
import { CHUNK } from './input.js';

/** Runs `chunks` through a zlib stream, asking for each only when the one before is used up. */
export async function* decompressed(
  chunks: AsyncIterable<Buffer>,
  zlib: Transform,
): AsyncGenerator<Buffer, void> {
  let inputError: { error: unknown } | undefined;
  async function feed(): Promise<void> {
    for await (const chunk of chunks) {
      if (zlib.destroyed) return;
      await new Promise((resolve) => zlib.write(chunk, resolve));
    }
    zlib.end();
  }
  feed().catch((error) => {
    inputError = { error };
    zlib.destroy();
  });
  try {
    yield* zlib;
  } catch (cause) {
    throw inputError ? inputError.error : corrupt((cause as Error).message, { cause });
  }
}

/** Sending a view to a thread would copy all the memory behind it. */
async function* smallCopies(chunks: AsyncIterable<Buffer>): AsyncGenerator<Uint8Array, void> {
  for await (const chunk of chunks)
    for (let at = 0; at < chunk.length; at += CHUNK)
      yield new Uint8Array(chunk.subarray(at, at + CHUNK));
}

/**
 * Decompresses in a thread that ends with the stream. The libraries block while they work, and two
 * of them share one WebAssembly memory among all their streams, which never shrinks.
 */
export async function* decompressedInWorker(
  chunks: AsyncIterable<Buffer>,
  compression: Job['compression'],
): AsyncGenerator<Buffer, void> {
  const input = smallCopies(chunks);
  const replies = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(new URL('./decompress-worker.js', import.meta.url), {
    workerData: { compression, replies } satisfies Job,
    // The program's own flags and preloads are not meant for this thread. seek-bzip calls `Buffer()`.
    execArgv: ['--no-deprecation'],
    env: {},
  });
  function reply(piece?: Uint8Array): void {
    worker.postMessage(piece);
    Atomics.add(replies, 0, 1);
    Atomics.notify(replies, 0);
  }
  try {
    for await (const [report] of on(worker, 'message') as AsyncIterable<[Report]>) {
      if ('error' in report) {
        const { code, message } = report.error;
        throw code === 'unsupported' ? unsupported(message) : corrupt(message.replace(/\.$/, ''));
      }
      const { output, wantsInput, isDone } = report;
      if (!wantsInput) reply();
      yield Buffer.from(output.buffer);
      if (isDone) return;
      if (wantsInput) reply((await input.next()).value ?? undefined);
    }
  } finally {
    await worker.terminate();
  }
}
