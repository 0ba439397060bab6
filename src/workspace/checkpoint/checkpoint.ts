// Storing a run as a layer over its last checkpoint, and pruning the oldest.
import { isDeepStrictEqual } from 'node:util';
import { together } from '../../concurrency.js';
import { unlessFails } from '../../errors.js';
import { runAsync, type Task } from '../../native/task.js';
import type { Leaf } from '../../tree/hash.js';
import { forEachPaced } from '../../tree/pace.js';
import {
  type DirectoryNode,
  diffTrees,
  isSameContent,
  type LeafNode,
  leafOf,
  type NodeChange,
  nodeAt,
  TreeEditor,
  type TreeNode,
} from '../../tree/snapshot.js';
import { DEFAULT_MAX_CHECKPOINTS, newKey } from '../manifest/manifest.js';
import type { Claim } from '../run/claim.js';
import type { RunDirectory } from '../run/directory.js';
import { corrupt, isoTime } from '../run/format.js';
import { deleteUnneeded, listObjects } from '../run/publish.js';
import {
  checkpointedAt,
  checkpointsIn,
  layersIn,
  type RunRecord,
  type StoredCheckpoint,
} from '../run/record.js';
import { Tracker } from '../run/tracker.js';
import { dropLostPacks, foldBases, repack } from './compact.js';
import { type Contents, snapshotRun } from './contents.js';
import { History, histories, historyOf } from './history.js';
import type { Layer } from './layer.js';
import { Packer } from './packer.js';
import { refOf } from './refs.js';
import type { CheckpointOptions } from './types.js';

export interface Storing extends CheckpointOptions {
  now?: number;
  /** The directory is about to go, so every byte is read, here and in the store. */
  isLast?: boolean;
  /** For a restore: the checkpoint's key, what it holds, and the ref that is being restored. */
  key?: string;
  restored?: string;
  contents?: Contents;
  /** For a restore: runs beside the uploads, and gives a change to commit with the checkpoint. */
  alongside?: () => Promise<Partial<RunRecord>>;
}

function isSameWithTime(a: TreeNode, b: TreeNode): boolean {
  return isSameContent(a, b) && (a.type !== 'f' || a.mtimeMs === (b as LeafNode).mtimeMs);
}

function* filesToSend(history: History, changes: readonly NodeChange[]): Task<Leaf[]> {
  const files: Leaf[] = [];
  yield* forEachPaced(changes, ({ path, after }) => {
    if (after?.type === 'f' && !history.packs.has(after.sha256)) files.push(leafOf(path, after));
  });
  return files;
}

/** Sends the contents that the store lacks. Gives the tree as it was read, and its changes. */
async function sendContents(
  packer: Packer,
  history: History,
  tree: DirectoryNode,
  hasLostPacks: boolean,
): Promise<[DirectoryNode, NodeChange[]]> {
  const changesTo = (to: DirectoryNode) =>
    runAsync(diffTrees(history.latest.tree, to, isSameWithTime));
  const changes = await changesTo(tree);
  const suspects = hasLostPacks ? await runAsync(diffTrees(undefined, tree)) : changes;
  const files = await runAsync(filesToSend(history, suspects));
  packer.tracker.expect(files);
  const differing = await packer.addFiles(files);
  if (differing.size === 0) return [tree, changes];
  const pinned = [...differing.keys()].find((path) => path.startsWith('inputs/'));
  if (pinned) throw corrupt(`${pinned} of run "${packer.run.id}" has changed since it was pinned.`);
  const editor = new TreeEditor(tree);
  for (const [path, found] of differing)
    editor.set(path, found && { ...(nodeAt(tree, path) as LeafNode), ...found });
  return [editor.tree, await changesTo(editor.tree)];
}

function* layerOf(run: RunDirectory, history: History, changes: NodeChange[]): Task<Layer> {
  const { manifest, progress } = history.latest;
  const value = run.state.progress;
  const layer: Layer = {
    manifest: run.manifestText === manifest ? undefined : run.manifestText,
    progress: isDeepStrictEqual(value, progress) ? undefined : { value },
    packs: [],
    entries: new Map(),
  };
  yield* forEachPaced(changes, ({ path, after }) => layer.entries.set(path, after));
  return layer;
}

/** `last` is the checkpoint that `history` ends with. */
async function upload(
  packer: Packer,
  history: History,
  last: StoredCheckpoint | undefined,
  [tree, changes]: [DirectoryNode, NodeChange[]],
  { key, label, now = Date.now() }: Storing & { key: string },
): Promise<Omit<StoredCheckpoint, 'omitted'>> {
  const { run } = packer;
  const most = run.manifest.maxCheckpoints ?? DEFAULT_MAX_CHECKPOINTS;
  const layer = await runAsync(layerOf(run, history, changes));
  const state = { tree, manifest: run.manifestText, progress: run.state.progress };
  await runAsync(history.add(key, state, changes, most));
  await repack(packer);
  await packer.flush();
  const stored = await packer.addLayer({ ...layer, packs: packer.made }, key);

  const earlier = checkpointsIn(last);
  const pruned = earlier.splice(0, earlier.length + 1 - most);
  const bases = [
    ...(last?.bases ?? []),
    ...pruned.map(({ key, size, sha256 }) => ({ key, size, sha256 })),
  ];
  return {
    ...stored,
    storedAt: isoTime(now),
    label,
    earlier,
    bases: await foldBases(packer, bases),
    packs: history.packs.all.map((pack) => pack.key),
  };
}

export async function checkpoint(
  claim: Claim,
  run: RunDirectory,
  options: Storing,
): Promise<StoredCheckpoint> {
  const { context, id } = claim;
  const { signal, isLast } = options;
  if (context.lease !== undefined && !claim.isLeased) await claim.update();
  if (isLast) {
    run.index.doubt();
    histories.delete(run);
  }
  const listing = listObjects(claim);
  // It is awaited after the snapshot, which may fail first.
  listing.catch(() => {});
  const { tree, omitted } = options.contents ?? (await runAsync(snapshotRun(run, signal)));
  const listed = await listing;

  // If the store has lost a layer, no checkpoint can be built on it, and the history starts again.
  const present = new Set(listed);
  const newest = claim.record?.checkpoint ?? undefined;
  const isThere = layersIn(newest).every(({ key }) => present.has(checkpointedAt(id, key)));
  const loaded = isThere && (await unlessFails(historyOf(context, run, newest, signal), 'corrupt'));
  const [history, last] = loaded ? [loaded, newest] : [new History(context, id), undefined];

  // The history runs ahead of the record from here on, so after a failure it is loaded again.
  histories.delete(run);
  const hasLostPacks = await dropLostPacks(history.packs, present, isLast);
  const tracker = new Tracker('checkpoint', options, run.manifest);
  const { key = newKey(), label, restored } = options;
  const event = { type: 'checkpoint', ref: refOf(id, key), label, restored } as const;
  const record = await run.journal.publish(claim, [event], async (put) => {
    const packer = new Packer(run, history.packs, put, tracker);
    const sending = sendContents(packer, history, tree, hasLostPacks)
      .then((sent) => upload(packer, history, last, sent, { ...options, key }))
      .finally(() => packer.finish());
    const [stored, other] = await together([sending, options.alongside?.()]);
    return { checkpoint: { ...stored, omitted }, ...other };
  });
  histories.set(run, history);
  // The checkpoint stands even if the objects that it replaced have to wait for a later sweep.
  await deleteUnneeded(claim, listed).catch(() => {});
  return record.checkpoint as StoredCheckpoint;
}
