// The libraries for xz, bzip2 and zstd, each behind the same blocking interface. They run only in
// the thread that decompresses.

import { ByteReader, beyondDecoder, CUT_SHORT, type Pipe } from './pipe.js';
import { zstdFrames } from './zstd-frames.js';

/** Decodes all the input. */
export type Decoder = (pipe: Pipe) => void | Promise<void>;

/** By the number of XZ Embedded's error. */
const XZ_LIMITS: Record<string, string> = {
  4: 'The xz stream has a dictionary of more than 64 MiB',
  6: 'The xz stream has a filter other than LZMA2, or a check other than CRC32 and CRC64',
};
const XZ_CUT_SHORT = '8';

async function xz(): Promise<Decoder> {
  const library = await import('xz-decompress');
  // Node finds no named export in it, and a CommonJS loader no default one.
  const { XzReadableStream } = library.default ?? library;
  return async (pipe) => {
    function pull(to: ReadableStreamDefaultController): void {
      const piece = pipe.read();
      if (piece) to.enqueue(piece);
      else to.close();
    }
    try {
      const input = new ReadableStream({ pull }, { highWaterMark: 0 });
      for await (const bytes of new XzReadableStream(input)) pipe.write(bytes);
    } catch (error) {
      const number = /error code (\d+)/.exec((error as Error).message)?.[1];
      if (number === undefined) throw error;
      const limit = XZ_LIMITS[number];
      if (limit) throw beyondDecoder(limit);
      throw new Error(number === XZ_CUT_SHORT ? CUT_SHORT : 'its xz data is invalid');
    }
  };
}

async function bzip2(): Promise<Decoder> {
  const { decode } = (await import('seek-bzip')).default;
  return (pipe) => {
    const input = new ByteReader(pipe);
    do decode(input, pipe);
    while (input.hasAnotherStream());
  };
}

const MOST_EMPTY_YIELDS = 4;

async function zstd(): Promise<Decoder> {
  // Where there is a `fetch`, the library starts Node's HTTP client only to decode a data: URL.
  Reflect.deleteProperty(globalThis, 'fetch');
  const decoder = new (await import('zstddec/stream')).ZSTDDecoder();
  await decoder.init();
  return (pipe) => {
    // The library reports no error: it tries the same input again and yields nothing, for ever.
    let emptyYields = 0;
    function* pieces(): Generator<Uint8Array> {
      for (const piece of zstdFrames(new ByteReader(pipe))) {
        emptyYields = 0;
        yield piece;
      }
    }
    for (const bytes of decoder.decodeStreaming(pieces())) {
      if (bytes.length > 0) pipe.write(bytes);
      else if (++emptyYields > MOST_EMPTY_YIELDS) throw new Error('its zstd data is invalid');
    }
  };
}

/** Each loads its library. */
export const DECODERS = { xz, bzip2, zstd };
