// What of a run's directory a checkpoint holds.

import { isDeepStrictEqual } from 'node:util';
import { isTemporary } from '../../guard/temporary.js';
import type { Task } from '../../native/task.js';
import type { DirectoryNode } from '../../tree/snapshot.js';
import type { KnownHashes, ViewFilter } from '../../tree/view.js';
import { Comparison } from '../changes/comparison.js';
import { isLeftOut, type LeftOut, leftOutOf } from '../changes/left-out.js';
import { APPLIED } from '../inputs/baseline.js';
import { PINS } from '../inputs/pin-record.js';
import { readPin } from '../inputs/pinned.js';
import type { PinnedManifest } from '../manifest/types.js';
import { MANIFEST, type RunDirectory } from '../run/directory.js';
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
  if (isTemporary(path.slice(path.lastIndexOf('/') + 1))) return true;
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
  for (const [name, { editable }] of Object.entries(run.manifest.inputs)) {
    if (editable) leftOut.set(name, leftOutOf(yield* Comparison.despiteMounts(run, name, signal)));
    else yield* readPin(run, name, { signal });
  }
  const tracker = new Tracker('checkpoint', { signal }, run.manifest);
  const { tree, noted } = yield* run.index.snapshot(filterOf(run, leftOut), tracker);
  return { tree, omitted: noted.map(({ path }) => path).sort() };
}

/** Throws `corrupt` if a pin has changed. */
export function snapshotRun(
  run: RunDirectory,
  signal?: AbortSignal,
  known?: KnownHashes,
): Task<Contents> {
  return run.index.inOnePass(take(run, signal), known);
}
