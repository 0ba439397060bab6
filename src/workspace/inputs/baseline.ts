// An input's baseline: its pin, which never changes, overlaid with what has been applied since.
import { hasCode } from '../../errors.js';
import { writeAtomic } from '../../files/write.js';
import { isInDotGit } from '../../git/names.js';
import { readFile } from '../../guard/contents.js';
import { ifPresent } from '../../guard/failure.js';
import { runAsync, settled, type Task } from '../../native/task.js';
import { directoriesAbove, joinPaths } from '../../tree/entry.js';
import type { Leaf } from '../../tree/hash.js';
import { discard } from '../../tree/remove.js';
import type { PinnedInput } from '../manifest/types.js';
import { namesIn, type RunDirectory } from '../run/directory.js';
import { FORMAT, type Format, parseStored, toStored } from '../run/format.js';
import type { Watch } from '../run/types.js';
import { landedOf, type Pending } from './pending.js';
import { type PinRecord, readRecord } from './pin-record.js';
import { inputOf, type Pinned, readPin } from './pinned.js';
import { withPinnedSource } from './source.js';

/** Holds NAME/index.json, and beside it the applied files' bytes under their hashes. */
export const APPLIED = '.rootguard/applied';
const INDEX = 'index.json';

interface Overlay {
  format: Format;
  written: Leaf[];
  deleted: string[];
  pending?: Pending | undefined;
  committed?: string[];
}

export class Baseline {
  readonly pin: PinnedInput;
  /** The changes and the agent's commits that `commit` has put on a branch. */
  readonly committed: Set<string>;
  /** An apply that has begun and is not known to have ended. */
  pending: Pending | undefined;
  /** False if the record of what was applied is incomplete, so a comparison may miss changes. */
  isCertain = true;
  /** Whether `pending` has been checked against the source, with a result that is not saved yet. */
  hasCaughtUp = false;
  readonly #applied = new Map<string, Leaf | undefined>();
  #leaves: Map<string, Leaf> | undefined;

  private constructor(
    readonly run: RunDirectory,
    readonly name: string,
    readonly record: PinRecord,
    readonly contents: Pinned,
    { written, deleted, pending, committed }: Omit<Overlay, 'format'>,
  ) {
    this.pin = inputOf(run, name);
    this.committed = new Set(committed);
    this.pending = pending;
    for (const leaf of written) if (!isInDotGit(leaf.path)) this.advance(leaf.path, leaf);
    for (const path of deleted) this.advance(path, undefined);
  }

  static *of(run: RunDirectory, name: string, watch?: Watch): Task<Baseline> {
    const pinned = yield* readPin(run, name, watch);
    const record = yield* readRecord(run, name, inputOf(run, name));
    const path = `${APPLIED}/${name}/${INDEX}`;
    const text = yield* ifPresent(readFile(run.guard, path, {}, 'utf8'));
    const isWhole = ({ written, deleted }: Overlay): boolean =>
      Array.isArray(written) && Array.isArray(deleted);
    const overlay =
      text === undefined
        ? { written: [], deleted: [] }
        : parseStored(text, `${path} of run "${run.id}"`, isWhole);
    const baseline = new Baseline(run, name, record, pinned, overlay);
    if (text === undefined)
      baseline.isCertain = (yield* namesIn(run.guard, `${APPLIED}/${name}`)).length === 0;
    yield* baseline.#catchUp();
    return baseline;
  }

  /** Learns from the source how far an apply came that was cut short. */
  *#catchUp(): Task<void> {
    const { pending, name, pin } = this;
    if (!pending) return;
    try {
      const landed = yield* settled(
        withPinnedSource(name, pin, [], (source) => runAsync(landedOf(source, pending))),
      );
      for (const { path, after } of landed) this.advance(path, after);
      this.pending = undefined;
      this.hasCaughtUp = true;
    } catch (error) {
      if (!hasCode(error, 'ENOENT', 'ENOTDIR', 'version_conflict')) throw error;
      this.isCertain = false;
    }
  }

  get pinned(): ReadonlyMap<string, Leaf> {
    return this.contents.leaves;
  }

  /** What has been applied. A path without a leaf was deleted. */
  get applied(): ReadonlyMap<string, Leaf | undefined> {
    return this.#applied;
  }

  at(path: string): Leaf | undefined {
    return (this.#applied.has(path) ? this.#applied : this.pinned).get(path);
  }

  /** All of it. For a few paths, `at` is far quicker. */
  get leaves(): ReadonlyMap<string, Leaf> {
    if (!this.#leaves) {
      this.#leaves = new Map(this.pinned);
      for (const [path, leaf] of this.#applied) this.advance(path, leaf);
    }
    return this.#leaves;
  }

  get links(): Leaf[] {
    const kept = this.contents.links.filter(({ path }) => !this.#applied.has(path));
    return [...kept, ...this.#written.filter(({ type }) => type === 'l')];
  }

  /** The directories above its files and those of its pin, and above tracked files that it lacks. */
  get directories(): Set<string> {
    const others = [...this.#written.map(({ path }) => path), ...this.record.tracked];
    return new Set([...this.contents.directories, ...directoriesAbove(others)]);
  }

  /** Where in the run's directory applied bytes with this hash are kept. */
  placeFor(sha256: string): string {
    return `${APPLIED}/${this.name}/${sha256}`;
  }

  /** Where in the run's directory the bytes of one of `leaves` lie. */
  placeOf({ path, sha256 }: Leaf): string {
    return this.#applied.has(path) ? this.placeFor(sha256) : joinPaths(`inputs/${this.name}`, path);
  }

  get #written(): Leaf[] {
    return [...this.#applied.values()].filter((leaf) => leaf !== undefined);
  }

  /** The hashes whose bytes are kept at `placeFor`. */
  get kept(): Set<string> {
    const coming = this.pending?.steps.flatMap(({ after }) => after ?? []) ?? [];
    const files = [...this.#written, ...coming].filter(({ type }) => type === 'f');
    return new Set(files.map(({ sha256 }) => sha256));
  }

  advance(path: string, leaf: Leaf | undefined): void {
    this.#applied.set(path, leaf);
    if (leaf) this.#leaves?.set(path, leaf);
    else this.#leaves?.delete(path);
  }

  *save(): Task<void> {
    const { guard } = this.run;
    const overlay: Overlay = {
      format: FORMAT,
      written: this.#written,
      deleted: [...this.#applied.keys()].filter((path) => !this.at(path)),
      pending: this.pending,
      committed: [...this.committed],
    };
    yield* writeAtomic(guard, this.placeFor(INDEX), toStored(overlay));
    const needed = this.kept.add(INDEX);
    for (const name of yield* namesIn(guard, `${APPLIED}/${this.name}`))
      if (!needed.has(name)) yield* discard(guard, this.placeFor(name));
  }
}
