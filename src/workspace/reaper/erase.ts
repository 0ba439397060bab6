// Removing all of a run, whatever it holds.
import { Claim } from '../run/claim.js';
import type { Context } from '../run/context.js';
import { clearStaging, namesIn, removeRunDirectory } from '../run/directory.js';
import { isDiskFull } from '../run/full-disk.js';
import { listObjects, sweep } from '../run/publish.js';
import { checkId, noSuchRun } from '../run/record.js';
import { STATE } from '../run/state.js';

/** Removes all of a run that is here or in the store. A reaper finishes what a crash cuts short. */
export async function erase(claim: Claim): Promise<void> {
  const { context, id } = claim;
  const isForeign = await context.isForeign(id, claim.record);
  try {
    await claim.update({
      removed: true,
      copy: null,
      delivery: null,
      checkpoint: null,
      journal: undefined,
    });
    await sweep(claim);
  } catch (error) {
    // Deleting needs no room, so on a full disk it goes ahead without a mark in the record.
    if (!isDiskFull(error)) throw error;
    const keys = await listObjects(claim);
    await context.store.call((store) => store.delete(keys));
  }
  await clearStaging(context, id);
  if (!isForeign) await removeRunDirectory(context, id);
  if (claim.record) await claim.deleteRecord();
}

export async function remove(context: Context, id: string): Promise<void> {
  checkId(id);
  await Claim.during(context, id, { waits: true, damagedToo: true }, async (claim) => {
    const isHere = async (): Promise<boolean> =>
      (await context.runs.run((runs) => namesIn(runs, id))).includes(STATE) &&
      !(await context.isForeign(id, undefined));
    if (!claim.record && !(await isHere()) && (await listObjects(claim)).length === 0)
      throw noSuchRun(id);
    await erase(claim);
  });
}
