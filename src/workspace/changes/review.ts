// What `apply` and `commit` both check before they write to a source.
import { RootguardError, someOf } from '../../errors.js';
import { Git } from '../../git/program.js';
import { runAsync, type Task } from '../../native/task.js';
import { BOOLEAN, SIGNAL, STRING } from '../../options.js';
import { hasConflictMarkers } from '../../text/merge.js';
import { joinPaths, typeAt } from '../../tree/entry.js';
import type { Leaf } from '../../tree/hash.js';
import { SourceRepositories } from '../inputs/repositories.js';
import { type SourceTree, scopeOfInput, withPinnedSource } from '../inputs/source.js';
import type { Claim } from '../run/claim.js';
import type { RunDirectory } from '../run/directory.js';
import { barredAmong } from './barred.js';
import { bytesAt, type Describe, describerOf } from './changes.js';
import { Comparison, type Difference } from './comparison.js';
import type { ReviewOptions } from './types.js';

export const REVIEW_OPTIONS = { ifDigest: STRING, sensitive: BOOLEAN, signal: SIGNAL };

/** What the conflict markers of `merge` say. */
export const SIDES = { ours: 'the run (rootguard)', theirs: 'the source (rootguard)' };
/** Larger files are not merged line by line. */
export const LARGEST_MERGED = 64 * 1024 * 1024;

export function cannot(verb: string, name: string, why: string): RootguardError {
  const message = `The input "${name}" cannot be ${verb}: ${why}.`;
  return new RootguardError('invalid_state', message, { input: name });
}

export function somePaths(paths: readonly string[]): string {
  return someOf(paths.map((path) => JSON.stringify(path)));
}

export function* checkCopyIsThere({ baseline, place }: Comparison, verb: string): Task<void> {
  const { run, name, pin } = baseline;
  if ((yield* typeAt(run.guard, place)) === (pin.type === 'file' ? 'f' : 'd')) return;
  throw cannot(
    verb,
    name,
    `${place} is no longer a ${pin.type}, and a whole source is never deleted`,
  );
}

export class Review {
  private constructor(
    readonly comparison: Comparison,
    readonly source: SourceTree,
    readonly repositories: SourceRepositories,
    private readonly options: ReviewOptions,
  ) {}

  /** Compares the copy, and runs `work` with the source that was pinned. */
  static async during<T>(
    claim: Claim,
    run: RunDirectory,
    name: string,
    verb: string,
    options: ReviewOptions,
    work: (review: Review) => Promise<T>,
  ): Promise<T> {
    const { context } = claim;
    options.signal?.throwIfAborted();
    if (context.lease !== undefined) await claim.update();
    const comparison = await runAsync(Comparison.of(run, name, options.signal));
    const { pin } = comparison.baseline;
    if (pin.from === undefined || pin.archive !== undefined)
      throw cannot(
        verb,
        name,
        'it came from data or an archive, so there is no source to write to',
      );
    await runAsync(checkCopyIsThere(comparison, verb));
    comparison.expectDigest(options.ifDigest);
    return withPinnedSource(name, pin, await context.hidden(), (source) => {
      const reach = source.reach(scopeOfInput(run.scope, name), pin);
      const git = new Git(run.guard.path, options.signal);
      const repositories = new SourceRepositories(git, source, reach);
      return work(new Review(comparison, source, repositories, options));
    });
  }

  /** Judges the comparison's differences and `others` together, since they may add up to a repository. */
  async judge(
    others: readonly Difference[],
  ): Promise<{ describe: Describe; skipped: Set<string> }> {
    const { comparison, source, repositories, options } = this;
    const { baseline, differences } = comparison;
    const all = [...differences, ...others];
    // The source may have been given hooks since it was pinned.
    const autoRun =
      all.length > 0 ? await repositories.autoRun(baseline.pin.repositories ?? []) : [];
    const describe = await runAsync(describerOf(comparison, others, autoRun));
    const skipped = await runAsync(barredAmong(baseline, source, all));
    for (const each of all)
      if (!options.sensitive && describe(each).sensitive) skipped.add(each.path);
    return { describe, skipped };
  }

  *#hasMarkers(leaf: Leaf | undefined, place: (leaf: Leaf) => string): Task<boolean> {
    if (leaf?.type !== 'f' || leaf.size > 3 * LARGEST_MERGED) return false;
    return hasConflictMarkers(
      yield* bytesAt(this.comparison.baseline.run, leaf, place(leaf)),
      SIDES,
    );
  }

  /** Throws if a file still has the markers that `merge` put in it. */
  *refuseMarkers(differences: readonly Difference[]): Task<void> {
    const { baseline, place } = this.comparison;
    const paths: string[] = [];
    for (const { path, before, after } of differences) {
      const isMarked =
        (yield* this.#hasMarkers(after, () => joinPaths(place, path))) &&
        !(yield* this.#hasMarkers(before, (leaf) => baseline.placeOf(leaf)));
      if (isMarked) paths.push(path || baseline.name);
    }
    if (paths.length === 0) return;
    const message = `In ${place}, ${somePaths(paths)} still has conflict markers, so nothing was written. Resolve them first.`;
    throw new RootguardError('version_conflict', message, { path: paths[0], paths });
  }
}
