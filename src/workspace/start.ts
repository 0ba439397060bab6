// The three ways into `running`: create, fork and resume.

import { untilAborted } from '../concurrency.js';
import { hasCode, RootguardError } from '../errors.js';
import { mkdir } from '../guard/entries.js';
import type { Guard } from '../guard/guard.js';
import { runAsync } from '../native/task.js';
import { ANYTHING } from '../options.js';
import { typeAt } from '../tree/entry.js';
import { flushTree } from '../tree/flush.js';
import { indexCopies } from './changes/comparison.js';
import { copyRun } from './checkpoint/fork.js';
import { History } from './checkpoint/history.js';
import type { ForkOptions } from './checkpoint/types.js';
import { unpackRun } from './checkpoint/unpack.js';
import { idOfRef } from './delivery/artifacts.js';
import { pin } from './inputs/pin.js';
import { readPin } from './inputs/pinned.js';
import { newId, resolveManifest } from './manifest/manifest.js';
import type { Manifest, PinnedInput, PinnedManifest } from './manifest/types.js';
import { setAside } from './reaper/superseded.js';
import { recover } from './recover.js';
import { Claim } from './run/claim.js';
import type { Context } from './run/context.js';
import { clearStaging, PARTS, parseManifest, RunDirectory, withStaging } from './run/directory.js';
import { toStored } from './run/format.js';
import { keepReserve, usingReserve } from './run/full-disk.js';
import { checkId, existing, movingTo, newRecord, type RunRecord } from './run/record.js';
import { messageOf } from './run/store-client.js';
import { checkWatch } from './run/tracker.js';
import type { ResumeOptions, Status, Watch } from './run/types.js';
import { Workspace } from './workspace.js';

/** `before` is the status in the record of a run that is being resumed. */
function recordStart({ journal, manifest }: RunDirectory, before?: Status, forkOf?: string): void {
  if (before === 'running' || before === 'crashed')
    journal.add({ type: 'status', status: 'crashed' });
  if (before !== 'delivered') journal.add({ type: 'status', status: 'running', forkOf });
  for (const [input, { version, sha256 }] of Object.entries(before ? {} : manifest.inputs))
    journal.add({ type: 'pin', input, version, sha256 });
}

/** Claims a run and hands it to a workspace. After a failure it releases the claim. */
async function start(
  context: Context,
  id: string,
  prepare: (claim: Claim) => Promise<RunDirectory>,
  forkOf?: string,
): Promise<Workspace> {
  const claim = await Claim.take(context, id, { waits: true });
  try {
    const hidden = await context.hidden();
    const before = claim.record?.status;
    const run = await prepare(claim);
    recordStart(run, before, forkOf);
    await runAsync(keepReserve(run.guard));
    return new Workspace(claim, run, hidden, fork);
  } catch (error) {
    await claim.release();
    throw error;
  }
}

function exists(id: string): RootguardError {
  const message = `There is already a run "${id}". Choose another id, or resume or remove that run.`;
  return new RootguardError('workspace_exists', message, { id });
}

/** Starts a new run, whose directory `fill` makes in a staging directory. */
async function startNew(
  context: Context,
  id: string,
  { signal, forkOf }: Watch & { forkOf?: string },
  fill: (stage: Guard) => Promise<RunDirectory>,
): Promise<Workspace> {
  async function build(claim: Claim): Promise<RunDirectory> {
    if (claim.record || (await context.runs.run((runs) => typeAt(runs, id)))) throw exists(id);
    return withStaging(context, id, 'run', async (stage) => {
      const staged = await fill(stage);
      await runAsync(staged.index.save());
      signal?.throwIfAborted();
      const { copy } = staged.state;
      claim.copy = copy;
      await claim.update({
        ...newRecord(id, staged.manifest),
        copy,
        manifest: staged.manifestHash,
      });
      return staged.moveIn(context);
    });
  }
  try {
    return await start(context, id, build, forkOf);
  } catch (error) {
    throw hasCode(error, 'workspace_busy') ? exists(id) : error;
  }
}

export async function create(
  context: Context,
  given: Manifest,
  watch: Watch = {},
): Promise<Workspace> {
  const manifest = resolveManifest(given);
  checkWatch(watch, 'create');
  const { id } = manifest;
  const inputs = Object.entries(given.inputs ?? {}).map(
    ([name, input]) => [name, { ...input }] as const,
  );
  return startNew(context, id, watch, async (stage) => {
    const hidden = await context.hidden();
    for (const part of PARTS) await runAsync(mkdir(stage, part));
    const pins: [string, PinnedInput][] = [];
    const known = new Map<string, Map<string, string>>();
    for (const [name, input] of inputs) {
      const hashes = new Map<string, string>();
      const pinned = await pin({ stage, manifest, name, input, watch, hashes }, hidden);
      pins.push([name, pinned]);
      known.set(name, hashes.set('', pinned.sha256));
    }
    const text = toStored({ ...manifest, inputs: Object.fromEntries(pins) });
    const staged = await RunDirectory.complete(context, stage, id, text, { status: 'running' });
    await runAsync(indexCopies(staged, known, watch.signal));
    return staged;
  });
}

