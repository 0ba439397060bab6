// readFile on a descriptor. Node's own, given a descriptor, reports a failed or aborted read as a
// success with whatever bytes it had.
import type { Stats } from 'node:fs';
import { decode, fileTooLarge, LARGEST_READ } from '../guard/contents.js';
import type { Task } from '../native/task.js';
import { wrongType, wrongValue } from './argument-errors.js';
import { checkAbort, type Options } from './arguments.js';
import { type Descriptor, viaNode } from './descriptors.js';

// Between pieces of this size, a read or write notices an abort or a seal.
export const PIECE = 512 * 1024;

/** The caller's own memory, if the `buffer` option gives some. */
function roomFor(size: number, given: unknown): Buffer | undefined {
  if (given === undefined) return undefined;
  const view: unknown = typeof given === 'function' ? given(size) : given;
  if (!ArrayBuffer.isView(view)) {
    throw wrongType(
      'options.buffer',
      'of type function or an instance of Buffer, TypedArray, or DataView',
      view,
    );
  }
  if (view.byteLength < size)
    throw wrongValue(
      'options.buffer.byteLength',
      view.byteLength,
      `is smaller than the file size of ${size} bytes`,
    );
  return Buffer.from(view.buffer, view.byteOffset, view.byteLength);
}

/** Reads from the descriptor's offset to the end. */
export function* readRest(descriptor: Descriptor, options: Options): Task<string | Buffer> {
  const { signal, encoding } = options;
  const stats = yield* viaNode<Stats>(descriptor, 'fstat');
  const size = stats.isFile() ? stats.size : 0;
  if (size > LARGEST_READ) throw fileTooLarge(size);
  let room = roomFor(size, options.buffer) ?? Buffer.allocUnsafeSlow(size);
  let filled = 0;
  // Files that are made up as they are read give their size as 0.
  while (size === 0 || filled < size) {
    if (filled === room.length) room = Buffer.concat([room], Math.max(2 * filled, 4096));
    const count = yield* viaNode<number>(
      descriptor,
      'read',
      room,
      filled,
      Math.min(PIECE, (size || room.length) - filled),
      null,
    );
    if (signal) yield* checkAbort(signal);
    if (count === 0) break;
    filled += count;
  }
  const bytes = room.subarray(0, filled);
  return encoding ? yield* decode(bytes, encoding as BufferEncoding) : bytes;
}
