// Shows how an editable input's copy differs from its baseline.

import { RootguardError } from '../../errors.js';
import { versionOf } from '../../files/version.js';
import { toBytes } from '../../native/names.js';
import { breathe, type Task } from '../../native/task.js';
import { BOOLEAN, readOptions, SIGNAL, STRING } from '../../options.js';
import { unifiedDiff } from '../../text/diff.js';
import { joinPaths } from '../../tree/entry.js';
import { type Leaf, openListed } from '../../tree/hash.js';
import { readIgnored } from '../inputs/pin-record.js';
import { readPin } from '../inputs/pinned.js';
import type { RunDirectory } from '../run/directory.js';
import { Comparison, type Difference, digestOfDifferences, gitMode } from './comparison.js';
import { sensitiveIn } from './sensitive.js';
import type { Change, Changes, ChangesOptions } from './types.js';

const LARGEST_COMPARED = 64 * 1024 * 1024;
const LONGEST_DIFF = 256 * 1024 * 1024;

export function readChangesOptions(options: ChangesOptions | undefined): ChangesOptions {
  return readOptions(options, { ignored: BOOLEAN, since: STRING, signal: SIGNAL }, 'changes');
}

export function stillChanging(place: string): RootguardError {
  const message = `${place} is still being changed, so nothing was done. Try again.`;
  return new RootguardError('invalid_state', message, { path: place });
}

/** The bytes of a file at `place` in the run, or of a link. Throws if they are not those of `leaf`. */
export function* bytesAt(run: RunDirectory, leaf: Leaf, place: string): Task<Buffer> {
  if (leaf.target !== undefined) return toBytes(leaf.target);
  const file = yield* openListed(run.guard, place);
  const bytes = Buffer.allocUnsafe(leaf.size);
  const count = file ? yield* file.closeAfter(file.read(bytes, 0)) : -1;
  if (count === leaf.size && (yield* versionOf(bytes)) === leaf.sha256) return bytes;
  throw stillChanging(place);
}

export type Describe = (difference: Difference) => Change;

/** `autoRun` is what the source's git configuration names besides what it named at pinning. */
export function* describerOf(
  comparison: Comparison,
  others: readonly { after: Pick<Leaf, 'path' | 'target'> | undefined }[] = [],
  autoRun: readonly string[] = [],
): Task<Describe> {
  const { baseline, differences } = comparison;
  const { name, record } = baseline;
  const all = [...differences, ...others];
  const given = all.length > 0 ? (yield* readIgnored(baseline.run, name, record)).links : [];
  const leaves = [...all.map(({ after }) => after), ...given];
  const isSensitive = sensitiveIn(baseline, [...record.autoRun, ...autoRun], leaves);
  return ({ path, before, after }) => ({
    path: path || name,
    status: before ? (after ? 'modified' : 'deleted') : 'added',
    ...(isSensitive(path, after?.type === 'l') && { sensitive: true }),
  });
}

/** The differences to show, and how to read what each was before. */
export interface Shown {
  comparison: Comparison;
  differences: Difference[];
  readBefore(leaf: Leaf): Task<Buffer>;
}

function* againstBaseline(run: RunDirectory, name: string, signal?: AbortSignal): Task<Shown> {
  const comparison = yield* run.index.inOnePass(Comparison.of(run, name, signal), {
    trustsPins: true,
  });
  const { baseline, differences } = comparison;
  function* readBefore(leaf: Leaf): Task<Buffer> {
    try {
      return yield* bytesAt(run, leaf, baseline.placeOf(leaf));
    } catch (error) {
      // If the pin is at fault, this says so.
      yield* readPin(run, name, { signal });
      throw error;
    }
  }
  return { comparison, differences, readBefore };
}

function* diffOf({ comparison, differences, readBefore }: Shown): Task<string> {
  const { baseline, place, signal } = comparison;
  const { run, name, record } = baseline;
  const format = record.base?.objectFormat ?? 'sha1';
  let diff = '';
  for (const { path, before, after } of differences) {
    const shown = path || name;
    const size = Math.max(before?.size ?? 0, after?.size ?? 0);
    if (size > LARGEST_COMPARED || diff.length + 3 * size > LONGEST_DIFF) {
      // git refuses a patch that has such a part, so nothing is left out unseen.
      diff += unifiedDiff(shown, before ? Buffer.of(0) : null, after ? Buffer.of(0, 0) : null);
      continue;
    }
    const old = before ? yield* readBefore(before) : null;
    const now = after ? yield* bytesAt(run, after, joinPaths(place, path)) : null;
    const modes = { before: before && gitMode(before), after: after && gitMode(after) };
    diff += unifiedDiff(shown, old, now, modes, format);
    signal?.throwIfAborted();
    if (differences.length > 1) yield* breathe();
  }
  return diff;
}

const MOST_TRIES = 5;

export function* changesOf(
  run: RunDirectory,
  name: string,
  options: ChangesOptions,
  compare = (): Task<Shown> => againstBaseline(run, name, options.signal),
): Task<Changes> {
  for (let tries = 1; ; tries++) {
    const shown = yield* compare();
    const { comparison, differences } = shown;
    let diff: string;
    try {
      diff = yield* diffOf(shown);
    } catch (error) {
      // The diff has to show the very bytes that the digest stands for.
      if (tries === MOST_TRIES || !(error instanceof RootguardError)) throw error;
      continue;
    }
    return {
      files: differences.map(yield* describerOf(comparison, differences)),
      diff,
      digest: digestOfDifferences(differences),
      ...(options.ignored && { ignored: yield* comparison.ignoredTops() }),
    };
  }
}
