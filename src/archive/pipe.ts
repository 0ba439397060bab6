// What a decoder reads from and writes to, in the thread that decompresses.

export interface Pipe {
  /** The next piece of input, which is never empty, or undefined at the end. */
  read(): Uint8Array | undefined;
  /** Takes at most 1 MiB. */
  write(bytes: Uint8Array): void;
  writeByte(byte: number): void;
}

export const CUT_SHORT = 'it is cut short';
const EMPTY: Uint8Array = new Uint8Array(0);

/** An error for a stream that may be sound, but is beyond the decoder. Any other means damage. */
export function beyondDecoder(message: string): Error {
  return Object.assign(new Error(message), { code: 'unsupported' });
}

/** A pipe's input, by the byte. It has no `eof`, with which seek-bzip would accept a cut stream. */
export class ByteReader {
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

  bytes(length: number): Buffer {
    return Buffer.concat([...this.#pieces(length)]);
  }

  skip(length: number): void {
    for (const _ of this.#pieces(length));
  }

  /** Exactly `length` bytes, in the pieces that they came in. */
  *#pieces(length: number): Generator<Uint8Array> {
    for (let left = length; left > 0; ) {
      if (!this.#hasMore()) throw new Error(CUT_SHORT);
      const piece = this.#piece.subarray(this.#at, this.#at + left);
      this.#at += piece.length;
      left -= piece.length;
      yield piece;
    }
  }

  /** Passes over the zeros that may pad a stream, and gives whether another stream follows. */
  hasAnotherStream(): boolean {
    while (this.#hasMore() && this.#piece[this.#at] === 0) this.#at++;
    return this.#hasMore();
  }
}
