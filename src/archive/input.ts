// Reading a stream of chunks in the pieces that a format asks for.
import { abandon } from '../files/content.js';
import { breathe, settled, type Task } from '../native/task.js';
import { corrupt, type Take } from './entry.js';

export const CHUNK = 256 * 1024;
const EMPTY: Buffer = Buffer.alloc(0);

export class Input {
  readonly #chunks: AsyncIterator<Buffer>;
  #chunk = EMPTY;
  #at = 0;
  #sinceBreath = 0;

  constructor(chunks: AsyncIterable<Buffer>) {
    this.#chunks = chunks[Symbol.asyncIterator]();
  }

  /** Up to `most` bytes, which last until the next call. None at the end. */
  *some(most: number): Task<Buffer> {
    // An archive in memory would otherwise never let the event loop turn.
    if (this.#sinceBreath > 8 * CHUNK) {
      this.#sinceBreath = 0;
      yield* breathe();
    }
    while (this.#at === this.#chunk.length) {
      const next = yield* settled(this.#chunks.next());
      if (next.done) return EMPTY;
      this.#chunk = next.value;
      this.#at = 0;
    }
    const piece = this.#chunk.subarray(this.#at, this.#at + most);
    this.#at += piece.length;
    this.#sinceBreath += piece.length;
    return piece;
  }

  /** The next `size` bytes, or fewer at the end, which are then still to be read. */
  *peek(size: number): Task<Buffer> {
    const head = yield* this.upTo(size);
    if (head.length <= this.#at && head.buffer === this.#chunk.buffer) this.#at -= head.length;
    else {
      this.#chunk = Buffer.concat([head, this.#chunk.subarray(this.#at)]);
      this.#at = 0;
    }
    return head;
  }

  /** The next `size` bytes, or fewer at the end, which last until the next call. */
  *upTo(size: number): Task<Buffer> {
    let piece = yield* this.some(size);
    if (piece.length === size) return piece;
    const whole = Buffer.allocUnsafeSlow(size);
    let filled = piece.copy(whole);
    while (filled < size && piece.length > 0) {
      piece = yield* this.some(size - filled);
      filled += piece.copy(whole, filled);
    }
    return whole.subarray(0, filled);
  }

  /** Exactly `size` bytes, which last until the next call. */
  *exactly(size: number): Task<Buffer> {
    const bytes = size === 0 ? EMPTY : yield* this.upTo(size);
    if (bytes.length < size) throw corrupt('it is cut short');
    return bytes;
  }

  /** Passes on exactly `size` bytes, or without `take` skips them. */
  *pass(size: number, take?: Take): Task<void> {
    for (let left = size; left > 0; ) {
      const piece = yield* this.some(left);
      if (piece.length === 0) throw corrupt('it is cut short');
      left -= piece.length;
      yield* take?.(piece) ?? [];
    }
  }

  /** All that has not been read yet. */
  async *rest(): AsyncGenerator<Buffer, void> {
    yield this.#chunk.subarray(this.#at);
    yield* { [Symbol.asyncIterator]: () => this.#chunks };
  }

  close(): void {
    abandon(this.#chunks);
  }
}
