// Looking at runs, and removing one, from outside.

import { mapLimit } from '../concurrency.js';
import { hasCode, RootguardError } from '../errors.js';
import { runAsync } from '../native/task.js';
import { checkOptions, invalidOption } from '../options.js';
import { applyChanges, checkApplyOptions } from './changes/apply.js';
import { changesOf } from './changes/changes.js';
import type { Applied, ApplyOptions, Changes } from './changes/types.js';
import { readIndex } from './checkpoint/packs.js';
import { restore } from './checkpoint/restore.js';
import { checkpointOf, deliveryOf, idOfRef } from './delivery/artifacts.js';
import { recoverRepin } from './inputs/repin.js';
import { isId } from './manifest/manifest.js';
import { Claim } from './run/claim.js';
import type { Context } from './run/context.js';
import {
  clearStaging,
  parseManifest,
  RunDirectory,
  removeRunDirectory,
  withStaging,
} from './run/directory.js';
import { sweep } from './run/publish.js';
import { checkId, existing, newRecord, noSuchRun, type RunRecord, STATUSES } from './run/record.js';
import { messageOf } from './run/store-client.js';
import type { RunDetails, RunFilter, RunInfo } from './run/types.js';
import { nothingToResume } from './start.js';

export const RUNS_AT_ONCE = 16;

/** The record, with `crashed` for a running one whose owner is gone. */
async function observe(context: Context, id: string): Promise<RunRecord | undefined> {
  await context.stopping.get(id);
  for (let stored = await context.store.readRecord(id); stored && !stored.record.removed; ) {
    const { record, version } = stored;
    if (record.status !== 'running') return record;
    if ((await context.isLocked(id)) || (await context.isHeldElsewhere(record))) return record;
    // Its owner may have stopped in good order between the two looks.
    stored = await context.store.readRecord(id);
    if (stored?.version === version) return { ...record, status: 'crashed' };
  }
  return undefined;
}

async function find(context: Context, idOrRef: string): Promise<RunRecord> {
  const id = idOfRef(idOrRef);
  checkId(id);
  return existing(await observe(context, id), id);
}

function infoOf(context: Context, record: RunRecord): RunInfo {
  const { id, status, createdAt, delivery, checkpoint } = record;
  return {
    id,
    owner: record.owner ?? undefined,
    status,
    error: record.error ?? undefined,
    delivery: delivery ? deliveryOf(context, id, delivery) : undefined,
    checkpoint: checkpoint ? checkpointOf(id, checkpoint) : undefined,
    createdAt,
    stoppedAt: record.stoppedAt ?? undefined,
  };
}

export async function get(context: Context, id: string): Promise<RunInfo> {
  return infoOf(context, await find(context, id));
}

export async function list(context: Context, filter: RunFilter = {}): Promise<RunInfo[]> {
  checkOptions(filter, ['owner', 'status'], 'list');
  const { owner, status } = filter;
  if (owner !== undefined && typeof owner !== 'string') throw invalidOption('owner', 'a string');
  if (status !== undefined && !STATUSES.includes(status))
    throw invalidOption('status', `one of: ${STATUSES.join(', ')}`);
  async function look(id: string): Promise<RunInfo | undefined> {
    try {
      const record = await observe(context, id);
      return record && infoOf(context, record);
    } catch (error) {
      if (!hasCode(error, 'corrupt', 'unsupported_format')) throw error;
      const unreadable = {
        status: 'failed',
        error: messageOf(error),
        createdAt: undefined,
      } as const;
      return { ...infoOf(context, newRecord(id)), ...unreadable };
    }
  }
  const runs = await context.withFoldersOpen(async () => {
    const ids = (await context.store.collect((store) => store.ids())).filter(isId).sort();
    return mapLimit(ids, RUNS_AT_ONCE, look);
  });
  return runs
    .filter((run) => run !== undefined)
    .filter((run) => (owner ?? run.owner) === run.owner && (status ?? run.status) === run.status);
}

export async function inspect(context: Context, idOrRef: string): Promise<RunDetails> {
  const record = await find(context, idOrRef);
  const { id, checkpoint } = record;
  const run = await RunDirectory.open(context, record);
  run?.guard.close();
  const index = !run && checkpoint ? await readIndex(context, id, checkpoint) : undefined;
  return {
    ...infoOf(context, record),
    path: run?.guard.path,
    manifest: run?.manifest ?? (index && parseManifest(index.manifest, id)),
    progress: (run?.state ?? index)?.progress,
  };
}

export async function changes(context: Context, idOrRef: string, name: string): Promise<Changes> {
  const record = await find(context, idOrRef);
  const { id } = record;
  const run = await RunDirectory.open(context, record);
  if (run) return runAsync(changesOf(run, name)).finally(() => run.guard.close());
  return Claim.during(context, id, { waits: true }, async (claim) => {
    const { checkpoint } = existing(claim.record, id);
    if (!checkpoint) throw nothingToResume(context, record);
    const index = await readIndex(context, id, checkpoint);
    return withStaging(context, id, 'run', async (stage) =>
      runAsync(changesOf(await restore(context, record, index, stage, {}), name)),
    );
  });
}

export async function apply(
  context: Context,
  id: string,
  name: string,
  options: ApplyOptions = {},
): Promise<Applied> {
  checkApplyOptions(options);
  checkId(id);
  return Claim.during(context, id, { waits: true }, async (claim) => {
    const record = existing(claim.record, id);
    const run = await RunDirectory.open(context, record, recoverRepin);
    if (run) return applyChanges(claim, run, name, options).finally(() => run.guard.close());
    if (!record.checkpoint) throw nothingToResume(context, record);
    const message = `Run "${id}" has no directory here. Resume it from its checkpoint, and then apply.`;
    throw new RootguardError('invalid_state', message, { status: record.status });
  });
}

/** Removes all of a run that is here or in the store. A reaper finishes what a crash cuts short. */
export async function erase(claim: Claim): Promise<void> {
  const { context, id } = claim;
  const isForeign = await context.isForeign(id, claim.record);
  await claim.update({ removed: true, copy: null, delivery: null, checkpoint: null });
  await sweep(claim);
  await clearStaging(context, id);
  if (!isForeign) await removeRunDirectory(context, id);
  await claim.deleteRecord();
}

export async function remove(context: Context, id: string): Promise<void> {
  checkId(id);
  await Claim.during(context, id, { waits: true, damagedToo: true }, async (claim) => {
    const isHere = (await context.copyHere(id)) && !(await context.isForeign(id, claim.record));
    if (!claim.record && !isHere) throw noSuchRun(id);
    await erase(claim);
  });
}
