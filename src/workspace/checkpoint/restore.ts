// Restoring a checkpoint in place: what differs is planned, staged, committed and swapped in.
import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import * as direct from '../../guard/direct.js';
import { failed } from '../../guard/failure.js';
import { fold } from '../../guard/pattern.js';
import { runAsync, type Task } from '../../native/task.js';
import { directoriesAbove } from '../../tree/entry.js';
import { flushPaths } from '../../tree/flush.js';
import { hashEntries, type Measured } from '../../tree/hash.js';
import { discard } from '../../tree/remove.js';
import {
  type DirectoryNode,
  diffTrees,
  EMPTY_TREE,
  type LeafNode,
  nodeAt,
  TreeEditor,
  type TreeNode,
} from '../../tree/snapshot.js';
import { APPLIED } from '../inputs/baseline.js';
import { newKey } from '../manifest/manifest.js';
import type { Claim } from '../run/claim.js';
import { MANIFEST, parseManifest, type RunDirectory } from '../run/directory.js';
import { toStored } from '../run/format.js';
import { encodeLines } from '../run/lines.js';
import type { StoredCheckpoint } from '../run/record.js';
import { STATE } from '../run/state.js';
import type { Watch } from '../run/types.js';
import { checkpoint } from './checkpoint.js';
import { type Contents, snapshotRun } from './contents.js';
import { findCheckpoint, type SavedState } from './history.js';
import type { Packs } from './packs.js';
import { checkpointOf } from './refs.js';
import { STAGED, type Step, swapIn } from './swap.js';
import type { Restored } from './types.js';
import { type NewFile, unpackFiles } from './unpack.js';

export const RESTORE_LABEL = 'before restore';

// git compares its index's time with its files' to tell which of them it must read again.
const KEEPS_ITS_TIME = /^inputs\/|\/\.git\//;

/** The tree to end with: the saved one, but for what is omitted now and for what was applied since. */
function targetFor(run: RunDirectory, saved: SavedState, now: Contents): DirectoryNode {
  const editor = new TreeEditor(saved.tree);
  const { inputs } = parseManifest(saved.manifest, run.id);
  for (const path of now.omitted) editor.graft(path, undefined);
  for (const path of ['.rootguard', APPLIED])
    if (nodeAt(now.tree, path)) editor.set(path, nodeAt(now.tree, path));
  for (const [name, pin] of Object.entries(run.manifest.inputs)) {
    const path = `${APPLIED}/${name}`;
    if (isDeepStrictEqual(pin, inputs[name])) editor.graft(path, nodeAt(now.tree, path));
  }
  return editor.tree;
}

/** Adds to `tree` the entries that are ignored now but lie where `target` has one. */
function* withIgnored(run: RunDirectory, tree: DirectoryNode, target: TreeNode) {
  const changes = yield* diffTrees(tree, target);
  // On a disk that ignores case, a stat would find an entry of `tree` under another spelling.
  const folded = (path: string): string => fold(path).toLowerCase();
  const leaving = new Set(changes.filter(({ after }) => !after).map(({ path }) => folded(path)));
  const absent = changes.filter(({ path, before }) => !before && !leaving.has(folded(path)));
  const calls = absent.map(({ path }) => direct.stat(run.guard, path, { noFollow: true }));
  const editor = new TreeEditor(tree);
  const leaves: Measured[] = [];
  for (const [i, stats] of (yield* direct.attemptAll(calls)).entries()) {
    if (failed(stats)) continue;
    const { path } = absent[i] as Step;
    const mode = stats.mode & 0o777;
    if (stats.isDirectory()) editor.set(path, { ...EMPTY_TREE, mode });
    else if (stats.isFile()) leaves.push({ path, type: 'f', mode, size: stats.size });
    else if (stats.isSymbolicLink()) leaves.push({ path, type: 'l', mode, size: 0 });
  }
  for (const leaf of yield* hashEntries(run.guard, leaves)) editor.set(leaf.path, leaf as LeafNode);
  return editor.tree;
}

function sideOf(node: TreeNode | undefined): Step['before'] {
  if (node?.type === 'd') return { type: 'd', mode: node.mode };
  return node && { type: node.type, mode: node.mode, sha256: node.sha256, target: node.target };
}

