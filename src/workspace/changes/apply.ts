// Applying an editable input's changes to its source.
import { mapLimit } from '../../concurrency.js';
import { RootguardError } from '../../errors.js';
import { writeAtomic } from '../../files/write.js';
import { runAsync, type Task } from '../../native/task.js';
import { arrayOf, BOOLEAN, readOptions, STRING } from '../../options.js';
import { isAtOrBeneath, joinPaths, topOf } from '../../tree/entry.js';
import { byPath, type Leaf, openListed } from '../../tree/hash.js';
import { removeEmpty } from '../../tree/prune.js';
import { discard } from '../../tree/remove.js';
import { coverOf } from '../manifest/manifest.js';
import type { Claim } from '../run/claim.js';
import type { RunDirectory } from '../run/directory.js';
import { stillChanging } from './changes.js';
import { type Comparison, changesMode, type Difference } from './comparison.js';
import { type Plan, planFor, type Step } from './plan.js';
import { REVIEW_OPTIONS, Review, somePaths } from './review.js';
import type { Applied, ApplyOptions } from './types.js';
import { WriteBack } from './write-back.js';

const COPIES_AT_ONCE = 8;

export function readApplyOptions(options: ApplyOptions | undefined): ApplyOptions {
  const only = arrayOf(STRING, 'an array of paths or globs, such as ["src/a.ts"]');
  return readOptions(options, { only, dryRun: BOOLEAN, ...REVIEW_OPTIONS }, 'apply');
}

/** Whether `only` covers a path. One that `changes` gave means itself, even if it reads as a glob. */
function chooserOf(only: readonly string[], known: ReadonlySet<string>): (path: string) => boolean {
  const exact = new Set(only.filter((path) => known.has(path)));
  const covers = coverOf(only.filter((path) => !known.has(path)));
  return (path) => topOf(exact, path) !== undefined || covers(path);
}

/** The ignored changes that `only` names. A glob that merely covers one does not. */
function* namedIgnored(comparison: Comparison, only: readonly string[]): Task<Difference[]> {
  const changed = comparison.applicable(yield* comparison.ignored());
  const tops = [...new Set(changed.map(({ top }) => top))];
  const naming = only
    .map((path) => path.replace(/^\.?\/+|\/+$/g, ''))
    .filter((path) => tops.some((top) => isAtOrBeneath(path, top)));
  const isChosen = chooserOf(naming, new Set([...tops, ...changed.map(({ path }) => path)]));
  return yield* comparison.promote(changed.filter(({ path }) => isChosen(path)));
}

/** Copies a file to where the agent cannot change it, and where it serves as the next baseline. */
function* keepBytes({ baseline, place }: Comparison, { path, sha256, size }: Leaf): Task<void> {
  const { guard } = baseline.run;
  const file = yield* openListed(guard, joinPaths(place, path));
  const kept = baseline.placeFor(sha256);
  const copy =
    file &&
    (yield* file.closeAfter(writeAtomic(guard, kept, file.chunks({ end: size, reuse: true }))));
  if (copy?.version === sha256) return;
  yield* discard(guard, kept);
  throw stillChanging(joinPaths(place, path));
}

async function write(claim: Claim, { comparison, source }: Review, steps: Step[], plan: Plan) {
  const { baseline, signal } = comparison;
  const { kept } = baseline;
  const check = (): void => {
    claim.checkNotLost();
    signal?.throwIfAborted();
  };
  const files = steps.flatMap(({ after }) => (after?.type === 'f' ? [after] : []));
  const unkept = new Map(files.filter((f) => !kept.has(f.sha256)).map((f) => [f.sha256, f]));
  // The index is saved before any bytes, so a folder with bytes and no index is known to be damaged.
  if (kept.size === 0) await runAsync(baseline.save());
  await mapLimit([...unkept.values()], COPIES_AT_ONCE, (file) => {
    check();
    return runAsync(keepBytes(comparison, file));
  });
  await claim.update();

  const writeBack = new WriteBack(comparison, source.guard, plan, check);
  const directories = writeBack.newDirectories;
  baseline.pending = {
    steps: steps.map((step) => ({
      path: step.path,
      after: step.after,
      setsMode: changesMode(step),
    })),
    directories,
  };
  await runAsync(baseline.save());
  try {
    await writeBack.run();
  } catch (error) {
    await runAsync(removeEmpty(source.guard, directories));
    // The plan stays on record, since a write that failed late may have landed all the same.
    await runAsync(baseline.save()).catch(() => {});
    throw error;
  }
  baseline.pending = undefined;
  await runAsync(baseline.save());
}

export function applyChanges(
  claim: Claim,
  run: RunDirectory,
  name: string,
  options: ApplyOptions,
): Promise<Applied> {
  const { only, dryRun } = options;
  return Review.during(claim, run, name, 'applied', options, async (review) => {
    const { comparison, source } = review;
    const { differences, baseline } = comparison;
    const shown = ({ path }: Difference): string => path || name;
    const named = only ? await runAsync(namedIgnored(comparison, only)) : [];
    const isChosen = only ? chooserOf(only, new Set(differences.map(shown))) : () => true;
    const chosen = [...differences.filter((each) => isChosen(shown(each))), ...named].sort(byPath);
    if (only && chosen.length === 0) {
      const message = `The option "only" (${somePaths(only)}) matches no change of "${name}". Its globs are anchored: "**/*.md" matches at any depth.`;
      throw new RootguardError('invalid_option', message, { key: 'only' });
    }

    const { describe, skipped } = await review.judge(named);
    const steps = chosen
      .filter(({ path }) => !skipped.has(path))
      .map((each): Step => ({ ...each, place: joinPaths(source.path, each.path) }));
    await runAsync(review.refuseMarkers(steps));
    const plan = await runAsync(planFor(source.guard, steps));
    const ignored = await runAsync(comparison.ignoredTops());
    if (!dryRun && steps.length > 0) {
      await write(claim, review, steps, plan);
      run.journal.add({ type: 'apply', input: name, files: steps.length });
    } else if (!dryRun && baseline.hasCaughtUp) await runAsync(baseline.save());
    return {
      files: steps.map(describe),
      skipped: chosen.filter(({ path }) => skipped.has(path)).map(shown),
      ignored,
      remaining: differences.filter((each) => !isChosen(shown(each))).map(describe),
    };
  });
}
