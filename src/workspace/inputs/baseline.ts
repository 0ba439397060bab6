// An input's baseline: its pin, which never changes, overlaid with what has been applied since.
import { hasCode, RootguardError } from '../../errors.js';
import { directoriesAbove } from '../../files/place.js';
import { writeAtomic } from '../../files/write.js';
import { isInDotGit } from '../../git/names.js';
import { readFile } from '../../guard/contents.js';
import { ifPresent } from '../../guard/failure.js';
import { runAsync, settled, type Task } from '../../native/task.js';
import { nearest } from '../../options.js';
import { joinPaths } from '../../tree/entry.js';
import { digestOf, type Leaf } from '../../tree/hash.js';
import { discard } from '../../tree/remove.js';
import { hashTree } from '../../tree/survey.js';
import type { PinnedInput } from '../manifest/types.js';
import { namesIn, type RunDirectory } from '../run/directory.js';
import { corrupt, FORMAT, type Format, parseStored, toStored } from '../run/format.js';
import { Tracker, UNLIMITED } from '../run/tracker.js';
import type { Watch } from '../run/types.js';
import { landedOf, type Pending } from './pending.js';
import { type PinRecord, readRecord } from './pin-record.js';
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

export function inputOf({ manifest }: RunDirectory, name: string): PinnedInput {
  if (Object.hasOwn(manifest.inputs, name)) return manifest.inputs[name] as PinnedInput;
  const suggestion = nearest(String(name), Object.keys(manifest.inputs));
  const hint = suggestion === undefined ? '' : ` Did you mean "${suggestion}"?`;
  const message = `Run "${manifest.id}" has no input ${JSON.stringify(name)}.${hint}`;
  throw new RootguardError('not_found', message, { input: name });
}

/** Whether a path of inputs/NAME counts towards the pin's hash. Only in format 1 does `.git`. */
export function isPinned({ repositories }: PinnedInput, path: string): boolean {
  return !repositories || !isInDotGit(path);
}

export function checkPin(run: RunDirectory, name: string, leaves: readonly Leaf[]): void {
  const pin = inputOf(run, name);
  const actual = digestOf(leaves.filter(({ path }) => isPinned(pin, path)));
  if (actual === pin.sha256) return;
  const message = `inputs/${name} of run "${run.id}" has changed since it was pinned.`;
  throw corrupt(message, { input: name, expected: pin.sha256, actual });
}

/** Hashes a pin again, and gives its files without any repository. Throws `corrupt` if it has changed. */
export function* readPin(run: RunDirectory, name: string, watch: Watch = {}): Task<Leaf[]> {
  const pin = inputOf(run, name);
  const tracker = new Tracker('check', watch, UNLIMITED, name);
  const keep = ({ path }: { path: string }): boolean => isPinned(pin, path);
  const leaves = yield* hashTree(run.guard, `inputs/${name}`, { keep }, tracker);
  checkPin(run, name, leaves);
  return leaves.filter(({ path }) => !isInDotGit(path));
}

export class Baseline {
  readonly pin: PinnedInput;
  readonly leaves: Map<string, Leaf>;
  /** The changes and the agent's commits that `commit` has put on a branch. */
  readonly committed: Set<string>;
  /** An apply that has begun and is not known to have ended. */
  pending: Pending | undefined;
  /** False if what was applied cannot be told in full, so that no change proves nothing. */
  isCertain = true;
  /** Whether it has learnt from the source what has yet to be saved. */
  hasCaughtUp = false;
  readonly #applied = new Map<string, Leaf | undefined>();

  private constructor(
    readonly run: RunDirectory,
    readonly name: string,
    readonly record: PinRecord,
    readonly pinned: ReadonlyMap<string, Leaf>,
    { written, deleted, pending, committed }: Omit<Overlay, 'format'>,
  ) {
    this.pin = inputOf(run, name);
    this.leaves = new Map(pinned);
    this.committed = new Set(committed);
    this.pending = pending;
    for (const leaf of written) if (!isInDotGit(leaf.path)) this.advance(leaf.path, leaf);
    for (const path of deleted) this.advance(path, undefined);
  }

  static *of(run: RunDirectory, name: string, watch?: Watch): Task<Baseline> {
    const pinned = new Map((yield* readPin(run, name, watch)).map((leaf) => [leaf.path, leaf]));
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

  /** The directories above its files and those of its pin, and above tracked files that it lacks. */
  get directories(): Set<string> {
    const { leaves, pinned, record } = this;
    return new Set(directoriesAbove([...leaves.keys(), ...pinned.keys(), ...record.tracked]));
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
    if (leaf) this.leaves.set(path, leaf);
    else this.leaves.delete(path);
  }

  *save(): Task<void> {
    const { guard } = this.run;
    const overlay: Overlay = {
      format: FORMAT,
      written: this.#written,
      deleted: [...this.#applied.keys()].filter((path) => !this.leaves.has(path)),
      pending: this.pending,
      committed: [...this.committed],
    };
    yield* writeAtomic(guard, this.placeFor(INDEX), toStored(overlay));
    const needed = this.kept.add(INDEX);
    for (const name of yield* namesIn(guard, `${APPLIED}/${this.name}`))
      if (!needed.has(name)) yield* discard(guard, this.placeFor(name));
  }
}