function* plan(from: DirectoryNode, to: DirectoryNode): Task<[Step[], NewFile[]]> {
  const changes = yield* diffTrees(from, to);
  const paths = new Set(changes.map(({ path }) => path));
  const holders = directoriesAbove(paths)
    .filter((path) => !paths.has(path))
    .map((path) => ({ path, before: nodeAt(from, path), after: nodeAt(to, path) }));
  const files: NewFile[] = [];
  const steps = [...holders.reverse(), ...changes].map(({ path, before, after }, i) => {
    if (after?.type === 'f') {
      const mtimeMs = KEEPS_ITS_TIME.test(path) ? after.mtimeMs : undefined;
      files.push({ ...after, path: `${STAGED}/new-${i}`, mtimeMs });
    }
    return { path, before: sideOf(before), after: sideOf(after) };
  });
  return [steps, files];
}

interface Staged {
  /** What the run held before, ignored entries in the way included. */
  contents: Contents;
  /** Returns once the staged restore would outlive a power cut. */
  flush(): Promise<void>;
  /** Carries it out, on disk and in `run`. */
  swap(): Promise<string | undefined>;
}

/** Prepares to make `run`, which holds `now`, what `saved` was. Nothing changes until `swap`. */
export async function stageRestore(
  run: RunDirectory,
  now: Contents,
  saved: SavedState & { packs: Packs },
  key: string,
  watch: Watch,
): Promise<Staged> {
  const { guard } = run;
  const target = targetFor(run, saved, now);
  const tree = await runAsync(withIgnored(run, now.tree, target));
  const [steps, files] = await runAsync(plan(tree, target));
  const state = { ...run.state, progress: saved.progress };
  const own = new Map<string, string | Buffer>([[key, await encodeLines(steps)]]);
  if (saved.manifest !== run.manifestText) own.set(MANIFEST, saved.manifest);
  if (!isDeepStrictEqual(state.progress, run.state.progress)) own.set(STATE, toStored(state));

  await runAsync(discard(guard, STAGED));
  await runAsync(direct.mkdirs(guard, STAGED, 0o700).run());
  await unpackFiles(saved.packs, guard, files, watch);
  const writing = [...own].map(([name, data]) =>
    direct.createFile(guard, `${STAGED}/${name}`, data, { mode: name === STATE ? 0o600 : 0o666 }),
  );
  await runAsync(direct.runAll(writing));
  const written = [
    ...files.map(({ path }) => path),
    ...[...own.keys()].map((n) => `${STAGED}/${n}`),
  ];
  return {
    contents: { ...now, tree },
    flush: () => runAsync(flushPaths(guard, ['.', '.rootguard', STAGED, ...written])),
    async swap() {
      const displaced = await runAsync(swapIn(guard, key, steps));
      run.state = state;
      if (own.has(MANIFEST)) run.setManifest(saved.manifest);
      return displaced;
    },
  };
}

interface RestoreHooks {
  /** Ends the run's commands. */
  endCommands(): Promise<void>;
  /** Stops the run, whose next resume finishes or drops the restore. */
  fail(error: unknown): void;
}

export async function restore(
  claim: Claim,
  run: RunDirectory,
  ref: string,
  hooks: RestoreHooks,
  watch: Watch,
): Promise<Restored> {
  const saved = await findCheckpoint(claim, run, ref, watch.signal);
  await hooks.endCommands();
  const key = newKey();
  let staged: Staged;
  let undo: StoredCheckpoint;
  let mayBeCommitted = false;
  try {
    const now = await runAsync(snapshotRun(run, watch.signal));
    staged = await stageRestore(run, now, saved, key, watch);
    const manifest = hash('sha256', saved.manifest);
    async function alongside() {
      await staged.flush();
      mayBeCommitted = true;
      return { manifest };
    }
    const { contents } = staged;
    undo = await checkpoint(claim, run, {
      ...watch,
      label: RESTORE_LABEL,
      restored: ref,
      key,
      contents,
      alongside,
    });
  } catch (error) {
    // A write of the record may have landed unanswered. If it cannot be undone, the plan has to stay.
    const undoing = mayBeCommitted ? claim.update({ manifest: run.manifestHash }) : undefined;
    await Promise.resolve(undoing)
      .then(() => runAsync(discard(run.guard, STAGED)))
      .catch(() => hooks.fail(error));
    throw error;
  }
  try {
    const displaced = await staged.swap();
    // One that was started meanwhile may hold files that have been replaced.
    await hooks.endCommands();
    return { ...checkpointOf(run.id, undo), restored: ref, ...(displaced && { displaced }) };
  } catch (error) {
    hooks.fail(error);
    throw error;
  }
}
