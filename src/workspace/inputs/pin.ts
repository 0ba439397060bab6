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
import { flushTree } from '../../tree/flush.js';
import { digestOf, hashEntries, type Measured, measure, totalSize } from '../../tree/hash.js';
import { copyOne, copyTree, discard, inside, scan, survey } from '../../tree/survey.js';
import { rulesOf, scopeOf } from '../manifest/manifest.js';
import { invalidManifest } from '../manifest/schema.js';
import { isoTime } from '../run/format.js';
import { Meter, UNLIMITED } from '../run/meter.js';
import { type Fingerprint, fileChunks } from '../run/objects.js';
import type { Input, PinnedInput, PinnedManifest, Watch } from '../types.js';
import { type Ignoring, ignoredBy, readGitIgnores } from './ignore.js';
import { admittedBy, type Source, withSource } from './source.js';

const ARCHIVE = 'archive';
const EXTRACTED = 'extracted';
// What is ignored does not count against a smaller maxEntries, but has to be listed to be known.
const MOST_LISTED = 2_000_000;

type Copied = Fingerprint & Ignoring & Pick<PinnedInput, 'type' | 'archive'>;

/** A stream's chunks, counted. An abort does not wait for a stream that has stalled. */
async function* metered(stream: AsyncIterable<unknown>, meter: Meter): AsyncGenerator<Buffer> {
  const chunks = stream[Symbol.asyncIterator]();
  try {
    for (;;) {
      const next = await untilAborted(meter.watch.signal, Promise.resolve(chunks.next()));
      if (next.done) return;
      meter.advance(bytesOf(next.value)?.length);
      yield next.value as Buffer;
    }
  } finally {
    Promise.resolve(chunks.return?.()).catch(() => {});
  }
}

class Pinning {
  readonly #scope: Scope;
  readonly #meter: Meter;
  /** For passes over bytes that have been counted and reported already. */
  readonly #again: Meter;

  constructor(
    readonly stage: Guard,
    readonly manifest: PinnedManifest,
    readonly name: string,
    readonly input: Input,
    watch: Watch,
  ) {
    this.#scope = scopeOf(rulesOf(manifest));
    this.#meter = new Meter('pin', watch, manifest, name);
    this.#again = new Meter('pin', { signal: watch.signal }, UNLIMITED, name);
  }

  get #place(): string {
    return this.input.extract ? ARCHIVE : `inputs/${this.name}`;
  }

  *data(): Task<Copied> {
    const { data } = this.input;
    const bytes = bytesOf(data);
    if (bytes) this.#meter.expect([{ size: bytes.length }]);
    const content = bytes ?? metered(data as AsyncIterable<unknown>, this.#meter);
    const { version, size } = yield* writeAtomic(this.stage, this.#place, content);
    this.#meter.advance(bytes?.length);
    return yield* this.#finishFile({ sha256: version, size });
  }

  *source(source: Source): Task<Copied> {
    const { guard, path } = source;
    if (path === '' && this.input.extract)
      throw invalidManifest(`inputs.${this.name}.extract`, 'needs an archive, not a directory');
    if (path === '') return yield* this.#directory(source, this.#meter);
    this.#meter.expect(yield* measure(guard, [{ path, type: 'f' }]));
    yield* copyOne(guard, path, this.stage, this.#place, this.#meter);
    const [copy] = yield* scan(this.stage, this.#place, {}, this.#again);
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
    const chunks = this.#again.along(fileChunks(stage, ARCHIVE));
    await runAsync(extract(stage, chunks, EXTRACTED, { maxBytes, maxEntries }));
    const meter = new Meter('pin', this.#meter.watch, manifest, name);
    const copied = await runAsync(
      inside(stage, EXTRACTED, (guard) =>
        this.#directory({ guard, path: '', isOurs: () => false }, meter, false),
      ),
    );
    for (const path of [ARCHIVE, EXTRACTED]) await runAsync(discard(stage, path));
    return { ...copied, archive };
  }

  *#list(source: Source, foreign: boolean): Task<[Measured[], Ignoring]> {
    const { ignore, editable } = this.input;
    const admits = admittedBy(this.#scope, this.name, source);
    const globs = ignore === undefined || ignore === 'git' ? {} : { ignore: [...ignore] };
    const isNeedless = ignoredBy(editable ? {} : globs);
    const { maxEntries } = this.manifest;
    const most = ignore === 'git' && !editable ? Math.max(maxEntries, MOST_LISTED) : maxEntries;
    const listed = new Meter(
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

  *#directory(source: Source, meter: Meter, foreign = true): Task<Copied> {
    const { stage, name, input } = this;
    const again = this.#again;
    const [entries, ignoring] = yield* this.#list(source, foreign);
    const isIgnored = ignoredBy(ignoring);
    const pinned: Measured[] = [];
    const ignored: Measured[] = [];
    for (const entry of entries) {
      const list = isIgnored(entry) ? input.editable && ignored : pinned;
      if (!list) continue;
      meter.count();
      list.push(entry);
    }
    meter.expect([...pinned, ...ignored]);

    yield* mkdir(stage, `inputs/${name}`);
    const leaves = yield* inside(stage, `inputs/${name}`, function* (pin) {
      yield* copyTree(source.guard, pin, pinned, meter);
      // The source may be changing, so the copy is what gets hashed and copied again.
      const copies = yield* survey(pin);
      if (input.editable) {
        yield* mkdir(stage, `work/${name}`);
        yield* inside(stage, `work/${name}`, function* (work) {
          yield* copyTree(pin, work, copies, again);
          yield* copyTree(source.guard, work, ignored, meter);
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
