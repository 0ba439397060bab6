// How an editable input's copy differs from its baseline.
import { RootguardError } from '../../errors.js';
import { toBytes } from '../../native/names.js';
import type { Task } from '../../native/task.js';
import { unifiedDiff } from '../../text/diff.js';
import { isExecutable, joinPaths } from '../../tree/entry.js';
import { byPath, type Leaf, openListed } from '../../tree/hash.js';
import { type EntryFilter, hashTree } from '../../tree/survey.js';
import { Baseline, inputOf } from '../inputs/baseline.js';
import { ignoredBy } from '../inputs/ignore.js';
import { scopeOfInput } from '../inputs/source.js';
import type { RunDirectory } from '../run/directory.js';
import type { Change, Changes } from './types.js';

const LARGEST_COMPARED = 16 * 1024 * 1024;
const LONGEST_DIFF = 64 * 1024 * 1024;

export interface Difference {
  /** "" for an input that is one file. */
  path: string;
  before: Leaf | undefined;
  after: Leaf | undefined;
}

export function hasSameContent(a: Leaf | undefined, b: Leaf | undefined): boolean {
  return a?.type === b?.type && a?.sha256 === b?.sha256;
}

export function changesMode({ before, after }: Difference): boolean {
  return (
    before?.type === 'f' && after?.type === 'f' && isExecutable(before) !== isExecutable(after)
  );
}

export function describe(name: string, { path, before, after }: Difference): Change {
  return { path: path || name, status: before ? (after ? 'modified' : 'deleted') : 'added' };
}

export function* editableBaseline(run: RunDirectory, name: string): Task<Baseline> {
  if (inputOf(run, name).editable) return yield* Baseline.of(run, name);
  const message = `The input "${name}" has no copy to change. Pin it with editable: true.`;
  throw new RootguardError('invalid_state', message, { input: name });
}

/** Compares the copy at `place`. What is ignored or protected is not looked at, on either side. */
export function* differences(
  baseline: Baseline,
  place = `work/${baseline.name}`,
): Task<Difference[]> {
  const { run, name } = baseline;
  const isIgnored = ignoredBy(inputOf(run, name));
  const either = scopeOfInput(run.scope, name);
  const copy = run.scope.at(`work/${name}`);
  const keep: EntryFilter = (entry) => {
    const scope = copy.at(entry.path);
    const isOpen = entry.type === 'd' ? !scope.readOnly : scope.isWritable;
    return isOpen && !either.at(entry.path).denied && (entry.path === '' || !isIgnored(entry));
  };
  const now = new Map(
    (yield* hashTree(run.guard, place, { keep })).map((leaf) => [leaf.path, leaf]),
  );
  const found: Difference[] = [];
  for (const path of new Set([...baseline.leaves.keys(), ...now.keys()])) {
    const pair = { path, before: baseline.leaves.get(path), after: now.get(path) };
    const differs = !hasSameContent(pair.before, pair.after) || changesMode(pair);
    if (differs && keep((pair.after ?? pair.before) as Leaf)) found.push(pair);
  }
  return found.sort(byPath);
}

/** Whether any editable input has a change that has not been applied. */
export function* hasUnapplied(run: RunDirectory): Task<boolean> {
  for (const [name, { editable }] of Object.entries(run.manifest.inputs))
    if (editable && (yield* differences(yield* Baseline.of(run, name))).length > 0) return true;
  return false;
}

function* bytesOf(run: RunDirectory, leaf: Leaf, place: string): Task<Buffer | null> {
  if (leaf.target !== undefined) return toBytes(leaf.target);
  const file = yield* openListed(run.guard, place);
  const bytes = Buffer.allocUnsafe(leaf.size);
  return file ? bytes.subarray(0, yield* file.closeAfter(file.read(bytes, 0))) : null;
}

function gitMode(leaf: Leaf): number {
  return leaf.type === 'l' ? 0o120000 : isExecutable(leaf) ? 0o100755 : 0o100644;
}

export function* changesOf(run: RunDirectory, name: string): Task<Changes> {
  const baseline = yield* editableBaseline(run, name);
  const found = yield* differences(baseline);
  let diff = '';
  for (const { path, before, after } of found) {
    const shown = path || name;
    if (
      Math.max(before?.size ?? 0, after?.size ?? 0) > LARGEST_COMPARED ||
      diff.length > LONGEST_DIFF
    ) {
      diff += `Files ${JSON.stringify(`a/${shown}`)} and ${JSON.stringify(`b/${shown}`)} differ\n`;
      continue;
    }
    const old = before ? yield* bytesOf(run, before, baseline.placeOf(before)) : null;
    const now = after ? yield* bytesOf(run, after, joinPaths(`work/${name}`, path)) : null;
    const modes = { before: before && gitMode(before), after: after && gitMode(after) };
    // To git, a file that becomes a link is deleted and then added.
    diff +=
      before?.type === after?.type
        ? unifiedDiff(shown, old, now, modes)
        : unifiedDiff(shown, old, null, modes) + unifiedDiff(shown, null, now, modes);
  }
  return { files: found.map((difference) => describe(name, difference)), diff };
}
