// The forms in which bytes are handed to us, and one way to go through any of them.
import { wrongType } from '../fs/argument-errors.js';
import { OpenFile } from '../guard/open-file.js';
import { settled, type Task } from '../native/task.js';

/** Text, which is written as UTF-8, or bytes. */
export type Chunk = string | NodeJS.ArrayBufferView | ArrayBuffer;

/** Text, bytes, or a stream of either: a Node or web stream, or any other iterable. */
export type Content = Chunk | AsyncIterable<Chunk> | Iterable<Chunk>;

/** Content, or a file that is open for reading. */
export type Source = Content | OpenFile;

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
export function toSource(value: unknown, name: string): Source {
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

/** Passes each chunk to `take`, which must be done with it on return. A failure ends a stream. */
export function* eachChunk(source: Source, take: (chunk: Buffer) => Task<unknown>): Task<void> {
  const whole = bytesOf(source);
  if (whole || source instanceof OpenFile) {
    yield* whole ? take(whole) : (source as OpenFile).readThrough(take);
    return;
  }
  const stream = source as AsyncIterable<Chunk> & Iterable<Chunk>;
  const chunks = stream[Symbol.asyncIterator]?.() ?? stream[Symbol.iterator]();
  for (;;) {
    const next = yield* settled<IteratorResult<Chunk>>(chunks.next());
    if (next.done) return;
    try {
      const bytes = bytesOf(next.value);
      if (!bytes) throw wrongType('chunk', 'of type string or an instance of Buffer', next.value);
      yield* take(bytes);
    } catch (error) {
      yield* settled((async () => chunks.return?.())().catch(() => {}));
      throw error;
    }
  }
}
