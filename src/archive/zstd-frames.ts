// Finding the ends of zstd frames (RFC 8878). The library would fail on the zeros that bsdtar pads a
// pipe with, and would not say why it refuses a large window.
import { type ByteReader, beyondDecoder } from './pipe.js';

const MAGIC = 0xfd2fb528;
const SKIPPABLE = 0x184d2a5;
const LARGEST_WINDOW = 128 * 1024 * 1024;
const RUN_LENGTH_BLOCK = 1;

function* frame(input: ByteReader, magic: Buffer): Generator<Uint8Array> {
  const descriptor = input.readByte();
  // A frame of a single segment states no window: its content's size stands for that.
  const isSingle = (descriptor & 0x20) !== 0;
  const sizeLength = descriptor >> 6 ? 1 << (descriptor >> 6) : Number(isSingle);
  const dictionaryLength = (1 << (descriptor & 3)) >> 1;
  const fields = input.bytes(Number(!isSingle) + dictionaryLength + sizeLength);
  const window = isSingle
    ? fields.readUIntLE(dictionaryLength, Math.min(sizeLength, 6))
    : 2 ** (7 + (fields.readUInt8() >> 3)) * (8 + (fields.readUInt8() & 7));
  if (window > LARGEST_WINDOW)
    throw beyondDecoder('The zstd stream has a window of more than 128 MiB');
  yield Uint8Array.of(...magic, descriptor, ...fields);

  for (let isLast = false; !isLast; ) {
    const header = input.bytes(3);
    const bits = header.readUIntLE(0, 3);
    isLast = (bits & 1) === 1;
    yield header;
    // A block goes whole, so that the library meets a damaged one in the same state at each try.
    yield input.bytes(((bits >> 1) & 3) === RUN_LENGTH_BLOCK ? 1 : bits >> 3);
  }
  const hasChecksum = descriptor & 4;
  if (hasChecksum) yield input.bytes(4);
}

/** The bytes of every frame, without padding and skippable frames. */
export function* zstdFrames(input: ByteReader): Generator<Uint8Array> {
  do {
    const magic = input.bytes(4);
    if (magic.readUInt32LE() >>> 4 === SKIPPABLE) input.skip(input.bytes(4).readUInt32LE());
    else if (magic.readUInt32LE() === MAGIC) yield* frame(input, magic);
    else throw new Error('other bytes follow its zstd data');
  } while (input.hasAnotherStream());
}
