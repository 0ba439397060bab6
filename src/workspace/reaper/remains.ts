// What a run's directory holds that exists nowhere else. `close` and the reaper both go by this.
import type { Task } from '../../native/task.js';
import { inDirectory, typeAt } from '../../tree/entry.js';
import { hashEntries } from '../../tree/hash.js';
import { Comparison, digestOfDifferences } from '../changes/comparison.js';
import { withOwnCommits } from '../changes/own-commits.js';
import { listOutputs } from '../delivery/contract.js';
import { RESCUED } from '../inputs/repin.js';
import { namesIn, type RunDirectory } from '../run/directory.js';
import type { RunRecord, StoredDelivery } from '../run/record.js';
import { Tracker } from '../run/tracker.js';
import { SUPERSEDED } from './superseded.js';

/**
 * `work` is stored before the directory goes. `leftovers`, such as ignored files, keep the
 * directory for `keep` and then go with it.
 */
type Remains = 'work' | 'leftovers' | 'nothing';

function* hasUndelivered(
  run: RunDirectory,
  { files }: StoredDelivery,
  signal?: AbortSignal,
): Task<boolean> {
  const tracker = new Tracker('check', { signal }, run.manifest);
  const delivered = new Map(files.map((file) => [file.name, file]));
  const outputs = (yield* listOutputs(run, tracker)).filter(({ type }) => type !== 'd');
  if (outputs.some(({ path, type, size }) => type !== 'f' || delivered.get(path)?.size !== size))
    return true;
  if (outputs.length === 0) return false;
  const hashed = yield* inDirectory(run.guard, 'outputs', (top) =>
    hashEntries(top, outputs, tracker.advance),
  );
  return hashed.some(({ path, sha256 }) => delivered.get(path)?.sha256 !== sha256);
}

function* remainsOfCopy(run: RunDirectory, name: string, signal?: AbortSignal): Task<Remains> {
  const comparison = yield* Comparison.of(run, name, signal);
  const { baseline, differences, listing } = comparison;
  const isOnBranch = differences.every((each) =>
    baseline.committed.has(digestOfDifferences([each])),
  );
  if (!baseline.isCertain || !isOnBranch || (yield* withOwnCommits(comparison)).length > 0)
    return 'work';
  const ignored = yield* comparison.ignored({ trustsStamps: false });
  // A repository that the run made itself may hold commits.
  if (ignored.some(({ top }) => /(?:^|\/)\.git$/i.test(top))) return 'work';
  return ignored.length > 0 || listing.withheld.length > 0 ? 'leftovers' : 'nothing';
}

function* look(run: RunDirectory, { delivery }: RunRecord, signal?: AbortSignal): Task<Remains> {
  if (!delivery || (yield* hasUndelivered(run, delivery, signal))) return 'work';
  const editable = Object.keys(run.manifest.inputs).filter(
    (name) => run.manifest.inputs[name]?.editable,
  );
  const scratch = (yield* namesIn(run.guard, 'work')).filter((name) => !editable.includes(name));
  if (scratch.some((name) => RESCUED.test(name))) return 'work';
  // Beside a copy, scratch files may have been moved out of it.
  const hasLeftovers =
    (editable.length > 0 && scratch.length > 0) || (yield* typeAt(run.guard, SUPERSEDED));
  let remains: Remains = hasLeftovers ? 'leftovers' : 'nothing';
  for (const name of editable) {
    const found = yield* remainsOfCopy(run, name, signal);
    if (found === 'work') return found;
    if (found === 'leftovers') remains = found;
  }
  return remains;
}

export function* remainsOf(
  run: RunDirectory,
  record: RunRecord,
  signal?: AbortSignal,
): Task<Remains> {
  run.index.doubt();
  try {
    return yield* look(run, record, signal);
  } catch {
    // A look that failed never counts as nothing there.
    return 'work';
  }
}
