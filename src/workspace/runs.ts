// Looking at runs, and removing one, from outside.

import { mapLimit } from '../concurrency.js';
import { hasCode, RootguardError } from '../errors.js';
import { runAsync } from '../native/task.js';
import { checkOptions, invalidOption } from '../options.js';
import { applyChanges, checkApplyOptions } from './changes/apply.js';
import { changesOf } from './changes/changes.js';
import { readIndex } from './checkpoint/packs.js';
import { restore } from './checkpoint/restore.js';
import { checkpointOf, deliveryOf, idOfRef } from './delivery/artifacts.js';
import { settleRepin } from './inputs/repin.js';
import { isId } from './manifest/manifest.js';
import {
  clearStaging,
  parseManifest,
  RunDirectory,
  removeRunDirectory,
  withStaging,
} from './run/directory.js';
import { Hold } from './run/hold.js';
import { type Home, messageOf } from './run/home.js';
import { checkId, existing, newRecord, noSuchRun, type RunRecord, STATUSES } from './run/record.js';
import { nothingLeft } from './start.js';
import type { Applied, ApplyOptions, Changes, RunDetails, RunFilter, RunInfo } from './types.js';

export const RUNS_AT_ONCE = 16;

/** The record, with `crashed` for a running one whose owner is gone. */
async function observe(home: Home, id: string): Promise<RunRecord | undefined> {
  await home.stopping.get(id);
  for (let stored = await home.readRecord(id); stored && !stored.record.removed; ) {
    const { record, version } = stored;
    if (record.status !== 'running') return record;
    if ((await home.isLocked(id)) || (await home.isHeldElsewhere(record))) return record;
    // Its owner may have stopped in good order between the two looks.
    stored = await home.readRecord(id);
    if (stored?.version === version) return { ...record, status: 'crashed' };
  }
  return undefined;
}

async function find(home: Home, idOrRef: string): Promise<RunRecord> {
  const id = idOfRef(idOrRef);
  checkId(id);
  return existing(await observe(home, id), id);
}

function infoOf(home: Home, record: RunRecord): RunInfo {
  const { id, status, createdAt, delivery, checkpoint } = record;
  return {
    id,
    owner: record.owner ?? undefined,
    status,
    error: record.error ?? undefined,
    delivery: delivery ? deliveryOf(home, id, delivery) : undefined,
    checkpoint: checkpoint ? checkpointOf(id, checkpoint) : undefined,
    createdAt,
    stoppedAt: record.stoppedAt ?? undefined,
  };
}

export async function get(home: Home, id: string): Promise<RunInfo> {
  return infoOf(home, await find(home, id));
}

export async function list(home: Home, filter: RunFilter = {}): Promise<RunInfo[]> {
  checkOptions(filter, ['owner', 'status'], 'list');
  const { owner, status } = filter;
  if (owner !== undefined && typeof owner !== 'string') throw invalidOption('owner', 'a string');
  if (status !== undefined && !STATUSES.includes(status))
    throw invalidOption('status', `one of: ${STATUSES.join(', ')}`);
  async function look(id: string): Promise<RunInfo | undefined> {
    try {
      const record = await observe(home, id);
      return record && infoOf(home, record);
    } catch (error) {
      if (!hasCode(error, 'corrupt', 'unsupported_format')) throw error;
      const unreadable = {
        status: 'failed',
        error: messageOf(error),
        createdAt: undefined,
      } as const;
      return { ...infoOf(home, newRecord(id)), ...unreadable };
    }
  }
  const runs = await home.throughout(async () => {
    const ids = (await home.collect((store) => store.ids())).filter(isId).sort();
    return mapLimit(ids, RUNS_AT_ONCE, look);
  });
  return runs
    .filter((run) => run !== undefined)
    .filter((run) => (owner ?? run.owner) === run.owner && (status ?? run.status) === run.status);
}

export async function inspect(home: Home, idOrRef: string): Promise<RunDetails> {
  const record = await find(home, idOrRef);
  const { id, checkpoint } = record;
  const run = await RunDirectory.open(home, record);
  run?.guard.close();
  const index = !run && checkpoint ? await readIndex(home, id, checkpoint) : undefined;
  return {
    ...infoOf(home, record),
    path: run?.guard.path,
    manifest: run?.manifest ?? (index && parseManifest(index.manifest, id)),
    progress: (run?.state ?? index)?.progress,
  };
}

export async function changes(home: Home, idOrRef: string, name: string): Promise<Changes> {
  const record = await find(home, idOrRef);
  const { id } = record;
  const run = await RunDirectory.open(home, record);
  if (run) return runAsync(changesOf(run, name)).finally(() => run.guard.close());
  return Hold.during(home, id, { waits: true }, async (hold) => {
    const { checkpoint } = existing(hold.record, id);
    if (!checkpoint) throw nothingLeft(home, record);
    const index = await readIndex(home, id, checkpoint);
    return withStaging(home, id, 'run', async (stage) =>
      runAsync(changesOf(await restore(home, record, index, stage, {}), name)),
    );
  });
}

export async function apply(
  home: Home,
  id: string,
  name: string,
  options: ApplyOptions = {},
): Promise<Applied> {
  checkApplyOptions(options);
  checkId(id);
  return Hold.during(home, id, { waits: true }, async (hold) => {
    const record = existing(hold.record, id);
    const run = await RunDirectory.open(home, record, settleRepin);
    if (run) return applyChanges(hold, run, name, options).finally(() => run.guard.close());
    if (!record.checkpoint) throw nothingLeft(home, record);
    const message = `Run "${id}" has no directory here. Resume it from its checkpoint, and then apply.`;
    throw new RootguardError('invalid_state', message, { status: record.status });
  });
}

/** Removes all of a run that is here or in the store. A reaper finishes what a crash cuts short. */
export async function erase(hold: Hold): Promise<void> {
  const { home, id } = hold;
  const isForeign = await home.isForeign(id, hold.record);
  await hold.update({ removed: true, copy: null, delivery: null, checkpoint: null });
  await hold.sweep();
  await clearStaging(home, id);
  if (!isForeign) await removeRunDirectory(home, id);
  await hold.deleteRecord();
}

export async function remove(home: Home, id: string): Promise<void> {
  checkId(id);
  await Hold.during(home, id, { waits: true, damagedToo: true }, async (hold) => {
    const isHere = (await home.copyHere(id)) && !(await home.isForeign(id, hold.record));
    if (!hold.record && !isHere) throw noSuchRun(id);
    await erase(hold);
  });
}
