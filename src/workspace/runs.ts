// Calls on runs that the caller has no workspace for.

import { mapLimit } from '../concurrency.js';
import { hasCode, RootguardError } from '../errors.js';
import { AMOUNT, oneOf, readOptions, STRING } from '../options.js';
import { applyChanges, readApplyOptions } from './changes/apply.js';
import { readChangesOptions } from './changes/changes.js';
import { commitChanges, readCommitOptions } from './changes/commit.js';
import { mergeSource } from './changes/merge.js';
import type {
  Applied,
  ApplyOptions,
  Changes,
  ChangesOptions,
  CommitOptions,
  Committed,
  Merged,
} from './changes/types.js';
import { readForkOptions } from './checkpoint/fork.js';
import { History } from './checkpoint/history.js';
import { checkpointOf, checkpointsOf } from './checkpoint/refs.js';
import { showChanges } from './checkpoint/since.js';
import type { CheckpointInfo, ForkOptions } from './checkpoint/types.js';
import { unpackRun } from './checkpoint/unpack.js';
import { deliveryOf, idOfRef } from './delivery/artifacts.js';
import { readJournal } from './journal/events.js';
import type { RunEvent } from './journal/types.js';
import { isId } from './manifest/manifest.js';
import { recover } from './recover.js';
import { Claim } from './run/claim.js';
import type { Context } from './run/context.js';
import { parseManifest, RunDirectory, withStaging } from './run/directory.js';
import { checkId, existing, newRecord, type RunRecord, STATUSES } from './run/record.js';
import { messageOf } from './run/store-client.js';
import { checkWatch } from './run/tracker.js';
import type { RunDetails, RunFilter, RunInfo, Watch } from './run/types.js';
import { fork, nothingToResume } from './start.js';
import type { Workspace } from './workspace.js';

const RUNS_AT_ONCE = 16;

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

export async function events(context: Context, idOrRef: string): Promise<RunEvent[]> {
  const { id } = await find(context, idOrRef);
  return readJournal(context, id, () => find(context, id));
}

export async function checkpoints(context: Context, idOrRef: string): Promise<CheckpointInfo[]> {
  const { id, checkpoint } = await find(context, idOrRef);
  return checkpointsOf(id, checkpoint);
}

export async function list(context: Context, filter?: RunFilter): Promise<RunInfo[]> {
  const kinds = { owner: STRING, status: oneOf(...STATUSES), after: STRING, limit: AMOUNT };
  const { owner, status, after = '', limit = Infinity } = readOptions(filter, kinds, 'list');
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
  const isWanted = (run: RunInfo | undefined): run is RunInfo =>
    !!run && (owner ?? run.owner) === run.owner && (status ?? run.status) === run.status;
  return context.withFoldersOpen(async () => {
    const all = await context.store.collect((store) => store.ids());
    const ids = all.filter((id) => isId(id) && id > after).sort();
    const runs: RunInfo[] = [];
    while (ids.length > 0 && runs.length < limit) {
      const some = ids.splice(0, Math.max(limit - runs.length, RUNS_AT_ONCE));
      for (const run of await mapLimit(some, RUNS_AT_ONCE, look)) if (isWanted(run)) runs.push(run);
    }
    return runs.slice(0, limit);
  });
}

export async function inspect(context: Context, idOrRef: string): Promise<RunDetails> {
  const record = await find(context, idOrRef);
  const { id, checkpoint } = record;
  const run = await RunDirectory.open(context, record);
  run?.guard.close();
  const saved =
    !run && checkpoint ? (await History.load(context, id, checkpoint)).latest : undefined;
  return {
    ...infoOf(context, record),
    path: run?.guard.path,
    manifest: run?.manifest ?? (saved && parseManifest(saved.manifest, id)),
    progress: (run?.state ?? saved)?.progress,
  };
}

export async function changes(
  context: Context,
  idOrRef: string,
  name: string,
  given?: ChangesOptions,
): Promise<Changes> {
  const options = readChangesOptions(given);
  const record = await find(context, idOrRef);
  const { id } = record;
  const show = (run: RunDirectory, latest: RunRecord): Promise<Changes> =>
    showChanges({ context, record: latest }, run, name, options).finally(() => run.guard.close());
  // A crash may have left a repin or a restore half done, and only a claim may finish that.
  const open = record.status !== 'crashed' && (await RunDirectory.open(context, record));
  if (open) return show(open, record);
  return Claim.during(context, id, { waits: true }, async (claim) => {
    const latest = existing(claim.record, id);
    const run = await RunDirectory.open(context, latest, recover);
    if (run) return show(run, latest);
    if (!latest.checkpoint) throw nothingToResume(context, record);
    const history = await History.load(context, id, latest.checkpoint);
    return withStaging(context, id, 'run', async (stage) =>
      show(await unpackRun(context, latest, history, stage, {}), latest),
    );
  });
}

/** Runs `work` on a stopped run's directory, without resuming the run. */
async function withStopped<T>(
  context: Context,
  id: string,
  verb: string,
  work: (claim: Claim, run: RunDirectory) => Promise<T>,
): Promise<T> {
  checkId(id);
  return Claim.during(context, id, { waits: true }, async (claim) => {
    const record = existing(claim.record, id);
    const run = await RunDirectory.open(context, record, recover);
    if (run)
      return work(claim, run)
        .finally(() => run.journal.endFile())
        .finally(() => run.guard.close());
    if (!record.checkpoint) throw nothingToResume(context, record);
    const message = `Run "${id}" has no directory here. Resume it from its checkpoint, and then ${verb}.`;
    throw new RootguardError('invalid_state', message, { status: record.status });
  });
}

export function apply(
  context: Context,
  id: string,
  name: string,
  given?: ApplyOptions,
): Promise<Applied> {
  const options = readApplyOptions(given);
  return withStopped(context, id, 'apply', (claim, run) => applyChanges(claim, run, name, options));
}

export function forkStopped(context: Context, id: string, given?: ForkOptions): Promise<Workspace> {
  const options = readForkOptions(given);
  return withStopped(context, id, 'fork', (claim, run) => fork(claim, run, options));
}

export function merge(
  context: Context,
  id: string,
  name: string,
  watch: Watch = {},
): Promise<Merged> {
  checkWatch(watch, 'merge');
  return withStopped(context, id, 'merge', (claim, run) => mergeSource(claim, run, name, watch));
}

export function commit(
  context: Context,
  id: string,
  name: string,
  given: CommitOptions,
): Promise<Committed> {
  const options = readCommitOptions(given);
  return withStopped(context, id, 'commit', (claim, run) =>
    commitChanges(claim, run, name, options),
  );
}
