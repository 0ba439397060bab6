// A run's kept checkpoints in memory: the newest tree, and the changes that led to it.
import { mapLimit } from '../../concurrency.js';
import { RootguardError } from '../../errors.js';
import { runAsync, type Task } from '../../native/task.js';
import { forEachPaced, Pace } from '../../tree/pace.js';
import {
  type DirectoryNode,
  EMPTY_TREE,
  type NodeChange,
  nodeAt,
  TreeEditor,
} from '../../tree/snapshot.js';
import type { Claim } from '../run/claim.js';
import type { Context } from '../run/context.js';
import type { RunDirectory } from '../run/directory.js';
import { checkpointsIn, layersIn, type StoredCheckpoint } from '../run/record.js';
import { type Layer, readLayer } from './layer.js';
import { Packs } from './packs.js';
import { keyOfRef } from './refs.js';

const LAYERS_AT_ONCE = 16;

/** All that a checkpoint holds. */
export interface SavedState {
  tree: DirectoryNode;
  /** The text of manifest.json. */
  manifest: string;
  progress: unknown;
}

interface Step extends Omit<SavedState, 'tree'> {
  key: string;
  /** From the checkpoint before. The oldest has none. */
  changes: NodeChange[];
}

export class History {
  readonly packs: Packs;
  latest: SavedState = { tree: EMPTY_TREE, manifest: '', progress: undefined };
  /** Oldest first. */
  readonly #steps: Step[] = [];

  constructor(context: Context, id: string) {
    this.packs = new Packs(context, id);
  }

  static async load(
    context: Context,
    id: string,
    stored: StoredCheckpoint,
    signal?: AbortSignal,
  ): Promise<History> {
    const history = new History(context, id);
    const kept = checkpointsIn(stored);
    const all = layersIn(stored);
    const layers = await mapLimit(all, LAYERS_AT_ONCE, (one) =>
      readLayer(context, id, one, signal),
    );
    const packs = new Set(stored.packs);
    const editor = new TreeEditor(EMPTY_TREE);
    const pace = new Pace();
    function* replay(key: string, layer: Layer): Task<void> {
      for (const pack of layer.packs) {
        if (packs.has(pack.key)) history.packs.add(pack);
        if (pace.isOver) yield* pace.pause();
      }
      const changes: NodeChange[] = [];
      yield* forEachPaced(layer.entries, ([path, after]) =>
        changes.push({ path, before: nodeAt(editor.tree, path), after }),
      );
      yield* forEachPaced(changes, ({ path, after }) => editor.set(path, after));
      const manifest = layer.manifest ?? history.latest.manifest;
      const progress = layer.progress ? layer.progress.value : history.latest.progress;
      yield* history.add(key, { tree: editor.tree, manifest, progress }, changes, kept.length);
    }
    for (const [i, { key }] of all.entries()) await runAsync(replay(key, layers[i] as Layer));
    return history;
  }

  get newestKey(): string | undefined {
    return this.#steps.at(-1)?.key;
  }

  /** Adds a checkpoint, and forgets the oldest ones so that `most` are left. */
  *add(key: string, state: SavedState, changes: NodeChange[], most: number): Task<void> {
    yield* forEachPaced(
      changes,
      ({ after }) => after?.type === 'f' && this.packs.use(after.sha256),
    );
    this.latest = state;
    this.#steps.push({ key, manifest: state.manifest, progress: state.progress, changes });
    const surplus = Math.max(this.#steps.length - most, 0);
    // What a step replaced is needed only by the checkpoints before it.
    for (const step of this.#steps.slice(0, surplus + 1)) {
      yield* forEachPaced(
        step.changes,
        ({ before }) => before?.type === 'f' && this.packs.release(before.sha256),
      );
      step.changes = [];
    }
    this.#steps.splice(0, surplus);
  }

  /** The state of a kept checkpoint, which shares all that it can with `latest`. */
  *at(key: string): Task<SavedState> {
    const editor = new TreeEditor(this.latest.tree);
    for (const step of this.#steps.toReversed()) {
      if (step.key === key)
        return { tree: editor.tree, manifest: step.manifest, progress: step.progress };
      yield* forEachPaced(step.changes, ({ path, before }) => editor.set(path, before));
    }
    throw new Error(`rootguard: checkpoint ${key} is not in the loaded history`);
  }
}

/** The history of each open run, for as long as it matches the record. */
export const histories = new WeakMap<RunDirectory, History>();

/** Throws `corrupt` if the store has lost or damaged a layer. */
export async function historyOf(
  context: Context,
  run: RunDirectory,
  stored: StoredCheckpoint | null | undefined,
  signal?: AbortSignal,
): Promise<History> {
  let history = histories.get(run);
  if (history && history.newestKey === stored?.key) return history;
  history = stored
    ? await History.load(context, run.id, stored, signal)
    : new History(context, run.id);
  histories.set(run, history);
  return history;
}

/** The checkpoint that a user's ref names. */
export async function findCheckpoint(
  { context, record }: Pick<Claim, 'context' | 'record'>,
  run: RunDirectory,
  ref: string,
  signal?: AbortSignal,
): Promise<SavedState & { packs: Packs }> {
  const key = keyOfRef(ref, run.id);
  const stored = record?.checkpoint;
  if (!key || !checkpointsIn(stored).some((kept) => kept.key === key)) {
    const why = key ? 'is no longer kept by' : 'is not the ref of a checkpoint of';
    const message = `${JSON.stringify(ref)} ${why} run "${run.id}". checkpoints() gives those that there are.`;
    throw new RootguardError('not_found', message, { ref });
  }
  const history = await historyOf(context, run, stored, signal);
  return { ...(await runAsync(history.at(key))), packs: history.packs };
}
