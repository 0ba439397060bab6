// Reading bytes whose size and hash are known, from the store or from a file.
import { createHash } from 'node:crypto';
import { open } from '../../guard/contents.js';
import type { Guard } from '../../guard/guard.js';
import { runAsync } from '../../native/task.js';
import type { ByteRange } from '../../store/store.js';
import type { Context } from './context.js';
import { corrupt } from './format.js';

export interface Fingerprint {
  size: number;
  sha256: string;
}

/** Passes chunks on, but the last only once the whole is known to be what was expected. */
export async function* verified<T extends Uint8Array>(
  chunks: AsyncIterable<T>,
  { size, sha256 }: Fingerprint,
  mismatch: () => Error,
): AsyncGenerator<T> {
  const hash = createHash('sha256');
  let count = 0;
  let last: T | undefined;
  for await (const chunk of chunks) {
    count += chunk.length;
    if (count > size) throw mismatch();
    hash.update(chunk);
    if (count < size) yield chunk;
    else last ??= chunk;
  }
  if (hash.digest('hex') !== sha256) throw mismatch();
  if (last) yield last;
}

/** The file is opened when its first chunk is asked for. */
export async function* fileChunks(
  guard: Guard,
  path: string,
  reuse = false,
): AsyncGenerator<Buffer> {
  const file = await runAsync(open(guard, path, { read: true, file: true, noFollow: true }));
  try {
    yield* file.chunks({ end: file.stats.size, reuse });
  } finally {
    file.release();
  }
}

export function damaged(
  context: Context,
  key: string,
  fault = 'differs from what was stored',
): Error {
  const url = context.store.url(key);
  return corrupt(`${url} ${fault}.`, { url });
}

/** The bytes of an object that a record needs, unchecked. A `range` needs a store with `getRange`. */
export async function* objectChunks(
  context: Context,
  key: string,
  signal?: AbortSignal,
  range?: ByteRange,
): AsyncGenerator<Uint8Array> {
  const { raw } = context.store;
  try {
    const chunks = await (range ? raw.getRange?.(key, range) : raw.get(key, signal));
    if (!chunks) throw damaged(context, key, 'is missing from the store');
    yield* chunks;
  } catch (error) {
    throw context.store.toError(error, signal);
  }
}

export function readObject(
  context: Context,
  key: string,
  expected: Fingerprint,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  return verified(objectChunks(context, key, signal), expected, () => damaged(context, key));
}

/** Joins chunks, of which there are at most `size` bytes. */
export async function readAll(chunks: AsyncIterable<Uint8Array>, size: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(size);
  let filled = 0;
  for await (const chunk of chunks) {
    bytes.set(chunk.subarray(0, size - filled), filled);
    filled = Math.min(size, filled + chunk.length);
  }
  return bytes.subarray(0, filled);
}

export async function drain(chunks: AsyncIterable<unknown>): Promise<void> {
  for await (const _ of chunks);
}
