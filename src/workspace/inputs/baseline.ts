// An input's baseline: its pin, which never changes, overlaid with what has been applied since.
import { RootguardError } from '../../errors.js';
import { writeAtomic } from '../../files/write.js';
import { readFile } from '../../guard/contents.js';
import type { Task } from '../../native/task.js';
import { nearest } from '../../options.js';
import { ifPresent } from '../../store/folder.js';
import { joinPaths } from '../../tree/entry.js';
import { digestOf, type Leaf } from '../../tree/hash.js';
import { discard } from '../../tree/remove.js';
import { hashTree } from '../../tree/survey.js';
import type { PinnedInput } from '../manifest/types.js';
import { namesIn, type RunDirectory } from '../run/directory.js';
import { corrupt, FORMAT, type Format, parseStored, toStored } from '../run/format.js';
import { Tracker, UNLIMITED } from '../run/tracker.js';
import type { Watch } from '../run/types.js';

/** Holds NAME/index.json, and beside it the applied files' bytes under their hashes. */
export const APPLIED = '.rootguard/applied';
const INDEX = 'index.json';

interface Overlay {
  format: Format;
  written: Leaf[];
  deleted: string[];
}

export function inputOf({ manifest }: RunDirectory, name: string): PinnedInput {
  if (Object.hasOwn(manifest.inputs, name)) return manifest.inputs[name] as PinnedInput;
  const suggestion = nearest(String(name), Object.keys(manifest.inputs));
  const hint = suggestion === undefined ? '' : ` Did you mean "${suggestion}"?`;
  const message = `Run "${manifest.id}" has no input ${JSON.stringify(name)}.${hint}`;
  throw new RootguardError('not_found', message, { input: name });
}

export function checkPin(run: RunDirectory, name: string, leaves: readonly Leaf[]): void {
  const expected = inputOf(run, name).sha256;
  const actual = digestOf(leaves);
  if (actual === expected) return;
  const message = `inputs/${name} of run "${run.id}" has changed since it was pinned.`;
  throw corrupt(message, { input: name, expected, actual });
}

/** Hashes a pin again. Throws `corrupt` if it has changed. */
export function* readPin(run: RunDirectory, name: string, watch: Watch = {}): Task<Leaf[]> {
  const tracker = new Tracker('check', watch, UNLIMITED, name);
  const leaves = yield* hashTree(run.guard, `inputs/${name}`, {}, tracker);
  checkPin(run, name, leaves);
  return leaves;
}

export class Baseline {
  readonly leaves: Map<string, Leaf>;
  readonly #applied: Map<string, Leaf | undefined>;

  private constructor(
    readonly run: RunDirectory,
    readonly name: string,
    pinned: readonly Leaf[],
    { written, deleted }: Omit<Overlay, 'format'>,
  ) {
    this.leaves = new Map(pinned.map((leaf) => [leaf.path, leaf]));
    this.#applied = new Map();
    for (const leaf of written) this.advance(leaf.path, leaf);
    for (const path of deleted) this.advance(path, undefined);
  }

  static *of(run: RunDirectory, name: string, watch?: Watch): Task<Baseline> {
    const pinned = yield* readPin(run, name, watch);
    const path = `${APPLIED}/${name}/${INDEX}`;
    const text = yield* ifPresent(readFile(run.guard, path, 0, 'utf8'));
    const isWhole = ({ written, deleted }: Overlay): boolean =>
      Array.isArray(written) && Array.isArray(deleted);
    const overlay =
      text === undefined
        ? { written: [], deleted: [] }
        : parseStored(text, `${path} of run "${run.id}"`, isWhole);
    return new Baseline(run, name, pinned, overlay);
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
    return new Set(this.#written.filter(({ type }) => type === 'f').map(({ sha256 }) => sha256));
  }

  advance(path: string, leaf: Leaf | undefined): void {
    this.#applied.set(path, leaf);
    if (leaf) this.leaves.set(path, leaf);
    else this.leaves.delete(path);
  }

  *save(): Task<void> {
    const { guard } = this.run;
    const deleted = [...this.#applied.keys()].filter((path) => !this.leaves.has(path));
    const overlay: Overlay = { format: FORMAT, written: this.#written, deleted };
    yield* writeAtomic(guard, this.placeFor(INDEX), toStored(overlay));
    const needed = this.kept.add(INDEX);
    for (const name of yield* namesIn(guard, `${APPLIED}/${this.name}`))
      if (!needed.has(name)) yield* discard(guard, this.placeFor(name));
  }
}
