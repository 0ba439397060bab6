// What of a run's directory a checkpoint holds.

import { isDeepStrictEqual } from 'node:util';
import { isTemporary } from '../../guard/temporary.js';
import type { Task } from '../../native/task.js';
import { lastNameOf } from '../../tree/entry.js';
import { type DirectoryNode, TreeEditor } from '../../tree/snapshot.js';
import type { ViewFilter } from '../../tree/view.js';
import { Comparison } from '../changes/comparison.js';
import { isLeftOut, type LeftOut, leftOutOf } from '../changes/left-out.js';
import { APPLIED } from '../inputs/baseline.js';
import { PINS } from '../inputs/pin-record.js';
import { type Pinned, readPin } from '../inputs/pinned.js';
import type { PinnedManifest } from '../manifest/types.js';
import { MANIFEST, type RunDirectory } from '../run/directory.js';
import type { PassOptions } from '../run/stat-index.js';
import { STATE } from '../run/state.js';
import { Tracker } from '../run/tracker.js';

export interface Contents {
  tree: DirectoryNode;
  omitted: string[];
}

/** Each has an entry for an input that belongs with that input's pin. */
const BOOKKEEPING = [APPLIED, PINS];

/** Whether a path is rootguard's own, and of use only in the directory that it lies in. */
export function isLocalOnly(path: string): boolean {
  if (path === STATE || path === MANIFEST) return true;
  if (isTemporary(lastNameOf(path))) return true;
  return path.startsWith('.rootguard/') && !BOOKKEEPING.includes(path.split('/', 2).join('/'));
}

/** For each manifest, its filter and what that leaves out of each copy. */
const filters = new WeakMap<
  PinnedManifest,
  { filter: ViewFilter; leftOut: Map<string, LeftOut> }
>();

function filterOf(run: RunDirectory, leftOut: Map<string, LeftOut>): ViewFilter {
  const last = filters.get(run.manifest);
  if (last && isDeepStrictEqual(last.leftOut, leftOut)) return last.filter;
  const filter: ViewFilter = {
    judge(path) {
      if (isLocalOnly(path)) return false;
      const [part, name = ''] = path.split('/', 2);
      if (part === '.rootguard') return true;
      if (part === 'inputs' && Object.hasOwn(run.manifest.inputs, name)) return false;
      const copy = part === 'work' && leftOut.get(name);
      if (copy && isLeftOut(copy, path.slice(`work/${name}/`.length))) return false;
      return run.scope.at(path).denied ? 'denied' : true;
    },
  };
  filters.set(run.manifest, { filter, leftOut });
  return filter;
}

function* take(run: RunDirectory, signal: AbortSignal | undefined): Task<Contents> {
  const leftOut = new Map<string, LeftOut>();
  const pins = new Map<string, Pinned>();
  let [entries, bytes] = [0, 0];
  for (const [name, { editable, size }] of Object.entries(run.manifest.inputs)) {
    const comparison = editable ? yield* Comparison.despiteMounts(run, name, signal) : undefined;
    if (comparison) leftOut.set(name, leftOutOf(comparison));
    const pinned = comparison?.baseline.contents ?? (yield* readPin(run, name, { signal }));
    pins.set(name, pinned);
    entries += pinned.leaves.size + pinned.directories.size;
    bytes += size;
  }
  const { found, advance } = new Tracker('checkpoint', { signal }, run.manifest);
  const { tree, noted } = yield* run.index.snapshot(filterOf(run, leftOut), {
    found: (others, theirBytes) => found(entries + others, bytes + theirBytes),
    advance,
  });
  const editor = new TreeEditor(tree);
  for (const [name, pinned] of pins) editor.graft(`inputs/${name}`, pinned.tree);
  return { tree: editor.tree, omitted: noted.map(({ path }) => path).sort() };
}

export function snapshotRun(
  run: RunDirectory,
  signal?: AbortSignal,
  how: PassOptions = { trustsPins: true },
): Task<Contents> {
  return run.index.inOnePass(take(run, signal), how);
}
