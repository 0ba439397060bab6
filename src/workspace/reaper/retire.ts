// Giving up a run's directory, and deciding whether that would lose anything.
import { runAsync, type Task } from '../../native/task.js';
import { inDirectory } from '../../tree/entry.js';
import { hashEntries } from '../../tree/hash.js';
import { hasUnapplied } from '../changes/changes.js';
import { listOutputs } from '../delivery/contract.js';
import type { Claim } from '../run/claim.js';
import { type RunDirectory, removeRunDirectory } from '../run/directory.js';
import { sweep } from '../run/publish.js';
import type { RunRecord, StoredDelivery } from '../run/record.js';

function* hasUndelivered(run: RunDirectory, { files }: StoredDelivery): Task<boolean> {
  const delivered = new Map(files.map(({ name, sha256 }) => [name, sha256]));
  const outputs = (yield* listOutputs(run)).filter(({ type }) => type !== 'd');
  if (outputs.some(({ path, type }) => type !== 'f' || !delivered.has(path))) return true;
  if (outputs.length === 0) return false;
  const hashed = yield* inDirectory(run.guard, 'outputs', (top) => hashEntries(top, outputs));
  return hashed.some(({ path, sha256 }) => delivered.get(path) !== sha256);
}

/** Whether the run was delivered, with no other output and no unapplied change. */
export async function isDisposable(run: RunDirectory, { delivery }: RunRecord): Promise<boolean> {
  if (!delivery) return false;
  try {
    return !(await runAsync(hasUndelivered(run, delivery))) && !(await runAsync(hasUnapplied(run)));
  } catch {
    // A check that could not run never counts as nothing to keep.
    return false;
  }
}

/** Removes the directory. The record lets go of it first, so a half-removed one is never resumed. */
export async function retire(claim: Claim, run: RunDirectory, disposable: boolean): Promise<void> {
  await claim.update(disposable ? { copy: null, checkpoint: null } : { copy: null });
  run.guard.close();
  await sweep(claim);
  await removeRunDirectory(claim.context, claim.id);
}
