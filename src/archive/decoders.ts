// The libraries for xz, bzip2 and zstd, each behind the same blocking interface.

export interface Pipe {
  /** The next piece of input, which is never empty, or undefined at the end. */
  read(): Uint8Array | undefined;
  /** Takes at most 1 MiB. */
  write(bytes: Uint8Array): void;
  writeByte(byte: number): void;
}

/** Decodes all the input. A failure is damage, unless its error has the code `unsupported`. */
export type Decoder = (pipe: Pipe) => void | Promise<void>;

const EMPTY: Uint8Array = new Uint8Array(0);
const CUT_SHORT = 'it is cut short';

function unsupported(message: string): Error {
  return Object.assign(new Error(message), { code: 'unsupported' });
}

/** By the number of XZ Embedded's error. */
const XZ_LIMITS: Record<string, string> = {
  4: 'The xz stream has a dictionary of more than 64 MiB',
  6: 'The xz stream has a filter other than LZMA2, or a check other than CRC32 and CRC64',
};
const XZ_CUT_SHORT = '8';

async function xz(): Promise<Decoder> {
  const { XzReadableStream } = (await import('xz-decompress')).default;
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
      if (limit) throw unsupported(limit);
      throw new Error(number === XZ_CUT_SHORT ? CUT_SHORT : 'its xz data is invalid');
    }
  };
}

/** The input as seek-bzip reads it. Given an `eof` method, it would accept a stream cut between blocks. */
class ByteReader {
  #piece = EMPTY;
  #at = 0;

  constructor(private readonly pipe: Pipe) {}

  #hasMore(): boolean {
    if (this.#at < this.#piece.length) return true;
    this.#piece = this.pipe.read() ?? EMPTY;
    this.#at = 0;
    return this.#piece.length > 0;
  }

  readByte(): number {
    if (!this.#hasMore()) throw new Error(CUT_SHORT);
    return this.#piece[this.#at++] as number;
  }

  read(into: Uint8Array, start: number, length: number): number {
    for (let i = 0; i < length; i++) into[start + i] = this.readByte();
    return length;
  }

  /** Passes over the zeros that may pad a stream, and gives whether another stream follows. */
  hasAnotherStream(): boolean {
    while (this.#hasMore() && this.#piece[this.#at] === 0) this.#at++;
    return this.#hasMore();
  }
}

async function bzip2(): Promise<Decoder> {
  const { decode } = (await import('seek-bzip')).default;
  return (pipe) => {
    const input = new ByteReader(pipe);
    do decode(input, pipe);
    while (input.hasAnotherStream());
  };
}

const ZSTD_PIECE = 16 * 1024;
const SMALLEST_ZSTD_FRAME = 8;

async function zstd(): Promise<Decoder> {
  const decoder = new (await import('zstddec/stream')).ZSTDDecoder();
  await decoder.init();
  return (pipe) => {
    // The library reports no error: it tries the same input again and yields nothing, for ever.
    // With sound input it yields nothing at most once for each frame.
    let emptyYields = 0;
    function* pieces(): Generator<Uint8Array> {
      for (let piece = pipe.read(); piece; piece = pipe.read())
        for (let at = 0; at < piece.length; at += ZSTD_PIECE, emptyYields = 0)
          yield piece.subarray(at, at + ZSTD_PIECE);
    }
    for (const bytes of decoder.decodeStreaming(pieces())) {
      if (bytes.length > 0) pipe.write(bytes);
      else if (++emptyYields > ZSTD_PIECE / SMALLEST_ZSTD_FRAME + 1)
        throw new Error('its zstd data is invalid');
    }
  };
}

/** Each loads its library. */
export const DECODERS = { xz, bzip2, zstd };
