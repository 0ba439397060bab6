// Pinning: copying an input into a staged run, and recording what the copy holds.

import { resolve } from 'node:path';
import { untilAborted } from '../../concurrency.js';
import { systemError } from '../../errors.js';
import { bytesOf } from '../../files/content.js';
import { writeAtomic } from '../../files/write.js';
import { mkdir } from '../../guard/entries.js';
import type { Guard } from '../../guard/guard.js';
import type { Scope } from '../../guard/scope.js';
import { under } from '../../guard/spelling.js';
import { runAsync, type Task } from '../../native/task.js';
import { copyOne, copyTree } from '../../tree/duplicate.js';
import { inDirectory } from '../../tree/entry.js';
import { flushTree } from '../../tree/flush.js';
import { digestOf, hashEntries, type Measured, measure, totalSize } from '../../tree/hash.js';
import { discard } from '../../tree/remove.js';
import { hashTree, survey } from '../../tree/survey.js';
import { rulesOf, scopeOf } from '../manifest/manifest.js';
import { invalidManifest } from '../manifest/schema.js';
import type { Input, PinnedInput, PinnedManifest } from '../manifest/types.js';
import { isoTime } from '../run/format.js';
import { type Fingerprint, fileChunks } from '../run/objects.js';
import { Tracker, UNLIMITED } from '../run/tracker.js';
import type { Watch } from '../run/types.js';
import { type Ignoring, ignoredBy, readGitIgnores } from './ignore.js';
import { admittedBy, type SourceTree, withSource } from './source.js';

const ARCHIVE = 'archive';
const EXTRACTED = 'extracted';
// What is ignored does not count against a smaller maxEntries, but has to be listed to be known.
const MOST_LISTED = 2_000_000;

type Copied = Fingerprint & Ignoring & Pick<PinnedInput, 'type' | 'archive'>;

