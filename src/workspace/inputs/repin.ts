// Replacing a pin. The new one is staged in a journal, the record commits it, and renames that can
// be run again after a crash carry it out.
import { hash } from 'node:crypto';
import { RootguardError } from '../../errors.js';
import { syncDirectory } from '../../files/place.js';
import { readVersioned } from '../../files/version.js';
import { writeAtomic } from '../../files/write.js';
import { mkdir, mkdirs } from '../../guard/entries.js';
import type { Guard } from '../../guard/guard.js';
import { rename } from '../../guard/naming.js';
import { toNative } from '../../native/names.js';
import { Op, type Result } from '../../native/table.js';
import { runAsync, type Task } from '../../native/task.js';
import { ifPresent } from '../../store/folder.js';
import { errorOf, hasFailed } from '../../tree/each.js';
import { reclaimAlong, typeAt } from '../../tree/entry.js';
import { discard } from '../../tree/remove.js';
import { differences } from '../changes/changes.js';
import { checkSource, newKey } from '../manifest/manifest.js';
import { check, sourceSchema } from '../manifest/schema.js';
import type { Input, InputSource, PinnedInput } from '../manifest/types.js';
import type { Claim } from '../run/claim.js';
import {
  MANIFEST,
  namesIn,
  type RunDirectory,
  stagingName,
  withStaging,
} from '../run/directory.js';
import { toStored } from '../run/format.js';
import type { RunRecord } from '../run/record.js';
import type { Watch } from '../run/types.js';
import { APPLIED, Baseline, inputOf } from './baseline.js';
import { pin } from './pin.js';

export const JOURNAL = '.rootguard/repin';

function* move(run: Guard, from: string, to: string): Task<void> {
  const { handle } = run;
  const moved: Result = yield [Op.rename, handle, toNative(from), 0, 0, 0, handle, toNative(to)];
  if (hasFailed(moved)) throw errorOf(moved, 'rename', run, from);
}

function* carryOut(run: Guard): Task<void> {
  for (const name of yield* namesIn(run, `${JOURNAL}/inputs`))
    yield* discard(run, `${APPLIED}/${name}`);
  for (const part of ['work', 'inputs']) {
    for (const name of yield* namesIn(run, `${JOURNAL}/${part}`)) {
      const place = `${part}/${name}`;
      yield* mkdirs(run, part);
      yield* reclaimAlong(run, place);
      if (yield* typeAt(run, place)) yield* move(run, place, `${JOURNAL}/old-${part}`);
      yield* move(run, `${JOURNAL}/${place}`, place);
      yield* syncDirectory(run, part);
    }
  }
  yield* move(run, `${JOURNAL}/${MANIFEST}`, MANIFEST);
  yield* syncDirectory(run);
}

/** Finishes a repin that the record committed, and drops one that it did not. */
export function* recoverRepin(run: Guard, record: RunRecord): Task<void> {
  const staged = yield* ifPresent(readVersioned(run, `${JOURNAL}/${MANIFEST}`));
  if (staged?.version === record.manifest) yield* carryOut(run);
  yield* discard(run, JOURNAL);
}

function* refuseIfChanged(baseline: Baseline | undefined): Task<void> {
  const changed = baseline ? yield* differences(baseline) : [];
  if (!baseline || changed.length === 0) return;
  const { name } = baseline;
  const message = `work/${name} has ${changed.length} unapplied change(s), which a repin would discard. Apply or undo them first.`;
  throw new RootguardError('invalid_state', message, { input: name });
}

/** Keeps the old copy if it was changed in the instant between the last look and the swap. */
function* rescue(baseline: Baseline): Task<void> {
  const { run, name } = baseline;
  const old = `${JOURNAL}/old-work`;
  if ((yield* differences(baseline, old)).length === 0) return;
  yield* move(run.guard, old, `work/${name}.${newKey().slice(0, 6)}.unapplied`);
}

export async function repin(
  claim: Claim,
  run: RunDirectory,
  name: string,
  given: InputSource,
  watch: Watch,
): Promise<PinnedInput> {
  const { context, id } = claim;
  const { guard } = run;
  const { from, freshness, editable, ignore, archive } = inputOf(run, name);
  check(sourceSchema, given, `inputs.${name}`);
  const source = given.data === undefined ? { ...given, from: given.from ?? from } : given;
  checkSource(`inputs.${name}`, source);
  const input: Input = { ...source, freshness, editable, ignore, extract: archive !== undefined };
  const baseline = editable ? await runAsync(Baseline.of(run, name)) : undefined;
  await runAsync(refuseIfChanged(baseline));

  return withStaging(context, id, 'pin', async (stage) => {
    for (const part of ['inputs', 'work']) await runAsync(mkdir(stage, part));
    const pinned = await pin(stage, run.manifest, name, input, await context.hidden(), watch);
    const manifest = { ...run.manifest, inputs: { ...run.manifest.inputs, [name]: pinned } };
    const text = toStored(manifest);
    await runAsync(writeAtomic(stage, MANIFEST, text));
    stage.close();
    await context.runs.run(function* (runs) {
      yield* discard(guard, JOURNAL);
      yield* mkdirs(guard, '.rootguard', 0o700);
      yield* rename(runs, stagingName('pin', id), JOURNAL, 0, guard);
      yield* syncDirectory(guard, '.rootguard');
    });
    try {
      await runAsync(refuseIfChanged(baseline));
      await claim.update({ manifest: hash('sha256', text) });
    } catch (error) {
      // The write may have landed unanswered. If it cannot be undone, the journal has to stay.
      const undone = await claim.update({ manifest: run.manifestHash }).catch(() => undefined);
      if (undone) await runAsync(discard(guard, JOURNAL));
      throw error;
    }
    await runAsync(carryOut(guard));
    if (baseline) await runAsync(rescue(baseline));
    Object.assign(run, { manifest, manifestText: text });
    await runAsync(discard(guard, JOURNAL));
    return pinned;
  });
}
