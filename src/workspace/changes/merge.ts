// Pins an input's source again, and carries what the agent has done over to the new copy.
import { RootguardError } from '../../errors.js';
import { DOT_GIT } from '../../git/names.js';
import * as direct from '../../guard/direct.js';
import type { Guard } from '../../guard/guard.js';
import { runAsync, type Task } from '../../native/task.js';
import { mergeLines } from '../../text/merge.js';
import { copyMissing, copyOne } from '../../tree/duplicate.js';
import {
  directoriesAbove,
  inDirectory,
  joinPaths,
  makeLink,
  topOf,
  typeAt,
} from '../../tree/entry.js';
import type { Leaf } from '../../tree/hash.js';
import { removeEmpty } from '../../tree/prune.js';
import { discard } from '../../tree/remove.js';
import { nodeAt } from '../../tree/snapshot.js';
import { hashTree } from '../../tree/survey.js';
import { hasSameContent } from '../inputs/pending.js';
import type { Carrier } from '../inputs/pin.js';
import type { PinnedTree } from '../inputs/pin-directory.js';
import { inputOf } from '../inputs/pinned.js';
import { inputAgain, replacePin } from '../inputs/repin.js';
import type { Input, PinnedInput } from '../manifest/types.js';
import type { Claim } from '../run/claim.js';
import type { RunDirectory } from '../run/directory.js';
import { Tracker } from '../run/tracker.js';
import type { Watch } from '../run/types.js';
import { bytesAt, describerOf } from './changes.js';
import { Comparison, changesMode, type Difference } from './comparison.js';
import { listBeneath } from './ignored.js';
import { withOwnCommits } from './own-commits.js';
import { cannot, checkCopyIsThere, LARGEST_MERGED, SIDES } from './review.js';
import type { Merged } from './types.js';

const EMPTY = Buffer.alloc(0);

class Merger implements Carrier {
  /** The new pin. */
  #theirs: Map<string, Leaf> | undefined;
  /** What is copied as it is, with all beneath it. */
  #whole = new Set<string>();
  #repositories: string[] = [];
  readonly #tracker: Tracker;

  constructor(
    readonly comparison: Comparison,
    readonly conflicts = new Set<string>(),
  ) {
    this.#tracker = new Tracker('pin', { signal: comparison.signal });
  }

  *amend(tree: PinnedTree): Task<void> {
    const { comparison } = this;
    const { baseline, differences, listing } = comparison;
    const { record } = tree;
    const theirs = new Map(tree.leaves.map((leaf) => [leaf.path, leaf]));
    this.#theirs = theirs;
    // An ignored directory is carried whole, since half of each node_modules would serve nobody.
    const pinned = new Set([...theirs.keys(), ...directoriesAbove(theirs.keys())]);
    this.#whole = new Set(listing.withheld);
    for (const { path, top } of yield* comparison.ignored({ trustsStamps: false })) {
      this.#whole.add(pinned.has(top) ? path : top);
      if (pinned.has(path)) this.conflicts.add(path);
    }
    // Ignored files that are carried over keep their old records, so that they still show as changed.
    const stays = new Set([
      ...this.#whole,
      ...differences.flatMap(({ path, replaces }) => (replaces ? path : [])),
    ]);
    tree.ignored = [
      ...tree.ignored.filter(({ path }) => topOf(stays, path) === undefined),
      ...[...(yield* comparison.given()).values()].filter(
        ({ path }) => topOf(stays, path) !== undefined,
      ),
    ];
    // The source's new rules must not turn a change into an ignored file.
    for (const { path, after } of differences)
      if (after && !theirs.has(path)) record.tracked.push(path);

    this.#repositories = yield* withOwnCommits(comparison);
    const old = new Map(baseline.record.tips);
    for (const [path, ids] of record.tips)
      if (this.#repositories.includes(path)) ids.push(...(old.get(path) ?? []));
  }

  *carry(stage: Guard): Task<void> {
    const { baseline, differences, place } = this.comparison;
    const { name, pin } = baseline;
    const leaves = this.#theirs?.values() ?? (yield* hashTree(stage, `inputs/${name}`));
    const theirs = new Map([...leaves].map((leaf) => [leaf.path, leaf]));
    if (theirs.has('') !== (pin.type === 'file') && differences.length > 0)
      throw new RootguardError('version_conflict', `${pin.from} is no longer a ${pin.type}.`, {
        path: pin.from,
      });
    const deletions = differences.filter(({ after }) => !after);
    for (const each of [...deletions, ...differences.filter(({ after }) => after)]) {
      this.#tracker.advance();
      yield* this.#mergeOne(stage, each, theirs.get(each.path));
    }
    const { tree } = this.comparison.listing;
    const emptied = directoriesAbove(deletions.map(({ path }) => path)).filter(
      (path) => !nodeAt(tree, path),
    );
    yield* removeEmpty(
      stage,
      emptied.map((path) => `${place}/${path}`),
    );
    if (this.#theirs) yield* this.#copyWhole(stage);
  }

  /** Clears the way for an entry of the copy. What the source has there is a clash, and goes. */
  *#makeRoom(stage: Guard, path: string): Task<void> {
    const { place, baseline } = this.comparison;
    for (const above of directoriesAbove([path]).reverse()) {
      const type = yield* typeAt(stage, `${place}/${above}`);
      if (type === 'd') continue;
      if (type) this.conflicts.add(above);
      yield* discard(stage, `${place}/${above}`);
      const { mode } = yield* direct.stat(baseline.run.guard, `${place}/${above}`).run();
      yield* direct.mkdir(stage, `${place}/${above}`, (mode & 0o777) | 0o700).run();
    }
    yield* discard(stage, joinPaths(place, path));
  }

  *#mergeOne(stage: Guard, difference: Difference, theirs: Leaf | undefined): Task<void> {
    const { baseline, place } = this.comparison;
    const { run } = baseline;
    const { path, after: ours } = difference;
    const before = difference.before ?? (theirs && difference.replaces);
    const at = joinPaths(place, path);
    const clashes = !hasSameContent(theirs, before) && !hasSameContent(theirs, ours);
    if (!ours) {
      if (clashes) this.conflicts.add(path);
      // What the source now only ignores is still the user's own.
      if (theirs) yield* discard(stage, at);
      return;
    }
    const hasFiles = (yield* typeAt(stage, at)) === 'd' && (yield* hashTree(stage, at)).length > 0;
    let merged: Buffer | undefined;
    if (clashes) merged = yield* this.#mergeLines(stage, difference, theirs);
    if ((clashes && !merged) || hasFiles) this.conflicts.add(path);

    yield* this.#makeRoom(stage, path);
    if (ours.target !== undefined) return yield* makeLink(stage, at, ours.target);
    if (merged) yield* direct.createFile(stage, at, merged).run();
    else yield* copyOne(run.guard, at, stage, at, this.#tracker);
    const keepsTheirs = theirs?.type === 'f' && before?.type === 'f' && !changesMode(difference);
    yield* direct.chmod(stage, at, keepsTheirs ? theirs.mode : ours.mode).attempt();
  }

  /** Undefined unless both sides are files whose lines can be merged. */
  *#mergeLines(stage: Guard, { path, before, after }: Difference, theirs: Leaf | undefined) {
    const { baseline, place } = this.comparison;
    const { run, name } = baseline;
    const sides = [before ?? after, after, theirs];
    if (sides.some((leaf) => leaf?.type !== 'f' || leaf.size > LARGEST_MERGED)) return undefined;
    const outcome = mergeLines(
      before ? yield* bytesAt(run, before, baseline.placeOf(before)) : EMPTY,
      yield* bytesAt(run, after as Leaf, joinPaths(place, path)),
      yield* direct.readFile(stage, joinPaths(`inputs/${name}`, path)).run(),
      SIDES,
    );
    if (outcome.merged === undefined) return undefined;
    if (outcome.conflicts > 0) this.conflicts.add(path);
    return outcome.merged;
  }

