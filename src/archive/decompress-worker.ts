// The thread that decompresses one xz, bzip2 or zstd stream. See `decompressedInWorker`.
import {
  type MessagePort,
  parentPort,
  receiveMessageOnPort,
  workerData,
} from 'node:worker_threads';
import { DECODERS, type Decoder } from './decoders.js';

/** What the thread is started with. `replies` counts the replies that have been sent to it. */
export interface Job {
  compression: keyof typeof DECODERS;
  replies: Int32Array;
}

/** What the thread sends. It then waits for a reply, which holds input if it asked for some. */
export type Report =
  | { output: Uint8Array; wantsInput: boolean; isDone: boolean }
  | { error: { code: string; message: string } };

const OUTPUT_CHUNK = 1024 * 1024;

const port = parentPort as MessagePort;
const { compression, replies } = workerData as Job;
const output = new Uint8Array(OUTPUT_CHUNK);
let filled = 0;
let reports = 0;

/** Blocks until the reply, so that a bomb is expanded no faster than its bytes are counted. */
function report(wantsInput: boolean, isDone = false): Uint8Array | undefined {
  const copy = output.slice(0, filled);
  port.postMessage({ output: copy, wantsInput, isDone } satisfies Report, [copy.buffer]);
  filled = 0;
  Atomics.wait(replies, 0, reports++);
  return receiveMessageOnPort(port)?.message;
}

async function run(decode: Decoder): Promise<void> {
  try {
    await decode({
      read: () => report(true),
      writeByte(byte) {
        if (filled === OUTPUT_CHUNK) report(false);
        output[filled++] = byte;
      },
      write(bytes) {
        if (filled + bytes.length > OUTPUT_CHUNK) report(false);
        output.set(bytes, filled);
        filled += bytes.length;
      },
    });
    report(false, true);
  } catch (error) {
    const { code = 'corrupt', message } = error as { code?: string; message: string };
    port.postMessage({ error: { code, message } } satisfies Report);
  }
}

// A library that fails to load is no damage to the archive. That ends the thread with its own error.
void DECODERS[compression]().then(run);
