import type { OpenFile } from '../guard/open-file.js';
import { runAsync } from '../native/task.js';

const CHUNK = 1024 * 1024;

/**
 * Reads a file up to the size that it had when it was opened, and closes it. With `reuse`, a chunk
 * is good only until the next is asked for.
 */
export async function* chunksOf(file: OpenFile, reuse = false): AsyncGenerator<Buffer> {
  const { size } = file.stats;
  const reused = reuse ? Buffer.allocUnsafe(Math.min(CHUNK, size)) : undefined;
  try {
    for (let at = 0; at < size; ) {
      const length = Math.min(CHUNK, size - at);
      const buffer = reused?.subarray(0, length) ?? Buffer.allocUnsafe(length);
      const count = await runAsync(file.read(buffer, at));
      if (count > 0) yield buffer.subarray(0, count);
      if (count < length) return;
      at += count;
    }
  } finally {
    await runAsync(file.close());
  }
}
