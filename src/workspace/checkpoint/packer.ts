// Uploading a checkpoint's objects.
import { createHash, hash } from 'node:crypto';
import { together } from '../../concurrency.js';
import { runAsync } from '../../native/task.js';
import { inBatches, type Leaf, openListed, readBatch } from '../../tree/hash.js';
import { newKey } from '../manifest/manifest.js';
import type { RunDirectory } from '../run/directory.js';
import type { Fingerprint } from '../run/objects.js';
import type { Put } from '../run/publish.js';
import { checkpointedAt, type StoredLayer } from '../run/record.js';
import type { Tracker } from '../run/tracker.js';
import { encodeLayer, type Layer } from './layer.js';
import type { Pack, Packs } from './packs.js';

const PACK_SIZE = 4 * 1024 * 1024;
const PACK_BLOBS = 4096;
const UPLOADS_AT_ONCE = 4;

/** Uploads run in the background, so that the syncs or round trips of a small checkpoint overlap. */
export class Packer {
  /** The packs that it has made. */
  readonly made: Pack[] = [];
  readonly #uploads: Promise<void>[] = [];
  #pending = new Map<string, Buffer>();
  #size = 0;

  constructor(
    readonly run: RunDirectory,
    readonly packs: Packs,
    readonly put: Put,
    readonly tracker: Tracker,
  ) {}

  #send(key: string, chunks: AsyncIterable<Buffer> | Buffer[], size: number): Promise<void> {
    async function* stream(): AsyncGenerator<Buffer> {
      yield* chunks;
    }
    const { signal } = this.tracker.watch;
    return this.put(checkpointedAt(this.run.id, key), stream(), { size, signal });
  }

  async #start(key: string, bytes: Buffer): Promise<void> {
    await this.#uploads.at(-UPLOADS_AT_ONCE);
    const upload = this.#send(key, [bytes], bytes.length);
    // `finish` reports the failure.
    upload.catch(() => {});
    this.#uploads.push(upload);
  }

  /** Waits until no upload is running, and throws the first failure. */
  async finish(): Promise<void> {
    await together(this.#uploads);
  }

  async addLayer(layer: Layer, key = newKey()): Promise<StoredLayer> {
    const bytes = await encodeLayer(layer);
    await this.#start(key, bytes);
    return { key, size: bytes.length, sha256: hash('sha256', bytes) };
  }

  #has(sha256: string): boolean {
    return this.#pending.has(sha256) || this.packs.has(sha256);
  }

  /**
   * Packs the contents that the store lacks. The agent may still be working, so this gives what it
   * really read of each file that has changed or gone since it was hashed.
   */
  async addFiles(files: readonly Leaf[]): Promise<Map<string, Fingerprint | undefined>> {
    const differing = new Map<string, Fingerprint | undefined>();
    for (const some of inBatches(files)) {
      const unsent = some.filter(({ sha256 }) => !this.#has(sha256));
      this.tracker.advance();
      const read = new Map(await runAsync(readBatch(this.run.guard, unsent)));
      for (const file of some) {
        const bytes = read.get(file);
        let found: Fingerprint | undefined;
        if (this.#has(file.sha256)) {
          this.tracker.add(file.size);
          continue;
        }
        if (bytes) {
          this.tracker.add(bytes.length);
          found = { sha256: hash('sha256', bytes), size: bytes.length };
          await this.addBlob(found.sha256, bytes);
        } else if (read.has(file)) found = await this.#addLarge(file.path);
        if (found?.sha256 !== file.sha256) differing.set(file.path, found);
      }
    }
    this.tracker.advance();
    return differing;
  }

  async addBlob(sha256: string, bytes: Buffer): Promise<void> {
    if (this.#has(sha256)) return;
    this.#pending.set(sha256, bytes);
    this.#size += bytes.length;
    if (this.#size >= PACK_SIZE || this.#pending.size >= PACK_BLOBS) await this.flush();
  }

  /** Ends the pack that is being filled. */
  async flush(): Promise<void> {
    const pending = this.#pending;
    if (pending.size === 0) return;
    this.#pending = new Map();
    this.#size = 0;
    const blobs = [...pending].map(([sha256, { length }]) => ({ sha256, size: length }));
    const key = newKey();
    this.#record({ key, blobs });
    await this.#start(key, Buffer.concat([...pending.values()]));
  }

  #record(pack: Pack): void {
    this.made.push(pack);
    this.packs.add(pack);
  }

  async #addLarge(path: string): Promise<Fingerprint | undefined> {
    const file = await runAsync(openListed(this.run.guard, path));
    if (!file) return undefined;
    const chunks = this.tracker.through(file.chunks({ end: file.stats.size, reuse: true }));
    const digest = createHash('sha256');
    let size = 0;
    async function* hashing(): AsyncGenerator<Buffer> {
      for await (const chunk of chunks) {
        digest.update(chunk);
        size += chunk.length;
        yield chunk;
      }
    }
    const key = newKey();
    await this.#send(key, hashing(), file.stats.size).finally(() => file.release());
    const blob = { sha256: digest.digest('hex'), size };
    // Nothing names a second copy, so the next sweep deletes it.
    if (!this.#has(blob.sha256)) this.#record({ key, blobs: [blob] });
    return blob;
  }
}
