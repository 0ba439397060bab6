// Packs are files' contents ("blobs") end to end. All the checkpoints of a run share them.
import { hash } from 'node:crypto';
import { SMALL_FILE, totalSize } from '../../tree/hash.js';
import type { Context } from '../run/context.js';
import { corrupt } from '../run/format.js';
import { damaged, type Fingerprint, objectChunks, readAll, readObject } from '../run/objects.js';
import { checkpointedAt } from '../run/record.js';

// Each checkpoint adds a pack, and the record names them all, so small ones are joined.
const SMALL_PACK = { bytes: 256 * 1024, blobs: 256 };
const MOST_SMALL_PACKS = 128;
const JOINED_AT_ONCE = 16;

export interface Pack {
  key: string;
  /** A file of more than SMALL_FILE has a pack to itself. */
  blobs: Fingerprint[];
}

/** The one blob of a pack that may be too large to hold in memory. */
export function largeBlob({ blobs }: Pack): Fingerprint | undefined {
  return blobs.length === 1 && totalSize(blobs) > SMALL_FILE ? blobs[0] : undefined;
}

/** Where each blob lies, and how many versions of files in the kept checkpoints have it. */
export class Packs {
  readonly #sizes = new Map<Pack, number>();
  readonly #places = new Map<string, Pack>();
  readonly #uses = new Map<string, number>();
  /** The packs that may have less in use than when they were last weighed. */
  readonly #thinned = new Set<Pack>();

  constructor(
    readonly context: Context,
    readonly id: string,
  ) {}

  get all(): Pack[] {
    return [...this.#sizes.keys()];
  }

  has(sha256: string): boolean {
    return this.#places.has(sha256);
  }

  packOf(sha256: string): Pack {
    const pack = this.#places.get(sha256);
    if (pack) return pack;
    throw corrupt(`The store has lost a file of a checkpoint of run "${this.id}".`, {
      id: this.id,
    });
  }

  add(pack: Pack): void {
    this.#sizes.set(pack, totalSize(pack.blobs));
    for (const { sha256 } of pack.blobs) this.#places.set(sha256, pack);
  }

  drop(pack: Pack): void {
    this.#sizes.delete(pack);
    this.#thinned.delete(pack);
    for (const { sha256 } of pack.blobs)
      if (this.#places.get(sha256) === pack) this.#places.delete(sha256);
  }

  use(sha256: string): void {
    this.#uses.set(sha256, (this.#uses.get(sha256) ?? 0) + 1);
  }

  release(sha256: string): void {
    const uses = (this.#uses.get(sha256) ?? 0) - 1;
    if (uses > 0) return void this.#uses.set(sha256, uses);
    this.#uses.delete(sha256);
    const pack = this.#places.get(sha256);
    if (pack) this.#thinned.add(pack);
  }

  inUse(pack: Pack): Fingerprint[] {
    return pack.blobs.filter(({ sha256 }) => this.#uses.has(sha256));
  }

  /** The packs to replace: those that are less than half in use, and some small ones of many. */
  takeWasteful(): Pack[] {
    const wasteful = [...this.#thinned].filter((pack) => {
      const used = this.inUse(pack);
      return used.length === 0 || 2 * totalSize(used) < totalSize(pack.blobs);
    });
    this.#thinned.clear();
    const small = [...this.#sizes].filter(
      ([{ blobs }, size]) => size < SMALL_PACK.bytes && blobs.length < SMALL_PACK.blobs,
    );
    if (small.length <= MOST_SMALL_PACKS) return wasteful;
    const smallest = small.sort((a, b) => a[1] - b[1]).slice(0, JOINED_AT_ONCE);
    return [...new Set([...wasteful, ...smallest.map(([pack]) => pack)])];
  }

  /** The bytes of a pack's one blob, checked by the last chunk. */
  stream(pack: Pack, blob: Fingerprint, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
    return readObject(this.context, checkpointedAt(this.id, pack.key), blob, signal);
  }

  /** Reads the `wanted` blobs of a pack, and checks each. */
  async read(
    pack: Pack,
    wanted: (sha256: string) => boolean,
    signal?: AbortSignal,
  ): Promise<Map<string, Buffer>> {
    const key = checkpointedAt(this.id, pack.key);
    const all = await readAll(objectChunks(this.context, key, signal), totalSize(pack.blobs));
    const found = new Map<string, Buffer>();
    let end = 0;
    for (const { sha256, size } of pack.blobs) {
      end += size;
      if (!wanted(sha256)) continue;
      const bytes = all.subarray(end - size, end);
      if (hash('sha256', bytes) !== sha256) throw damaged(this.context, key);
      found.set(sha256, bytes);
    }
    return found;
  }
}