export function fork(claim: Claim, parent: RunDirectory, options: ForkOptions): Promise<Workspace> {
  const { id = newId() } = options;
  // Its own id would wait for the claim that this call runs under.
  if (id === parent.id) throw exists(id);
  return startNew(claim.context, id, { ...options, forkOf: parent.id }, (stage) =>
    copyRun(claim, parent, stage, id, options),
  );
}

async function authorize(manifest: PinnedManifest, options: ResumeOptions): Promise<void> {
  let why = 'authorize did not return true';
  let cause: unknown;
  try {
    const verdict = Promise.resolve(options.authorize(manifest));
    if ((await untilAborted(options.signal, verdict)) === true) return;
  } catch (error) {
    options.signal?.throwIfAborted();
    why = `authorize failed: ${messageOf(error)}`;
    cause = error;
  }
  throw new RootguardError('unauthorized', `Run "${manifest.id}" was not resumed: ${why}.`, {
    cause,
  });
}

/** Checks the pins, and makes `run` the directory of a new epoch. */
async function takeOver(
  claim: Claim,
  run: RunDirectory,
  watch: Watch,
  before?: () => Promise<void>,
) {
  for (const name of Object.keys(run.manifest.inputs)) await runAsync(readPin(run, name, watch));
  const { context, id } = claim;
  const { copy } = run.state;
  const running = { status: 'running', error: null, stoppedAt: null } as const;
  const epoch = (claim.record as RunRecord).epoch + 1;
  await before?.();
  if (!claim.record?.delivery)
    await usingReserve(context, id, () =>
      run.save({ status: 'running', store: context.sharedStore }),
    );
  claim.copy = copy;
  await usingReserve(context, id, () =>
    claim.update((record) => ({
      ...(record.delivery ? {} : running),
      ...movingTo(record, copy),
      epoch,
      manifest: run.manifestHash,
    })),
  );
}

export function nothingToResume(
  context: Context,
  { id, delivery, copy }: RunRecord,
): RootguardError {
  if (delivery && copy === null) {
    const message = `Run "${id}" is delivered and its directory is gone. workspaces.get(id) has its artifacts.`;
    return new RootguardError('invalid_state', message, { status: 'delivered' });
  }
  const message = `Run "${id}" has no checkpoint, and no directory beneath ${context.dir}.`;
  return new RootguardError('not_found', message, { id });
}

async function fromCheckpoint(claim: Claim, record: RunRecord, options: ResumeOptions) {
  const { context, id } = claim;
  if (!record.checkpoint) throw nothingToResume(context, record);
  if (await context.isForeign(id, record)) {
    const message = `A run "${id}" of another store has its directory beneath ${context.dir}. Resume under another dir.`;
    throw new RootguardError('workspace_exists', message, { id });
  }
  const history = await History.load(context, id, record.checkpoint, options.signal);
  await authorize(parseManifest(history.latest.manifest, id), options);
  // The lease keeps other machines from changing the checkpoint while it is read.
  await claim.update();
  return withStaging(context, id, 'run', async (stage) => {
    const staged = await unpackRun(context, record, history, stage, options);
    // From now on a resume uses this directory and not the checkpoint.
    await runAsync(flushTree(stage));
    await takeOver(claim, staged, options, () => setAside(context, record, stage));
    return staged.moveIn(context);
  });
}

export async function resume(
  context: Context,
  idOrRef: string,
  options: ResumeOptions,
): Promise<Workspace> {
  checkWatch(options, 'resume', { authorize: ANYTHING });
  if (typeof options?.authorize !== 'function') {
    const message =
      'resume needs { authorize }, a function that is given the manifest and returns true if the run may go on.';
    throw new RootguardError('unauthorized', message);
  }
  const id = idOfRef(idOrRef);
  checkId(id);
  return start(context, id, async (claim) => {
    const record = existing(claim.record, id);
    await clearStaging(context, id);
    const run = await RunDirectory.open(context, record, recover);
    if (!run) return fromCheckpoint(claim, record, options);
    try {
      await authorize(parseManifest(run.manifestText, id), options);
      await takeOver(claim, run, options);
      return run;
    } catch (error) {
      run.guard.close();
      throw error;
    }
  });
}
