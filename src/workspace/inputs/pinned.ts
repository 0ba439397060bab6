// What a pin holds, checked against the hash in the manifest.
import { createHash } from 'node:crypto';
import { RootguardError } from '../../errors.js';
import { isInDotGit } from '../../git/names.js';
import type { Task } from '../../native/task.js';
import { nearest } from '../../options.js';
import { parentOf } from '../../tree/entry.js';
import { addToDigest, type Leaf } from '../../tree/hash.js';
import { Pace } from '../../tree/pace.js';
import { diffTrees, leavesOf, nodeAt, type TreeNode } from '../../tree/snapshot.js';
import { filterBeneath, type ViewFilter } from '../../tree/view.js';
import type { PinnedInput } from '../manifest/types.js';
import type { RunDirectory } from '../run/directory.js';
import { corrupt } from '../run/format.js';
import { Tracker, UNLIMITED } from '../run/tracker.js';
import type { Watch } from '../run/types.js';

/** It stays the same object while the pin is unchanged. */
export interface Pinned {
  tree: TreeNode | undefined;
  /** The files and links outside any `.git`. */
  leaves: ReadonlyMap<string, Leaf>;
  links: readonly Leaf[];
  /** The directories above `leaves`. */
  directories: ReadonlySet<string>;
}

// The agent cannot change a pin, so under `trustsPins` only one of at most this many files is checked.
const ALWAYS_CHECKED = 256;

const seen = new WeakMap<PinnedInput, { filter: ViewFilter; pinned?: Pinned }>();

export function inputOf({ manifest }: RunDirectory, name: string): PinnedInput {
  if (Object.hasOwn(manifest.inputs, name)) return manifest.inputs[name] as PinnedInput;
  const suggestion = nearest(String(name), Object.keys(manifest.inputs));
  const hint = suggestion === undefined ? '' : ` Did you mean "${suggestion}"?`;
  const message = `Run "${manifest.id}" has no input ${JSON.stringify(name)}.${hint}`;
  throw new RootguardError('not_found', message, { input: name });
}

/** Gives the pin's hash too, which is `digestOf` its leaves. */
function* describe(pin: PinnedInput, tree: TreeNode | undefined): Task<[Pinned, string]> {
  const leaves = new Map<string, Leaf>();
  const links: Leaf[] = [];
  const directories = new Set<string>();
  const digest = createHash('sha256');
  const pace = new Pace();
  for (const leaf of leavesOf(tree)) {
    if (pace.isDue) yield* pace.pause();
    const isGits = isInDotGit(leaf.path);
    // Only in format 1 does `.git` count towards the pin's hash.
    if (!isGits || !pin.repositories) addToDigest(digest, leaf);
    if (isGits) continue;
    leaves.set(leaf.path, leaf);
    if (leaf.type === 'l') links.push(leaf);
    for (let at = parentOf(leaf.path); at !== '' && !directories.has(at); at = parentOf(at))
      directories.add(at);
  }
  const sha256 = tree?.type === 'f' ? tree.sha256 : digest.digest('hex');
  return [{ tree, leaves, links, directories }, sha256];
}

/** Throws `corrupt` if the pin has changed. */
export function* readPin(run: RunDirectory, name: string, watch: Watch = {}): Task<Pinned> {
  const pin = inputOf(run, name);
  const place = `inputs/${name}`;
  const last = seen.get(pin) ?? { filter: filterBeneath(place, { judge: () => true }) };
  seen.set(pin, last);
  if (run.index.trustsPins && last.pinned && last.pinned.leaves.size > ALWAYS_CHECKED)
    return last.pinned;
  const tracker = new Tracker('check', watch, UNLIMITED, name);
  tracker.expect([pin]);
  const tree = nodeAt((yield* run.index.snapshot(last.filter, tracker)).tree, place);
  const old = last.pinned;
  const isSame =
    old?.tree === tree ||
    (old?.tree?.type === 'd' && tree?.type === 'd' && !(yield* diffTrees(old.tree, tree)).length);
  if (old && isSame) return Object.assign(old, { tree });
  const [pinned, actual] = yield* describe(pin, tree);
  if (actual !== pin.sha256) {
    const message = `${place} of run "${run.id}" has changed since it was pinned.`;
    throw corrupt(message, { input: name, expected: pin.sha256, actual });
  }
  last.pinned = pinned;
  return pinned;
}
