// Reading an artifact, or a range of one, with its bytes checked.
import { hasCode, RootguardError } from '../../errors.js';
import { LARGEST_READ } from '../../guard/contents.js';
import { AMOUNT, invalidOption, readOptions } from '../../options.js';
import type { ByteRange } from '../../store/store.js';
import type { Context } from '../run/context.js';
import { damaged, objectChunks, readAll, readObject } from '../run/objects.js';
import { type Located, locate } from './artifacts.js';
import { blocksAround, verifiedBlocks } from './blocks.js';
import type { ReadRange } from './types.js';

/** As in Node, a range may reach past the end, and one that starts there is empty. */
function rangeOf(options: ReadRange | undefined, call: string, size: number): ByteRange {
  const { start = 0, end = Infinity } = readOptions(options, { start: AMOUNT, end: AMOUNT }, call);
  if (start > end) throw invalidOption('start', 'at most "end"');
  return { start: Math.min(start, size), end: Math.min(end, size - 1) };
}

/** The part of `chunks`, which begin at `position`, that lies in the range. */
async function* slice(
  chunks: AsyncIterable<Uint8Array>,
  position: number,
  { start, end }: ByteRange,
): AsyncGenerator<Uint8Array> {
  let at = position;
  for await (const chunk of chunks) {
    const part = chunk.subarray(Math.max(start - at, 0), end + 1 - at);
    at += chunk.length;
    if (part.length > 0) yield part;
    if (at > end) return;
  }
}

/** The stored bytes of `span`, unchecked. */
function spanOf(
  context: Context,
  { key, file }: Located,
  span: ByteRange,
): AsyncGenerator<Uint8Array> {
  if (span.start === 0 && span.end === file.size - 1) return objectChunks(context, key);
  if (!context.store.raw.getRange) return slice(objectChunks(context, key), 0, span);
  return objectChunks(context, key, undefined, span);
}

/** Without the hashes of its blocks a file is read whole, and the range's last chunk waits for that. */
async function* checkedAsWhole(
  context: Context,
  { key, file }: Located,
  { start, end }: ByteRange,
): AsyncGenerator<Uint8Array> {
  let at = 0;
  let last: Uint8Array | undefined;
  for await (const chunk of readObject(context, key, file)) {
    const part = chunk.subarray(Math.max(start - at, 0), Math.max(end + 1 - at, 0));
    at += chunk.length;
    if (part.length === 0) continue;
    if (at > end) last = Buffer.from(part);
    else yield part;
  }
  if (last) yield last;
}

/** The bytes of a range that lies within the artifact. */
export async function* download(
  context: Context,
  located: Located,
  range: ByteRange,
): AsyncGenerator<Uint8Array> {
  const { size, blocks } = located.file;
  if (range.start > range.end && size > 0) return;
  try {
    if (blocks === undefined) return yield* checkedAsWhole(context, located, range);
    const span = blocksAround(range, size);
    const mismatch = (): Error => damaged(context, located.key);
    const sound = verifiedBlocks(spanOf(context, located, span), span, { size, blocks }, mismatch);
    yield* slice(sound, span.start, range);
  } catch (error) {
    // It is no damage if the run has expired or been removed since its record was read.
    if (hasCode(error, 'corrupt')) await locate(context, located.artifact.ref, { fresh: true });
    throw error;
  }
}

export async function* chunks(
  context: Context,
  ref: string,
  options?: ReadRange,
): AsyncGenerator<Uint8Array> {
  const located = await locate(context, ref, { fresh: false });
  yield* download(context, located, rangeOf(options, 'stream', located.file.size));
}

export async function read(context: Context, ref: string, options?: ReadRange): Promise<Buffer> {
  const located = await locate(context, ref, { fresh: false });
  const range = rangeOf(options, 'read', located.file.size);
  const size = range.end + 1 - range.start;
  if (size <= LARGEST_READ) return readAll(download(context, located, range), size);
  const message = `${size} bytes of ${ref} are too many for one Buffer. Use workspaces.stream(ref).`;
  throw new RootguardError('limit_exceeded', message, { ref, size });
}
