// Comparing an editable input's copy with a checkpoint, in place of its baseline.
import { isInDotGit } from '../../git/names.js';
import { toBytes } from '../../native/names.js';
import { runAsync, settled, type Task } from '../../native/task.js';
import { byPath, type Leaf } from '../../tree/hash.js';
import { diffTrees, leafAt, nodeAt } from '../../tree/snapshot.js';
import { changesOf, type Shown } from '../changes/changes.js';
import { Comparison, differs } from '../changes/comparison.js';
import type { Changes, ChangesOptions } from '../changes/types.js';
import type { Claim } from '../run/claim.js';
import type { RunDirectory } from '../run/directory.js';
import { readAll } from '../run/objects.js';
import { snapshotRun } from './contents.js';
import { findCheckpoint, type SavedState } from './history.js';
import { largeBlob, type Packs } from './packs.js';

/** Reads each pack once, for all the `wanted` blobs in it. */
function readerOf(packs: Packs, wanted: ReadonlySet<unknown>, signal: AbortSignal | undefined) {
  const blobs = new Map<string, Buffer>();
  return async ({ sha256, size, target }: Leaf): Promise<Buffer> => {
    if (target !== undefined) return toBytes(target);
    const pack = packs.packOf(sha256);
    if (largeBlob(pack)) return readAll(packs.stream(pack, { sha256, size }, signal), size);
    if (!blobs.has(sha256))
      for (const blob of await packs.read(pack, (each) => wanted.has(each), signal))
        blobs.set(...blob);
    return blobs.get(sha256) as Buffer;
  };
}

function* compareWith(
  saved: SavedState & { packs: Packs },
  run: RunDirectory,
  name: string,
  signal: AbortSignal | undefined,
): Task<Shown> {
  const comparison = yield* Comparison.of(run, name, signal);
  const then = nodeAt(saved.tree, comparison.place);
  const now = nodeAt((yield* snapshotRun(run, signal)).tree, comparison.place);
  const differences = ['', ...(yield* diffTrees(then, now)).map(({ path }) => path)]
    .filter((path) => !isInDotGit(path))
    .map((path) => ({ path, before: leafAt(then, path), after: leafAt(now, path) }))
    .filter(differs)
    .sort(byPath);
  const read = readerOf(
    saved.packs,
    new Set(differences.map(({ before }) => before?.sha256)),
    signal,
  );
  return { comparison, differences, readBefore: (leaf) => settled(read(leaf)) };
}

/** `ws.changes`, with or without `since`. */
export async function showChanges(
  holder: Pick<Claim, 'context' | 'record'>,
  run: RunDirectory,
  name: string,
  options: ChangesOptions,
): Promise<Changes> {
  const { since, signal } = options;
  if (since === undefined) return runAsync(changesOf(run, name, options));
  const saved = await findCheckpoint(holder, run, since, signal);
  const compare = () =>
    run.index.inOnePass(compareWith(saved, run, name, signal), { trustsPins: true });
  return runAsync(changesOf(run, name, options, compare));
}
