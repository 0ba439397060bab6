// Choosing the checkpoint that `undo` goes back to.
import { RootguardError } from '../../errors.js';
import { runAsync } from '../../native/task.js';
import { diffTrees, TreeEditor } from '../../tree/snapshot.js';
import type { Claim } from '../run/claim.js';
import type { RunDirectory } from '../run/directory.js';
import { checkpointsIn } from '../run/record.js';
import { snapshotRun } from './contents.js';
import { historyOf } from './history.js';
import { refOf } from './refs.js';
import { RESTORE_LABEL } from './restore.js';

// These change without the agent's work: `.rootguard` with an apply, git's index with `git status`.
const NO_WORK = /^\.rootguard(?:\/|$)|\/\.git\/index$/;

/**
 * The newest checkpoint whose files differ from the run's. If the run's files are those of some
 * checkpoint, it is the newest such one before that, so that each undo goes further back.
 */
export async function previousRef(
  { context, record }: Claim,
  run: RunDirectory,
  signal: AbortSignal,
): Promise<string> {
  const history = await historyOf(context, run, record?.checkpoint, signal);
  const { tree } = await runAsync(snapshotRun(run, signal));
  // The same tree, but sharing its nodes with the checkpoints, which makes each comparison quick.
  const present = new TreeEditor(history.latest.tree);
  for (const { path, after } of await runAsync(diffTrees(history.latest.tree, tree)))
    present.set(path, after);
  const keys = checkpointsIn(record?.checkpoint)
    .filter(({ label }) => label !== RESTORE_LABEL)
    .map(({ key }) => key);
  let hasMatched = false;
  for (const key of keys.toReversed()) {
    const changes = await runAsync(diffTrees(present.tree, (await runAsync(history.at(key))).tree));
    if (changes.every(({ path }) => NO_WORK.test(path))) hasMatched = true;
    else if (hasMatched) return refOf(run.id, key);
  }
  const newest = keys.at(-1);
  if (newest && !hasMatched) return refOf(run.id, newest);
  const message = `Run "${run.id}" has no earlier checkpoint, so there is nothing to undo.`;
  throw new RootguardError('not_found', message, { id: run.id });
}
