import { RootguardError } from '../../errors.js';
import { FUNCTION, type Kind, readOptions, SIGNAL } from '../../options.js';
import { totalSize } from '../../tree/hash.js';
import type { PinnedManifest } from '../manifest/types.js';
import type { ProgressEvent, Watch } from './types.js';

type Limits = Pick<PinnedManifest, 'maxBytes' | 'maxEntries'>;

export const UNLIMITED: Limits = { maxBytes: Infinity, maxEntries: Infinity };

/** The options of every long call. */
export const WATCH = { signal: SIGNAL, onProgress: FUNCTION };

/** Checks the options of a long call, which are `Watch` and `others`. */
export function checkWatch(
  options: Watch | undefined,
  where: string,
  others?: Record<string, Kind>,
): void {
  readOptions(options, { ...others, ...WATCH }, where).signal?.throwIfAborted();
}

/** Counts one phase of a long call: it enforces the limits, reports progress and notices an abort. */
export class Tracker {
  #entries = 0;
  #bytes = 0;
  #totalBytes: number | undefined;

  constructor(
    readonly phase: ProgressEvent['phase'],
    readonly watch: Watch,
    readonly limits: Limits = UNLIMITED,
    readonly input?: string,
  ) {}

  #exceeded(limit: keyof Limits): RootguardError {
    const result = this.phase === 'checkpoint' ? 'The checkpoint' : 'The delivery';
    const subject = this.input === undefined ? result : `The input "${this.input}"`;
    const most = this.limits[limit];
    const message = `${subject} is larger than the manifest's ${limit} (${most}).`;
    return new RootguardError('limit_exceeded', message, { [limit]: most, input: this.input });
  }

  /** Counts an entry as it is listed. */
  count(): void {
    this.watch.signal?.throwIfAborted();
    if (++this.#entries > this.limits.maxEntries) throw this.#exceeded('maxEntries');
  }

  /** Checks the totals of what has been found so far. */
  readonly found = (entries: number, bytes: number): void => {
    this.watch.signal?.throwIfAborted();
    if (entries > this.limits.maxEntries) throw this.#exceeded('maxEntries');
    if (bytes > this.limits.maxBytes) throw this.#exceeded('maxBytes');
  };

  /** Learns the sizes of what is to come, before any of it is copied. */
  expect(entries: readonly { size: number }[]): void {
    this.#totalBytes = totalSize(entries);
    if (this.#totalBytes > this.limits.maxBytes) throw this.#exceeded('maxBytes');
    this.advance(0);
  }

  /** Counts bytes without reporting them yet. */
  add(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > this.limits.maxBytes) throw this.#exceeded('maxBytes');
  }

  readonly advance = (bytes = 0): void => {
    this.add(bytes);
    const { phase, input, watch } = this;
    watch.onProgress?.({ phase, input, bytes: this.#bytes, totalBytes: this.#totalBytes });
    watch.signal?.throwIfAborted();
  };

  /** Passes chunks on and counts them. */
  async *through<T extends Uint8Array>(chunks: AsyncIterable<T>): AsyncGenerator<T> {
    for await (const chunk of chunks) {
      this.advance(chunk.length);
      yield chunk;
    }
  }
}
