// Replacing a pin. The new one is staged in one folder, the record commits it, and renames that can
// be run again after a crash carry it out.
import { hash } from 'node:crypto';
import { RootguardError } from '../../errors.js';
import { syncDirectory } from '../../files/place.js';
import { readVersioned } from '../../files/version.js';
import { writeAtomic } from '../../files/write.js';
import { readFile } from '../../guard/contents.js';
import * as direct from '../../guard/direct.js';
import { mkdirs } from '../../guard/entries.js';
import { ifPresent } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import { runAsync, type Task } from '../../native/task.js';
import { lastNameOf, reclaimAlong, typeAt } from '../../tree/entry.js';
import { fingerprint } from '../../tree/fingerprint.js';
import { flushTree } from '../../tree/flush.js';
import { discard } from '../../tree/remove.js';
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
import { APPLIED } from './baseline.js';
import { type Carrier, pin } from './pin.js';
import { PINS } from './pin-record.js';
import { inputOf } from './pinned.js';

const STAGED = '.rootguard/repin';
/** The name of the editable input, and the fingerprint of its copy as it was carried over. */
const CARRIED = 'carried.json';
const PARTS = ['work', PINS, 'inputs'];

/** An old copy that was changed while it was being replaced. */
export const RESCUED = /\.[\da-f]{6}\.unapplied$/;

function move(run: Guard, from: string, to: string): Task<void> {
  return direct.rename(run, from, run, to).run();
}

function oldPlaceOf(part: string): string {
  return `${STAGED}/old-${lastNameOf(part)}`;
}

function* rescue(run: Guard): Task<void> {
  const old = oldPlaceOf('work');
  const text = yield* ifPresent(readFile(run, `${STAGED}/${CARRIED}`, {}, 'utf8'));
  if (text === undefined || !(yield* typeAt(run, old))) return;
  const [name, expected] = JSON.parse(text);
  if ((yield* fingerprint(run, old)) !== expected)
    yield* move(run, old, `work/${name}.${newKey().slice(0, 6)}.unapplied`);
}

function* carryOut(run: Guard): Task<void> {
  for (const name of yield* namesIn(run, `${STAGED}/inputs`))
    yield* discard(run, `${APPLIED}/${name}`);
  for (const part of PARTS) {
    for (const name of yield* namesIn(run, `${STAGED}/${part}`)) {
      const place = `${part}/${name}`;
      yield* mkdirs(run, part);
      yield* reclaimAlong(run, place);
      if (yield* typeAt(run, place)) yield* move(run, place, oldPlaceOf(part));
      yield* move(run, `${STAGED}/${place}`, place);
      yield* syncDirectory(run, part);
    }
  }
  yield* rescue(run);
  yield* move(run, `${STAGED}/${MANIFEST}`, MANIFEST);
  yield* syncDirectory(run);
}

/** Finishes a repin that the record committed, and drops one that it did not. */
export function* recoverRepin(run: Guard, record: RunRecord): Task<void> {
  const staged = yield* ifPresent(readVersioned(run, `${STAGED}/${MANIFEST}`));
  if (staged?.version === record.manifest) yield* carryOut(run);
  yield* discard(run, STAGED);
}

/** The input as it was given, with its source replaced by `given` where that names one. */
export function inputAgain(run: RunDirectory, name: string, given: InputSource): Input {
  const old = inputOf(run, name);
  const { from, freshness, editable, ignore, secrets, gitHistory, gitDirs } = old;
  check(sourceSchema, given, `inputs.${name}`);
  const source = given.data === undefined ? { ...given, from: given.from ?? from } : given;
  checkSource(`inputs.${name}`, source);
  const extract = old.extract ?? old.archive !== undefined;
  return { ...source, freshness, editable, ignore, secrets, gitHistory, gitDirs, extract };
}

/** `prepare` looks at the old copy of an editable input, and may refuse. */
export async function replacePin(
  claim: Claim,
  run: RunDirectory,
  name: string,
  input: Input,
  watch: Watch,
  prepare: () => Promise<Carrier>,
): Promise<PinnedInput> {
  const { context, id } = claim;
  const { guard } = run;
  const look = async (): Promise<string | undefined> =>
    input.editable ? runAsync(fingerprint(guard, `work/${name}`)) : undefined;
  const before = await look();
  const carrier = input.editable ? await prepare() : undefined;

  return withStaging(context, id, 'pin', async (stage) => {
    for (const path of ['inputs', 'work', `${PINS}/${name}`]) await runAsync(mkdirs(stage, path));
    const job = { stage, manifest: run.manifest, name, input, watch };
    const pinned = await pin(job, await context.hidden(), carrier);
    if (carrier) {
      await runAsync(carrier.carry(stage));
      await runAsync(writeAtomic(stage, CARRIED, JSON.stringify([name, before])));
      await runAsync(flushTree(stage));
    }
    const manifest = { ...run.manifest, inputs: { ...run.manifest.inputs, [name]: pinned } };
    const text = toStored(manifest);
    await runAsync(writeAtomic(stage, MANIFEST, text));
    stage.close();
    await context.runs.run(function* (runs) {
      yield* discard(guard, STAGED);
      yield* mkdirs(guard, '.rootguard', 0o700);
      yield* direct.rename(runs, stagingName('pin', id), guard, STAGED).run();
      yield* syncDirectory(guard, '.rootguard');
    });
    try {
      if ((await look()) !== before) {
        const message = `work/${name} was changed while its source was being pinned, so it stays as it is. Try again.`;
        throw new RootguardError('invalid_state', message, { input: name });
      }
      await claim.update({ manifest: hash('sha256', text) });
    } catch (error) {
      // The write may have landed unanswered. If it cannot be undone, the staged pin has to stay.
      const undone = await claim.update({ manifest: run.manifestHash }).catch(() => undefined);
      if (undone) await runAsync(discard(guard, STAGED));
      throw error;
    }
    Object.assign(run, { manifest, manifestText: text });
    run.journal.add({ type: 'pin', input: name, version: pinned.version, sha256: pinned.sha256 });
    await runAsync(carryOut(guard));
    await runAsync(discard(guard, STAGED));
    return pinned;
  });
}
