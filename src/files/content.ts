// The forms in which bytes are handed to us, and one way to go through any of them.
import { wrongType } from '../fs/argument-errors.js';
import { OpenFile } from '../guard/open-file.js';
import { settled, type Task } from '../native/task.js';

/** Text, which is written as UTF-8, or bytes. */
export type Chunk = string | NodeJS.ArrayBufferView | ArrayBuffer;

/** Text, bytes, or a stream of either: a Node or web stream, or any other iterable. */
export type Content = Chunk | AsyncIterable<Chunk> | Iterable<Chunk>;

/** Content, or a file that is open for reading. */
export type ContentOrFile = Content | OpenFile;

const KINDS = 'of type string or an instance of Buffer, TypedArray, DataView or a stream';

/** The bytes of a source that is all in memory. */
export function bytesOf(source: unknown): Buffer | undefined {
  if (Buffer.isBuffer(source)) return source;
  if (typeof source === 'string') return Buffer.from(source);
  if (ArrayBuffer.isView(source))
    return Buffer.from(source.buffer, source.byteOffset, source.byteLength);
  return source instanceof ArrayBuffer ? Buffer.from(source) : undefined;
}

/** Checks a caller's argument. To be called before the first wait. */
export function toSource(value: unknown, name: string): ContentOrFile {
  const bytes = bytesOf(value);
  if (bytes) return bytes;
  if (value instanceof OpenFile) return value;
  const stream = Object(value);
  if (!(Symbol.asyncIterator in stream || Symbol.iterator in stream))
    throw wrongType(name, KINDS, value);
  // A Node stream that fails before it is read would end the process. Reading reports it later.
  stream.on?.('error', () => {});
  return stream;
}

/** A chunk's memory may be used again for the next. Returning early ends a stream. */
export async function* chunksOf(source: ContentOrFile): AsyncGenerator<Buffer, void> {
  if (source instanceof OpenFile) return yield* source.chunks({ reuse: true });
  for await (const chunk of bytesOf(source) ? [source] : (source as AsyncIterable<unknown>)) {
    const bytes = bytesOf(chunk);
    if (!bytes) throw wrongType('chunk', 'of type string or an instance of Buffer', chunk);
    yield bytes;
  }
}

/** Passes each chunk to `take`, which must be done with it on return. A failure ends a stream. */
export function* eachChunk(
  source: ContentOrFile,
  take: (chunk: Buffer) => Task<unknown> | undefined,
): Task<void> {
  const whole = bytesOf(source);
  if (whole || source instanceof OpenFile) {
    yield* whole ? (take(whole) ?? []) : (source as OpenFile).readThrough(take);
    return;
  }
  const chunks = chunksOf(source);
  try {
    for (;;) {
      const next = yield* settled(chunks.next());
      if (next.done) return;
      yield* take(next.value) ?? [];
    }
  } finally {
    abandon(chunks);
  }
}

/** Ends a stream without waiting for it: one that has stalled would never answer. */
export function abandon(chunks: AsyncIterator<Buffer>): void {
  chunks.return?.().catch(() => {});
}
