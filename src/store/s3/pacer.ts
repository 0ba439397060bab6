// Cloudflare R2 takes one write a second to a key, and answers 429 to more. Other servers should not
// be slowed for that, so writes are spaced out only once the server has given that answer.
import { setTimeout as sleep } from 'node:timers/promises';

const INTERVAL = 1000;
const MOST_TRIES = 10;

export function statusOf(error: unknown): number | undefined {
  return (error as { $metadata?: { httpStatusCode?: number } })?.$metadata?.httpStatusCode;
}

export class Pacer {
  #isLimited = false;
  /** When each key that was written lately may be written again. */
  readonly #freeAt = new Map<string, number>();

  #reserve(key: string): void {
    const now = performance.now();
    for (const [other, time] of this.#freeAt) if (time < now) this.#freeAt.delete(other);
    this.#freeAt.set(key, now + INTERVAL);
  }

  #waitFor(key: string): number {
    return (this.#freeAt.get(key) ?? 0) - performance.now();
  }

  /** Sends a write to `key` in its turn. Another machine may have used the turn, so it may try again. */
  async write<T>(key: string, send: () => Promise<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      while (this.#waitFor(key) > 0) await sleep(this.#waitFor(key));
      if (this.#isLimited) this.#reserve(key);
      try {
        return await send();
      } catch (error) {
        if (statusOf(error) !== 429 || tries === MOST_TRIES) throw error;
        this.#isLimited = true;
      } finally {
        // The server counts from some moment between the request and its answer.
        if (this.#isLimited) this.#reserve(key);
      }
    }
  }
}
