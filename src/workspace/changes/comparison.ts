// How an editable input's copy differs from its baseline.
import { createHash } from 'node:crypto';
import { RootguardError, systemError } from '../../errors.js';
import { isInDotGit } from '../../git/names.js';
import type { Guard } from '../../guard/guard.js';
import { under } from '../../guard/spelling.js';
import { toBytes } from '../../native/names.js';
import type { Task } from '../../native/task.js';
import { inDirectory, isExecutable, joinPaths } from '../../tree/entry.js';
import { byPath, hashEntries, type Leaf, type Measured } from '../../tree/hash.js';
import { Pace } from '../../tree/pace.js';
import { diffTrees, leafAt } from '../../tree/snapshot.js';
import type { KnownHashes } from '../../tree/view.js';
import { Baseline } from '../inputs/baseline.js';
import { hasSameContent } from '../inputs/pending.js';
import { type IgnoredLeaf, readIgnored } from '../inputs/pin-record.js';
import { inputOf } from '../inputs/pinned.js';
import type { RunDirectory } from '../run/directory.js';
import { Tracker, UNLIMITED } from '../run/tracker.js';
import { type CopyListing, changeableIn, listCopy } from './copy.js';
import { changedAmong, type IgnoredEntry, listIgnored } from './ignored.js';
import { movedAmong } from './moves.js';

// Ignored entries do not count against a smaller maxEntries, but have to be listed to be known.
const MOST_IGNORED = 2_000_000;

export interface Difference {
  /** "" for an input that is one file. */
  path: string;
  before: Leaf | undefined;
  after: Leaf | undefined;
  /** The ignored file that the source had at this path when it was pinned. */
  replaces?: Leaf | undefined;
}

export function changesMode({ before, after }: Difference): boolean {
  return (
    before?.type === 'f' && after?.type === 'f' && isExecutable(before) !== isExecutable(after)
  );
}

export function differs(pair: Difference): boolean {
  return !hasSameContent(pair.before, pair.after) || changesMode(pair);
}

/** A mode as git writes it. */
export function gitMode(leaf: Leaf): number {
  return leaf.type === 'l' ? 0o120000 : isExecutable(leaf) ? 0o100755 : 0o100644;
}

/** One hash for exactly these differences. */
export function digestOfDifferences(differences: readonly Difference[]): string {
  const side = (leaf: Leaf | undefined): string => (leaf ? `${gitMode(leaf)} ${leaf.sha256}` : '-');
  const digest = createHash('sha256');
  for (const { path, before, after } of differences)
    digest.update(toBytes(`${side(before)} ${side(after)} ${path}\0`));
  return digest.digest('hex');
}

export class Comparison {
  readonly place: string;
  readonly signal: AbortSignal | undefined;
  /** In order of path. What is protected is not looked at, on either side. */
  differences: Difference[] = [];
  /** Files that are ignored no longer, but have not changed. They stay the user's own. */
  revealed: string[] = [];
  readonly #tracker: Tracker;
  readonly #promoted = new Set<string>();
  #beneathIgnored: IgnoredEntry[] | undefined;
  #ignored: IgnoredEntry[] | undefined;

  private constructor(
    readonly baseline: Baseline,
    readonly listing: CopyListing,
    tracker: Tracker,
  ) {
    this.place = `work/${baseline.name}`;
    this.#tracker = tracker;
    this.signal = tracker.watch.signal;
  }

  /** A mount in the copy is an error, since what it covers would look deleted. */
  static *of(run: RunDirectory, name: string, signal?: AbortSignal): Task<Comparison> {
    const comparison = yield* run.index.inOnePass(Comparison.despiteMounts(run, name, signal));
    const [mount] = comparison.listing.mounts;
    if (mount === undefined) return comparison;
    const path = under(run.guard.path, joinPaths(comparison.place, mount));
    throw systemError(
      'EXDEV',
      { syscall: 'scandir', path },
      'it is a mount, which is never entered',
    );
  }

  static *despiteMounts(run: RunDirectory, name: string, signal?: AbortSignal): Task<Comparison> {
    if (!inputOf(run, name).editable) {
      const message = `The input "${name}" has no copy to change. Pin it with editable: true.`;
      throw new RootguardError('invalid_state', message, { input: name });
    }
    const baseline = yield* Baseline.of(run, name, { signal });
    const tracker = new Tracker('check', { signal }, run.manifest, name);
    const comparison = new Comparison(baseline, yield* listCopy(baseline, tracker), tracker);
    yield* comparison.#compare();
    return comparison;
  }

  inCopy<T>(use: (copy: Guard) => Task<T>): Task<T> {
    return inDirectory(this.baseline.run.guard, this.place, use);
  }

  /** For a pass over ignored entries, whose bytes were bounded at pinning. */
  trackIgnored(): Tracker {
    const { run, name } = this.baseline;
    const maxEntries = Math.max(run.manifest.maxEntries, MOST_IGNORED);
    return new Tracker('check', { signal: this.signal }, { ...UNLIMITED, maxEntries }, name);
  }

