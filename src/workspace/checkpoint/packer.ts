import { createHash, hash } from 'node:crypto';
import { runAsync } from '../../native/task.js';
import { chunksOf } from '../../store/chunks.js';
import { inBatches, type Leaf, openListed, readBatch, totalSize } from '../../tree/hash.js';
import { newKey } from '../manifest/manifest.js';
import type { RunDirectory } from '../run/directory.js';
import type { Fingerprint } from '../run/objects.js';
import type { Put } from '../run/publish.js';
import { checkpointedAt } from '../run/record.js';
import type { Tracker } from '../run/tracker.js';
import type { Pack } from './packs.js';

const PACK_SIZE = 4 * 1024 * 1024;

/** Sends contents as packs. The agent may still be working, so it hashes what it really reads. */
export class Packer {
  readonly #held: Set<string>;
  #blobs: Fingerprint[] = [];
  #pieces: Buffer[] = [];
  #size = 0;

  constructor(
    readonly run: RunDirectory,
    readonly packs: Pack[],
    readonly put: Put,
    readonly tracker: Tracker,
  ) {
    this.#held = new Set(packs.flatMap(({ blobs }) => blobs.map(({ sha256 }) => sha256)));
  }

  async send(chunks: AsyncIterable<Buffer> | Buffer[], size: number): Promise<string> {
    const key = newKey();
    const stream = (async function* () {
      yield* chunks;
    })();
    await this.put(checkpointedAt(this.run.id, key), stream, {
      size,
      signal: this.tracker.watch.signal,
    });
    return key;
  }

  /** Gives the files as they were stored. One that has gone meanwhile is left out. */
  async addAll(files: readonly Leaf[]): Promise<Leaf[]> {
    const { guard } = this.run;
    const stored: Leaf[] = [];
    for (const some of inBatches(files)) {
      const unsent: Leaf[] = [];
      for (const file of some) (this.#held.has(file.sha256) ? stored : unsent).push(file);
      this.tracker.advance(totalSize(some) - totalSize(unsent));
      for (const [file, bytes] of await runAsync(readBatch(guard, unsent))) {
        const sha256 = bytes ? await this.#addSmall(bytes) : await this.#addLarge(file);
        if (sha256) stored.push({ ...file, sha256 });
      }
    }
    await this.#flush();
    return stored;
  }

  async #addSmall(bytes: Buffer): Promise<string> {
    const sha256 = hash('sha256', bytes);
    this.tracker.add(bytes.length);
    if (this.#held.has(sha256)) return sha256;
    this.#held.add(sha256);
    this.#blobs.push({ sha256, size: bytes.length });
    this.#pieces.push(bytes);
    this.#size += bytes.length;
    if (this.#size >= PACK_SIZE) await this.#flush();
    return sha256;
  }

  async #flush(): Promise<void> {
    if (this.#blobs.length > 0) {
      const key = await this.send([Buffer.concat(this.#pieces)], this.#size);
      this.packs.push({ key, blobs: this.#blobs });
    }
    this.#blobs = [];
    this.#pieces = [];
    this.#size = 0;
    this.tracker.advance();
  }

  async #addLarge(leaf: Leaf): Promise<string | undefined> {
    if (this.#held.has(leaf.sha256)) {
      this.tracker.advance(leaf.size);
      return leaf.sha256;
    }
    const file = await runAsync(openListed(this.run.guard, leaf.path));
    if (!file) return undefined;
    const digest = createHash('sha256');
    let size = 0;
    async function* hashing(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      for await (const chunk of chunks) {
        digest.update(chunk);
        size += chunk.length;
        yield chunk;
      }
    }
    let key: string;
    try {
      key = await this.send(hashing(this.tracker.through(chunksOf(file, true))), file.stats.size);
    } catch (error) {
      // A store that failed before it asked for a chunk has left the file open.
      await runAsync(file.close()).catch(() => {});
      throw error;
    }
    const sha256 = digest.digest('hex');
    this.#held.add(sha256);
    this.packs.push({ key, blobs: [{ sha256, size }] });
    return sha256;
  }
}
