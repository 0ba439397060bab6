// Storing a run. Only contents that the last checkpoint's packs lack are sent.
import { hash } from 'node:crypto';
import { hasCode } from '../../errors.js';
import { isTemporary } from '../../guard/temporary.js';
import { runAsync, type Task } from '../../native/task.js';
import { hashEntries, type Leaf, type Measured, totalSize } from '../../tree/hash.js';
import { type EntryFilter, survey } from '../../tree/survey.js';
import { leftOutOf } from '../changes/left-out.js';
import { APPLIED, checkPin } from '../inputs/baseline.js';
import { PINS } from '../inputs/pin-record.js';
import type { Claim } from '../run/claim.js';
import { MANIFEST, type RunDirectory } from '../run/directory.js';
import { isoTime } from '../run/format.js';
import { drain, readObject } from '../run/objects.js';
import { publish, sweep } from '../run/publish.js';
import { checkpointedAt, type StoredCheckpoint } from '../run/record.js';
import { STATE } from '../run/state.js';
import { Tracker } from '../run/tracker.js';
import type { Watch } from '../run/types.js';
import { Packer } from './packer.js';
import { encodeIndex, type Pack, readBlobs, readIndex, soleBlob } from './packs.js';

export interface CheckpointOptions extends Watch {
  now?: number;
  /** The directory is about to go, so stored packs are read back before they are relied on. */
  isLast?: boolean;
}

function* listRun(run: RunDirectory, tracker: Tracker, omitted: string[]): Task<Measured[]> {
  const ignoring = new Map<string, EntryFilter>();
  for (const [name, { editable }] of Object.entries(run.manifest.inputs))
    if (editable) ignoring.set(name, yield* leftOutOf(run, name, tracker.watch.signal));
  const belongs: EntryFilter = ({ path, type }) => {
    const [part, name = '', ...rest] = path.split('/');
    if (path === STATE || path === MANIFEST || isTemporary(path.slice(path.lastIndexOf('/') + 1)))
      return false;
    if (part === '.rootguard') return name === '' || [APPLIED, PINS].includes(`${part}/${name}`);
    const isIgnored = part === 'work' && rest.length > 0 ? ignoring.get(name) : undefined;
    if (isIgnored?.({ path: rest.join('/'), type })) return false;
    if ('dfl'.includes(type) && !run.scope.at(path).denied) return true;
    omitted.push(path);
    return false;
  };
  return yield* survey(run.guard, {
    mount: (path) => omitted.push(path),
    keep(entry) {
      if (!belongs(entry)) return false;
      tracker.count();
      return true;
    },
  });
}

function checkPins(run: RunDirectory, leaves: readonly Leaf[]): void {
  const pins = new Map(Object.keys(run.manifest.inputs).map((name) => [name, [] as Leaf[]]));
  for (const leaf of leaves) {
    const [part, name = '', ...rest] = leaf.path.split('/');
    if (part === 'inputs') pins.get(name)?.push({ ...leaf, path: rest.join('/') });
  }
  for (const [name, pinned] of pins) checkPin(run, name, pinned);
}

async function unlessCorrupt<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (hasCode(error, 'corrupt')) return undefined;
    throw error;
  }
}

/** The last checkpoint's packs that are there and at least half in use. */
async function reusablePacks(
  { context, id, record }: Claim,
  needed: ReadonlySet<string>,
  { signal, isLast }: CheckpointOptions,
): Promise<Pack[]> {
  const last = record?.checkpoint;
  const index = last && (await unlessCorrupt(readIndex(context, id, last, signal)));
  if (!index) return [];
  const present = new Set(await context.store.collect((store) => store.list(id)));
  const packs: Pack[] = [];
  for (const pack of index.packs) {
    const key = checkpointedAt(id, pack.key);
    const blobs = pack.blobs.filter(({ sha256 }) => needed.has(sha256));
    if (!present.has(key) || blobs.length === 0 || 2 * totalSize(blobs) < totalSize(pack.blobs))
      continue;
    if (isLast) {
      const sole = soleBlob(pack);
      const reading = sole ? drain(readObject(context, key, sole)) : readBlobs(context, id, pack);
      if (!(await unlessCorrupt(reading.then(() => true)))) continue;
    }
    packs.push(pack);
  }
  return packs;
}

export async function checkpoint(
  claim: Claim,
  run: RunDirectory,
  options: CheckpointOptions,
): Promise<StoredCheckpoint> {
  const tracker = new Tracker('checkpoint', options, run.manifest);
  const omitted: string[] = [];
  if (claim.context.lease !== undefined) await claim.update();
  const listed = await runAsync(listRun(run, tracker, omitted));
  tracker.expect(listed);
  const hashing = new Tracker('checkpoint', { signal: options.signal }, run.manifest);
  const leaves = await runAsync(hashEntries(run.guard, listed, hashing.advance));
  checkPins(run, leaves);
  const files = leaves.filter(({ type }) => type === 'f');
  const packs = await reusablePacks(claim, new Set(files.map(({ sha256 }) => sha256)), options);

  const record = await publish(claim, async (put) => {
    const packer = new Packer(run, packs, put, tracker);
    const entries = [
      ...listed.filter(({ type }) => type === 'd'),
      ...(await packer.addAll(files)),
      ...leaves.filter(({ type }) => type === 'l'),
    ];
    const { manifestText: manifest, state } = run;
    const index = await encodeIndex({ manifest, progress: state.progress, packs, entries });
    return {
      checkpoint: {
        key: await packer.send([index], index.length),
        size: index.length,
        sha256: hash('sha256', index),
        storedAt: isoTime(options.now ?? Date.now()),
        packs: packs.map(({ key }) => key),
        omitted: omitted.sort(),
      },
    };
  });
  // The checkpoint stands even if the packs that it replaced have to wait for a later sweep.
  await sweep(claim).catch(() => {});
  return record.checkpoint as StoredCheckpoint;
}