  *#compare(): Task<void> {
    const { baseline } = this;
    const isChangeable = changeableIn(baseline.run.scope, baseline.name);
    const { tree } = this.listing;
    const unlike = (yield* diffTrees(baseline.contents.tree, tree)).map(({ path }) => path);
    const pace = new Pace();
    const found: Difference[] = [];
    for (const path of new Set(['', ...unlike, ...baseline.applied.keys()])) {
      if (pace.isDue) yield* pace.pause();
      const pair: Difference = { path, before: baseline.at(path), after: leafAt(tree, path) };
      if (!differs(pair) || !isChangeable((pair.after ?? pair.before) as Leaf)) continue;
      if (!pair.before) pair.replaces = (yield* this.given()).get(path);
      if (pair.replaces && hasSameContent(pair.replaces, pair.after)) this.revealed.push(path);
      else found.push(pair);
    }
    this.differences = [...found, ...(yield* this.#moves(found))].sort(byPath);
  }

  *#moves(found: readonly Difference[]): Task<Difference[]> {
    const added = new Set(found.map(({ before, after }) => !before && after?.sha256));
    const deleted = found.flatMap(({ before, after }) =>
      before && !after && !(before.size > 0 && added.has(before.sha256)) ? before : [],
    );
    if (deleted.length === 0 || this.listing.ignored.length === 0) return [];
    const given = yield* this.given();
    const sizes = new Set(deleted.map(({ size }) => size));
    const possible = (yield* this.#listIgnored()).filter(
      ({ path, size }) => given.get(path)?.size !== size || sizes.has(size),
    );
    const candidates = this.applicable(yield* this.#changedAmong(possible, true));
    const moved = yield* this.inCopy((copy) =>
      movedAmong(this.baseline, copy, deleted, candidates, this.trackIgnored()),
    );
    return yield* this.promote(moved);
  }

  /** The ignored files and links that the copy was given. */
  *given(): Task<ReadonlyMap<string, IgnoredLeaf>> {
    const { run, name, record } = this.baseline;
    return (yield* readIgnored(run, name, record)).leaves;
  }

  /** The ignored files and links that are new or changed, and are not among the differences. */
  *ignored({ trustsStamps = true } = {}): Task<IgnoredEntry[]> {
    this.#ignored ??= yield* this.#changedAmong(yield* this.#listIgnored(), trustsStamps);
    return this.#ignored.filter(({ path }) => !this.#promoted.has(path));
  }

  *#listIgnored(): Task<IgnoredEntry[]> {
    const tops = new Set(this.listing.ignored);
    if (tops.size === 0) return [];
    this.#beneathIgnored ??= yield* this.inCopy((copy) =>
      listIgnored(copy, tops, this.trackIgnored()),
    );
    return this.#beneathIgnored;
  }

  *#changedAmong(entries: readonly IgnoredEntry[], trustsStamps: boolean): Task<IgnoredEntry[]> {
    if (entries.length === 0) return [];
    const given = yield* this.given();
    return yield* this.inCopy((copy) =>
      changedAmong(copy, entries, given, this.trackIgnored(), trustsStamps),
    );
  }

  /** Those of the ignored entries that could ever be written to the source. */
  applicable(entries: readonly IgnoredEntry[]): IgnoredEntry[] {
    const isChangeable = changeableIn(this.baseline.run.scope, this.baseline.name);
    return entries.filter((entry) => isChangeable(entry) && !isInDotGit(entry.path));
  }

  /** Turns ignored entries into differences. */
  *promote(entries: readonly Measured[]): Task<Difference[]> {
    if (entries.length === 0) return [];
    const given = yield* this.given();
    for (const { path } of entries) this.#promoted.add(path);
    const plain = entries.map(({ path, type, mode, size }) => ({ path, type, mode, size }));
    this.#tracker.expect(plain);
    const leaves = yield* this.inCopy((copy) => hashEntries(copy, plain, this.#tracker.advance));
    return leaves.map((after) => {
      return { path: after.path, before: undefined, after, replaces: given.get(after.path) };
    });
  }

  /** The topmost ignored paths that are new or changed. */
  *ignoredTops(): Task<string[]> {
    return [...new Set((yield* this.ignored()).map(({ top }) => top))].sort();
  }

  /** Throws unless the differences are those that `digest` stands for. */
  expectDigest(expected: string | undefined): void {
    const actual = digestOfDifferences(this.differences);
    if (expected === undefined || expected === actual) return;
    const message = `${this.place} has changed since those changes were shown. Review them again.`;
    throw new RootguardError('version_conflict', message, { path: this.place, expected, actual });
  }
}

/** Fills a new run's index from the `hashes` that pinning found, so that no file is read again. */
export function* indexCopies(
  run: RunDirectory,
  hashes: ReadonlyMap<string, ReadonlyMap<string, string>>,
  signal: AbortSignal | undefined,
): Task<void> {
  const known: KnownHashes = (path) => {
    const [part = '', name = ''] = path.split('/', 2);
    return hashes.get(name)?.get(path.slice(part.length + name.length + 2));
  };
  for (const [name, { editable }] of Object.entries(run.manifest.inputs))
    if (editable) yield* run.index.inOnePass(Comparison.of(run, name, signal), { known });
}
