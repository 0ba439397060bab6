// Giving up a run's directory. Only `workspaces.remove` takes one away without coming through here.
import { RootguardError } from '../../errors.js';
import * as direct from '../../guard/direct.js';
import { runAsync } from '../../native/task.js';
import { fingerprint } from '../../tree/fingerprint.js';
import type { EntryFilter } from '../../tree/survey.js';
import { checkpoint } from '../checkpoint/checkpoint.js';
import type { Claim } from '../run/claim.js';
import { type RunDirectory, removeRunDirectory, stagingName } from '../run/directory.js';
import { isDiskFull } from '../run/full-disk.js';
import { sweep } from '../run/publish.js';
import { movingTo, type RunRecord } from '../run/record.js';
import { remainsOf } from './remains.js';

interface RetireOptions {
  /** The time, if `keep` has passed. Until then a directory goes only if nothing remains in it. */
  dueAt?: number;
  signal?: AbortSignal | undefined;
  /** Closes what else is open on the directory. */
  beforeRemoval?: () => void;
}

// A checkpoint may write beneath .rootguard, and nobody else does.
const isVisible: EntryFilter = ({ path }) => path !== '.rootguard';

/** Stores what has to be stored, and removes the directory if that loses nothing. */
export async function retire(
  claim: Claim,
  run: RunDirectory,
  options: RetireOptions,
): Promise<void> {
  const { context, id } = claim;
  const { dueAt, signal } = options;
  const fingerprintOf = (name: string): Promise<string> =>
    context.runs.run((runs) => fingerprint(runs, name, isVisible));
  const before = await fingerprintOf(id).catch((error) => {
    if (dueAt !== undefined) throw error;
  });
  const remains = await runAsync(remainsOf(run, claim.record as RunRecord, signal));
  if (dueAt === undefined && (remains !== 'nothing' || before === undefined)) return;
  if (remains === 'work') await checkpoint(claim, run, { now: dueAt, isLast: true });
  // The journal must not keep a full disk from being freed.
  else await run.journal.store(claim).catch(() => {});

  // The record gives the directory up first, unless the disk has no room for that until it has gone.
  const old = claim.record as RunRecord;
  const change = { ...movingTo(old, null), ...(remains !== 'work' && { checkpoint: null }) };
  const isGivenUp = await claim.update(change).catch((error) => {
    if (!isDiskFull(error)) throw error;
  });
  options.beforeRemoval?.();
  run.guard.close();
  // Under another name it is out of reach of whoever still saves files there.
  const aside = stagingName('old', id);
  const move = (from: string, to: string): Promise<void> =>
    context.runs.run((runs) => direct.rename(runs, from, runs, to).run());
  let isAside = false;
  try {
    await move(id, aside);
    isAside = true;
    if ((await fingerprintOf(aside)) !== before) {
      const message = `Run "${id}" was changed while it was being put away, so its directory stays.`;
      throw new RootguardError('workspace_busy', message, { id });
    }
  } catch (error) {
    if (isAside) await move(aside, id);
    if (isGivenUp) await claim.update((record) => movingTo(record, old.copy));
    throw error;
  }
  try {
    await removeRunDirectory(context, aside);
  } catch (error) {
    await move(aside, id);
    throw error;
  } finally {
    if (!isGivenUp) await claim.update(change);
  }
  await sweep(claim);
}
