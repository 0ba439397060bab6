// The two ways into `running`: create and resume.

import { untilAborted } from '../concurrency.js';
import { hasCode, RootguardError } from '../errors.js';
import { mkdir } from '../guard/entries.js';
import { runAsync } from '../native/task.js';
import { flushTree } from '../tree/flush.js';
import { typeAt } from '../tree/survey.js';
import { readIndex } from './checkpoint/packs.js';
import { restore } from './checkpoint/restore.js';
import { idOfRef } from './delivery/artifacts.js';
import { readPin } from './inputs/baseline.js';
import { pin } from './inputs/pin.js';
import { settleRepin } from './inputs/repin.js';
import { settle } from './manifest/manifest.js';
import {
  clearStaging,
  PARTS,
  parseManifest,
  RunDirectory,
  removeRunDirectory,
  withStaging,
} from './run/directory.js';
import { toStored } from './run/format.js';
import { Hold } from './run/hold.js';
import { type Home, messageOf } from './run/home.js';
import { checkWatch } from './run/meter.js';
import { checkId, existing, newRecord, type RunRecord } from './run/record.js';
import type { Manifest, PinnedInput, PinnedManifest, ResumeOptions, Watch } from './types.js';
import { Workspace } from './workspace.js';

/** Takes hold of a run and hands it to a workspace, or else lets go of it. */
async function start(
  home: Home,
  id: string,
  prepare: (hold: Hold) => Promise<RunDirectory>,
): Promise<Workspace> {
  const hold = await Hold.take(home, id, { waits: true });
  try {
    const hidden = await home.hidden();
    return new Workspace(hold, await prepare(hold), hidden);
  } catch (error) {
    await hold.release();
    throw error;
  }
}

function exists(id: string): RootguardError {
  const message = `There is already a run "${id}". Choose another id, or resume or remove that run.`;
  return new RootguardError('workspace_exists', message, { id });
}

export async function create(home: Home, given: Manifest, watch: Watch = {}): Promise<Workspace> {
  const manifest = settle(given);
  checkWatch(watch, 'create');
  const { id } = manifest;
  const inputs = Object.entries(given.inputs ?? {}).map(
    ([name, input]) => [name, { ...input }] as const,
  );

  async function build(hold: Hold): Promise<RunDirectory> {
    if (hold.record || (await home.runs.run((runs) => typeAt(runs, id)))) throw exists(id);
    const hidden = await home.hidden();
    return withStaging(home, id, 'run', async (stage) => {
      for (const part of PARTS) await runAsync(mkdir(stage, part));
      const pins: [string, PinnedInput][] = [];
      for (const [name, input] of inputs)
        pins.push([name, await pin(stage, manifest, name, input, hidden, watch)]);
      const text = toStored({ ...manifest, inputs: Object.fromEntries(pins) });
      const staged = await RunDirectory.complete(home, stage, id, text, { status: 'running' });
      watch.signal?.throwIfAborted();
      const { copy } = staged.state;
      hold.copy = copy;
      await hold.update({ ...newRecord(id, manifest), copy, manifest: staged.manifestHash });
      return staged.moveIn(home);
    });
  }
  try {
    return await start(home, id, build);
  } catch (error) {
    throw hasCode(error, 'workspace_busy') ? exists(id) : error;
  }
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
async function takeOver(hold: Hold, run: RunDirectory, watch: Watch, before?: () => Promise<void>) {
  for (const name of Object.keys(run.manifest.inputs)) await runAsync(readPin(run, name, watch));
  const { copy } = run.state;
  const running = { status: 'running', error: null, stoppedAt: null } as const;
  const epoch = (hold.record as RunRecord).epoch + 1;
  await before?.();
  if (!hold.record?.delivery) await run.save({ status: 'running', store: hold.home.sharedStore });
  hold.copy = copy;
  await hold.update(({ delivery }) => ({
    ...(delivery ? {} : running),
    epoch,
    copy,
    manifest: run.manifestHash,
  }));
}

export function nothingLeft(home: Home, { id, delivery, copy }: RunRecord): RootguardError {
  if (delivery && copy === null) {
    const message = `Run "${id}" is delivered and its directory is gone. workspaces.get(id) has its artifacts.`;
    return new RootguardError('invalid_state', message, { status: 'delivered' });
  }
  const message = `Run "${id}" has no checkpoint, and no directory beneath ${home.dir}.`;
  return new RootguardError('not_found', message, { id });
}

async function fromCheckpoint(hold: Hold, record: RunRecord, options: ResumeOptions) {
  const { home, id } = hold;
  if (!record.checkpoint) throw nothingLeft(home, record);
  if (await home.isForeign(id, record)) {
    const message = `A run "${id}" of another store has its directory beneath ${home.dir}. Resume under another dir.`;
    throw new RootguardError('workspace_exists', message, { id });
  }
  const index = await readIndex(home, id, record.checkpoint, options.signal);
  await authorize(parseManifest(index.manifest, id), options);
  // The lease keeps other machines from changing the checkpoint while it is read.
  await hold.update();
  return withStaging(home, id, 'run', async (stage) => {
    const staged = await restore(home, record, index, stage, options);
    // From now on this directory counts for more than the checkpoint.
    await runAsync(flushTree(stage));
    await takeOver(hold, staged, options, () => removeRunDirectory(home, id));
    return staged.moveIn(home);
  });
}

export async function resume(
  home: Home,
  idOrRef: string,
  options: ResumeOptions,
): Promise<Workspace> {
  checkWatch(options, 'resume', ['authorize']);
  if (typeof options?.authorize !== 'function') {
    const message =
      'resume needs { authorize }, a function that is given the manifest and returns true if the run may go on.';
    throw new RootguardError('unauthorized', message);
  }
  const id = idOfRef(idOrRef);
  checkId(id);
  return start(home, id, async (hold) => {
    const record = existing(hold.record, id);
    await clearStaging(home, id);
    const run = await RunDirectory.open(home, record, settleRepin);
    if (!run) return fromCheckpoint(hold, record, options);
    try {
      await authorize(parseManifest(run.manifestText, id), options);
      await takeOver(hold, run, options);
      return run;
    } catch (error) {
      run.guard.close();
      throw error;
    }
  });
}
