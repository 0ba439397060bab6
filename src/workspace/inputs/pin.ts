// Pinning: copying an input into a staged run, and recording what the copy holds.
import { resolve } from 'node:path';
import { untilAborted } from '../../concurrency.js';
import { systemError } from '../../errors.js';
import { bytesOf } from '../../files/content.js';
import { writeAtomic } from '../../files/write.js';
import type { Guard } from '../../guard/guard.js';
import { runAsync, settled, type Task } from '../../native/task.js';
import { copyOne } from '../../tree/duplicate.js';
import { inDirectory } from '../../tree/entry.js';
import { flushTree } from '../../tree/flush.js';
import { digestOf, measure, totalSize } from '../../tree/hash.js';
import { forEachPaced } from '../../tree/pace.js';
import { discard } from '../../tree/remove.js';
import { hashTree } from '../../tree/survey.js';
import { invalidManifest } from '../manifest/schema.js';
import type { PinnedInput } from '../manifest/types.js';
import { isoTime } from '../run/format.js';
import { type Fingerprint, fileChunks } from '../run/objects.js';
import { Tracker, UNLIMITED } from '../run/tracker.js';
import { type PinJob, type PinnedTree, pinDirectory } from './pin-directory.js';
import { writeRecord } from './pin-record.js';
import { SourceTree, withSource } from './source.js';
import { readerOf } from './streams.js';

const ARCHIVE = 'archive';
const EXTRACTED = 'extracted';

/** Takes what is to outlive an editable input's old copy into the new one. */
export interface Carrier {
  /** Sees a pinned directory before its record is written, and may change that. */
  amend(tree: PinnedTree): Task<void>;
  carry(stage: Guard): Task<void>;
}

type Copied = Fingerprint &
  Pick<PinnedInput, 'type' | 'archive' | 'skipped' | 'origin' | 'repositories' | 'record'>;

/** A stream's chunks, counted. An abort does not wait for a stream that has stalled. */
async function* counted(stream: AsyncIterable<unknown>, tracker: Tracker): AsyncGenerator<Buffer> {
  const chunks = readerOf(stream);
  try {
    for (;;) {
      const next = await untilAborted(tracker.watch.signal, Promise.resolve(chunks.next()));
      if (next.done) return;
      tracker.advance(bytesOf(next.value)?.length);
      yield next.value as Buffer;
    }
  } finally {
    Promise.resolve(chunks.return?.()).catch(() => {});
  }
}

class Pinning {
  readonly #tracker: Tracker;
  /** For passes over bytes that have been counted and reported already. */
  readonly #again: Tracker;
  readonly #place: string;

  constructor(
    readonly job: PinJob,
    readonly carrier: Carrier | undefined,
  ) {
    const { manifest, name, input, watch } = job;
    this.#tracker = new Tracker('pin', watch, manifest, name);
    this.#again = new Tracker('pin', { signal: watch.signal }, UNLIMITED, name);
    this.#place = input.extract ? ARCHIVE : `inputs/${name}`;
  }

  *data(): Task<Copied> {
    const { stage, input } = this.job;
    const bytes = bytesOf(input.data);
    if (bytes) this.#tracker.expect([{ size: bytes.length }]);
    const content = bytes ?? counted(input.data as AsyncIterable<unknown>, this.#tracker);
    const { version, size } = yield* writeAtomic(stage, this.#place, content);
    this.#tracker.advance(bytes?.length);
    return yield* this.#finishFile({ sha256: version, size });
  }

  *source(source: SourceTree): Task<Copied> {
    const { stage, name, input } = this.job;
    const { guard, path } = source;
    if (path === '' && input.extract)
      throw invalidManifest(`inputs.${name}.extract`, 'needs an archive, not a directory');
    const origin = input.editable ? yield* source.origin() : undefined;
    if (path === '') return { ...(yield* settled(this.#directory(source))), origin };
    this.#tracker.expect(yield* measure(guard, [{ path, type: 'f' }]));
    yield* copyOne(guard, path, stage, this.#place, this.#tracker);
    const [copy] = yield* hashTree(stage, this.#place, {}, this.#again);
    if (!copy) throw systemError('ENOENT', { syscall: 'open', path: source.real });
    return { ...(yield* this.#finishFile({ sha256: copy.sha256, size: copy.size })), origin };
  }

  *#finishFile(copy: Fingerprint): Task<Copied> {
    const { stage, name, input } = this.job;
    if (input.editable && !input.extract)
      yield* copyOne(stage, this.#place, stage, `work/${name}`, this.#again);
    return { ...copy, type: 'file', repositories: [] };
  }

  /** Pins what the archive that has just been copied holds. */
  async extracted(archive: string): Promise<Copied> {
    const { stage, manifest, input } = this.job;
    const { maxBytes, maxEntries } = manifest;
    const options = {
      ...(typeof input.extract === 'object' && input.extract),
      maxBytes,
      maxEntries,
    };
    const { extract } = await import('../../archive/extract.js');
    // As a stream, so that an abort is noticed while it is read.
    const chunks = this.#again.through(fileChunks(stage, ARCHIVE));
    const { skipped } = await runAsync(extract(stage, chunks, EXTRACTED, options));
    const copied = await runAsync(
      inDirectory(stage, EXTRACTED, (guard) =>
        settled(this.#directory(new SourceTree(guard, '', [], true))),
      ),
    );
    for (const path of [ARCHIVE, EXTRACTED]) await runAsync(discard(stage, path));
    return { ...copied, archive, ...(skipped && { skipped }) };
  }

  async #directory(source: SourceTree): Promise<Copied> {
    const { stage, name } = this.job;
    const tree = await pinDirectory(this.job, source);
    if (this.carrier) await runAsync(this.carrier.amend(tree));
    const { leaves, ignored, record } = tree;
    await runAsync(forEachPaced(leaves, ({ path, sha256 }) => this.job.hashes?.set(path, sha256)));
    return {
      sha256: await runAsync(digestOf(leaves)),
      size: totalSize(leaves),
      type: 'directory',
      repositories: record.tips.map(([path]) => path),
      record: await runAsync(writeRecord(stage, name, record, ignored)),
    };
  }
}

/** Pins an input at inputs/NAME in the stage, and at work/NAME if it is editable. */
export async function pin(
  job: PinJob,
  hidden: readonly string[],
  carrier?: Carrier,
): Promise<PinnedInput> {
  const { stage, name, input } = job;
  const { extract, ignore, secrets, gitHistory, gitDirs } = input;
  const pinnedAt = isoTime(Date.now());
  const pinning = new Pinning(job, carrier);
  const from = input.from === undefined ? undefined : resolve(input.from);
  const first = await (from === undefined
    ? runAsync(pinning.data())
    : withSource(name, from, hidden, (source) => runAsync(pinning.source(source))));
  const { sha256, size, ...rest } = extract ? await pinning.extracted(first.sha256) : first;
  // A copy that a power cut shortened would look like a change, and could be applied to the source.
  if (input.editable) await runAsync(flushTree(stage));
  return {
    sha256,
    size,
    version: String(input.version ?? first.sha256),
    pinnedAt,
    freshness: input.freshness ?? 'snapshot',
    editable: input.editable ?? false,
    from,
    ...structuredClone({ extract, ignore, secrets, gitHistory }),
    gitDirs: gitDirs?.map((path) => resolve(path)),
    ...rest,
  };
}