/** A stream's chunks, counted. An abort does not wait for a stream that has stalled. */
async function* tracked(stream: AsyncIterable<unknown>, tracker: Tracker): AsyncGenerator<Buffer> {
  const chunks = stream[Symbol.asyncIterator]();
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
  readonly #scope: Scope;
  readonly #tracker: Tracker;
  /** For passes over bytes that have been counted and reported already. */
  readonly #again: Tracker;

  constructor(
    readonly stage: Guard,
    readonly manifest: PinnedManifest,
    readonly name: string,
    readonly input: Input,
    watch: Watch,
  ) {
    this.#scope = scopeOf(rulesOf(manifest));
    this.#tracker = new Tracker('pin', watch, manifest, name);
    this.#again = new Tracker('pin', { signal: watch.signal }, UNLIMITED, name);
  }

  get #place(): string {
    return this.input.extract ? ARCHIVE : `inputs/${this.name}`;
  }

  *data(): Task<Copied> {
    const { data } = this.input;
    const bytes = bytesOf(data);
    if (bytes) this.#tracker.expect([{ size: bytes.length }]);
    const content = bytes ?? tracked(data as AsyncIterable<unknown>, this.#tracker);
    const { version, size } = yield* writeAtomic(this.stage, this.#place, content);
    this.#tracker.advance(bytes?.length);
    return yield* this.#finishFile({ sha256: version, size });
  }

  *source(source: SourceTree): Task<Copied> {
    const { guard, path } = source;
    if (path === '' && this.input.extract)
      throw invalidManifest(`inputs.${this.name}.extract`, 'needs an archive, not a directory');
    if (path === '') return yield* this.#directory(source, this.#tracker);
    this.#tracker.expect(yield* measure(guard, [{ path, type: 'f' }]));
    yield* copyOne(guard, path, this.stage, this.#place, this.#tracker);
    const [copy] = yield* hashTree(this.stage, this.#place, {}, this.#again);
    if (!copy) throw systemError('ENOENT', { syscall: 'open', path: under(guard.path, path) });
    return yield* this.#finishFile({ sha256: copy.sha256, size: copy.size });
  }

  *#finishFile(copy: Fingerprint): Task<Copied> {
    const { stage, name, input } = this;
    if (input.editable && !input.extract)
      yield* copyOne(stage, this.#place, stage, `work/${name}`, this.#again);
    return { ...copy, type: 'file' };
  }

  /** Pins what the archive that has just been copied holds. */
  async extracted(archive: string): Promise<Copied> {
    const { stage, manifest, name } = this;
    const { maxBytes, maxEntries } = manifest;
    const { extract } = await import('../../archive/extract.js');
    // As a stream, so that an abort is noticed while it is read.
    const chunks = this.#again.through(fileChunks(stage, ARCHIVE));
    await runAsync(extract(stage, chunks, EXTRACTED, { maxBytes, maxEntries }));
    const tracker = new Tracker('pin', this.#tracker.watch, manifest, name);
    const copied = await runAsync(
      inDirectory(stage, EXTRACTED, (guard) =>
        this.#directory({ guard, path: '', isOurs: () => false }, tracker, false),
      ),
    );
    for (const path of [ARCHIVE, EXTRACTED]) await runAsync(discard(stage, path));
    return { ...copied, archive };
  }

  *#list(source: SourceTree, foreign: boolean): Task<[Measured[], Ignoring]> {
    const { ignore, editable } = this.input;
    const admits = admittedBy(this.#scope, this.name, source);
    const globs = ignore === undefined || ignore === 'git' ? {} : { ignore: [...ignore] };
    const isNeedless = ignoredBy(editable ? {} : globs);
    const { maxEntries } = this.manifest;
    const most = ignore === 'git' && !editable ? Math.max(maxEntries, MOST_LISTED) : maxEntries;
    const listed = new Tracker(
      'pin',
      this.#again.watch,
      { ...UNLIMITED, maxEntries: most },
      this.name,
    );
    const entries = yield* survey(source.guard, {
      foreign,
      keep(entry) {
        if (!admits(entry) || isNeedless(entry)) return false;
        listed.count();
        return true;
      },
    });
    return [entries, ignore === 'git' ? yield* readGitIgnores(source.guard, entries) : globs];
  }

  *#directory(source: SourceTree, tracker: Tracker, foreign = true): Task<Copied> {
    const { stage, name, input } = this;
    const again = this.#again;
    const [entries, ignoring] = yield* this.#list(source, foreign);
    const isIgnored = ignoredBy(ignoring);
    const pinned: Measured[] = [];
    const ignored: Measured[] = [];
    for (const entry of entries) {
      const list = isIgnored(entry) ? input.editable && ignored : pinned;
      if (!list) continue;
      tracker.count();
      list.push(entry);
    }
    tracker.expect([...pinned, ...ignored]);

    yield* mkdir(stage, `inputs/${name}`);
    const leaves = yield* inDirectory(stage, `inputs/${name}`, function* (pin) {
      yield* copyTree(source.guard, pin, pinned, tracker);
      // The source may be changing, so the copy is what gets hashed and copied again.
      const copies = yield* survey(pin);
      if (input.editable) {
        yield* mkdir(stage, `work/${name}`);
        yield* inDirectory(stage, `work/${name}`, function* (work) {
          yield* copyTree(pin, work, copies, again);
          yield* copyTree(source.guard, work, ignored, tracker);
        });
      }
      return yield* hashEntries(pin, copies, again.advance);
    });
    return { sha256: digestOf(leaves), size: totalSize(leaves), type: 'directory', ...ignoring };
  }
}

/** Pins `input` at inputs/NAME in `stage`, and at work/NAME if it is editable. */
export async function pin(
  stage: Guard,
  manifest: PinnedManifest,
  name: string,
  input: Input,
  hidden: readonly string[],
  watch: Watch,
): Promise<PinnedInput> {
  const pinnedAt = isoTime(Date.now());
  const pinning = new Pinning(stage, manifest, name, input, watch);
  const from = input.from === undefined ? undefined : resolve(input.from);
  const first = await (from === undefined
    ? runAsync(pinning.data())
    : withSource(name, from, hidden, (source) => runAsync(pinning.source(source))));
  const { sha256, size, ...rest } = input.extract ? await pinning.extracted(first.sha256) : first;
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
    ...rest,
  };
}
