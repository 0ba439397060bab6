// Gathering what a command prints.
import { setImmediate } from 'node:timers/promises';

/** Keeps the start and the end of a stream, since errors and summaries come last. */
export class HeadAndTail {
  /** How many bytes have been added. */
  size = 0;
  readonly #half: number;
  readonly #head: Buffer[] = [];
  readonly #tail: Buffer[] = [];
  #tailSize = 0;

  constructor(readonly limit: number) {
    this.#half = Math.ceil(limit / 2);
  }

  readonly add = (chunk: Buffer): void => {
    const room = Math.max(this.#half - this.size, 0);
    this.size += chunk.length;
    if (room > 0) this.#head.push(chunk.subarray(0, room));
    if (room >= chunk.length) return;
    this.#tail.push(chunk.subarray(room));
    this.#tailSize += chunk.length - room;
    if (this.#tailSize <= 2 * this.#half) return;
    const kept = Buffer.concat(this.#tail.splice(0)).subarray(this.#tailSize - this.#half);
    this.#tail.push(kept);
    this.#tailSize = kept.length;
  };

  get isCut(): boolean {
    return this.size > this.limit;
  }

  /** `note` gives the words that stand for the bytes which were left out. */
  text(note: (lost: number) => string): string {
    if (!this.isCut) return Buffer.concat([...this.#head, ...this.#tail]).toString();
    const tail = Buffer.concat(this.#tail).subarray(this.#tailSize - (this.limit - this.#half));
    return `${Buffer.concat(this.#head)}\n[${note(this.size - this.limit)}]\n${tail}`;
  }
}

/**
 * Waits until what a command's pipes held at its exit has been read, although a background process
 * may keep them open. A pipe holds at most 1 MiB, and libuv reads up to 2 MiB each time it polls.
 */
export async function drained(): Promise<void> {
  // Only the second of these is sure to come after the loop has polled.
  await setImmediate();
  await setImmediate();
}
