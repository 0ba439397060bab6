// Keeping the store in proportion to the checkpoints that are kept.
import { unlessFails } from '../../errors.js';
import { runAsync } from '../../native/task.js';
import { forEachPaced } from '../../tree/pace.js';
import { foldFrom } from '../run/folding.js';
import { drain } from '../run/objects.js';
import { checkpointedAt, type StoredLayer } from '../run/record.js';
import { type Layer, readLayer } from './layer.js';
import type { Packer } from './packer.js';
import { largeBlob, type Packs } from './packs.js';

/** Drops the packs that are not `present` and, with `readBack`, the damaged. True if any went. */
export async function dropLostPacks(
  packs: Packs,
  present: ReadonlySet<string>,
  readBack: boolean | undefined,
): Promise<boolean> {
  let hasDropped = false;
  for (const pack of packs.all) {
    let isWhole = present.has(checkpointedAt(packs.id, pack.key));
    if (isWhole && readBack) {
      const large = largeBlob(pack);
      const reading = large ? drain(packs.stream(pack, large)) : packs.read(pack, () => true);
      const read = reading.then(() => true);
      isWhole = (await unlessFails(read, 'corrupt')) ?? false;
    }
    if (!isWhole) packs.drop(pack);
    hasDropped ||= !isWhole;
  }
  return hasDropped;
}

/** Moves what is still used of wasteful packs into new ones. A damaged pack stays as it is. */
export async function repack(packer: Packer): Promise<void> {
  const { packs } = packer;
  const { signal } = packer.tracker.watch;
  for (const pack of packs.takeWasteful()) {
    if (packer.made.includes(pack)) continue;
    const used = new Set(packs.inUse(pack).map(({ sha256 }) => sha256));
    const wanted = (sha256: string): boolean => used.has(sha256);
    const blobs =
      used.size > 0 ? await unlessFails(packs.read(pack, wanted, signal), 'corrupt') : [];
    if (!blobs) continue;
    packs.drop(pack);
    for (const [sha256, bytes] of blobs) await packer.addBlob(sha256, Buffer.from(bytes));
  }
}

/** Joins the newest of the layers that lie beneath the oldest kept checkpoint, if there are many. */
export async function foldBases(packer: Packer, bases: StoredLayer[]): Promise<StoredLayer[]> {
  const from = foldFrom(bases);
  if (from === bases.length) return bases;
  const { context, id, all } = packer.packs;
  const inUse = new Set(all.map(({ key }) => key));
  const folded: Layer = { packs: [], entries: new Map() };
  for (const stored of bases.slice(from)) {
    const layer = await readLayer(context, id, stored, packer.tracker.watch.signal);
    folded.manifest = layer.manifest ?? folded.manifest;
    folded.progress = layer.progress ?? folded.progress;
    for (const pack of layer.packs) if (inUse.has(pack.key)) folded.packs.push(pack);
    // Nothing lies beneath the lowest layer, so it need not say what was deleted.
    await runAsync(
      forEachPaced(layer.entries, ([path, node]) =>
        node || from > 0 ? folded.entries.set(path, node) : folded.entries.delete(path),
      ),
    );
  }
  return [...bases.slice(0, from), await packer.addLayer(folded)];
}