  *#copyWhole(stage: Guard): Task<void> {
    const { comparison } = this;
    const { place } = comparison;
    const tops = new Set(this.#whole);
    for (const path of tops) yield* this.#makeRoom(stage, path);
    for (const path of this.#repositories.map((each) => joinPaths(each, DOT_GIT))) {
      tops.add(path);
      // The objects of the new repository stay, since the pin's own borrows them.
      const fresh = `${place}/${path}`;
      if ((yield* typeAt(stage, fresh)) !== 'd') yield* this.#makeRoom(stage, path);
      else
        for (const name of (yield* direct.list(stage, fresh).run()).names)
          if (name !== 'objects') yield* discard(stage, `${fresh}/${name}`);
    }
    if (tops.size === 0) return;
    const tracker = this.#tracker;
    yield* comparison.inCopy((from) =>
      inDirectory(stage, place, function* (to) {
        const entries = yield* listBeneath(from, tops, comparison.trackIgnored());
        yield* copyMissing(from, to, entries, tracker);
      }),
    );
  }
}

export function repin(
  claim: Claim,
  run: RunDirectory,
  name: string,
  input: Input,
  watch: Watch,
): Promise<PinnedInput> {
  return replacePin(claim, run, name, input, watch, async () => {
    const comparison = await runAsync(Comparison.of(run, name, watch.signal));
    const { length } = comparison.differences;
    if (length === 0) return new Merger(comparison);
    const message = `work/${name} has ${length} unapplied change(s), which a repin would discard. Merge, apply or undo them first.`;
    throw new RootguardError('invalid_state', message, { input: name });
  });
}

export async function mergeSource(
  claim: Claim,
  run: RunDirectory,
  name: string,
  watch: Watch,
): Promise<Merged> {
  const { from, editable } = inputOf(run, name);
  if (!editable)
    throw cannot('merged', name, 'it has no copy. Pin it with editable: true, or repin it');
  if (from === undefined)
    throw cannot('merged', name, 'it came from data, so there is no source to read');
  const conflicts = new Set<string>();
  await replacePin(claim, run, name, inputAgain(run, name, {}), watch, async () => {
    const comparison = await runAsync(Comparison.of(run, name, watch.signal));
    await runAsync(checkCopyIsThere(comparison, 'merged'));
    return new Merger(comparison, conflicts);
  });
  const after = await runAsync(Comparison.of(run, name));
  return {
    files: after.differences.map(await runAsync(describerOf(after))),
    conflicts: [...conflicts].map((path) => path || name).sort(),
  };
}
