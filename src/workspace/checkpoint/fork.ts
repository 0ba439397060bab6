// Filling a new run's directory from another run, as it is or as a checkpoint has it.
import type { Guard } from '../../guard/guard.js';
import { under } from '../../guard/spelling.js';
import { runAsync } from '../../native/task.js';
import { kind, readOptions } from '../../options.js';
import { copyTree } from '../../tree/duplicate.js';
import { flushTree } from '../../tree/flush.js';
import { nodeAt } from '../../tree/snapshot.js';
import { survey } from '../../tree/survey.js';
import type { KnownHashes } from '../../tree/view.js';
import { relocateVirtualenvs, virtualenvsAmong } from '../inputs/virtualenv.js';
import { isId, newKey } from '../manifest/manifest.js';
import { idSchema } from '../manifest/schema.js';
import type { Claim } from '../run/claim.js';
import { parseManifest, RunDirectory } from '../run/directory.js';
import { toStored } from '../run/format.js';
import { Tracker, WATCH } from '../run/tracker.js';
import { isLocalOnly, snapshotRun } from './contents.js';
import { findCheckpoint } from './history.js';
import { REF } from './refs.js';
import { stageRestore } from './restore.js';
import type { ForkOptions } from './types.js';

export function readForkOptions(options: ForkOptions | undefined): ForkOptions {
  return readOptions(options, { id: kind(idSchema.title, isId), from: REF, ...WATCH }, 'fork');
}

/** Copies `parent`, whose claim this is, into `stage`, an empty directory, as the run `id`. */
export async function copyRun(
  claim: Claim,
  parent: RunDirectory,
  stage: Guard,
  id: string,
  options: ForkOptions,
): Promise<RunDirectory> {
  const { context } = claim;
  const { from, signal } = options;
  const saved = from === undefined ? undefined : await findCheckpoint(claim, parent, from, signal);
  const renamed = (text: string): string => toStored({ ...parseManifest(text, parent.id), id });

  const before = await runAsync(snapshotRun(parent, signal, { trustsPins: false }));
  const mounts = new Set<string>();
  const listed = await runAsync(
    survey(parent.guard, {
      mount: (path) => mounts.add(path),
      keep: ({ path }) =>
        !isLocalOnly(path) && (path.startsWith('.rootguard') || !parent.scope.at(path).denied),
    }),
  );
  const entries = listed.filter(({ path }) => !mounts.has(path));
  const tracker = new Tracker('stage', options);
  tracker.expect(entries);
  await runAsync(copyTree(parent.guard, stage, entries, tracker));
  const after = await runAsync(snapshotRun(parent, signal, { trustsPins: false }));

  const state = { status: 'running', progress: parent.state.progress } as const;
  const fork = await RunDirectory.complete(context, stage, id, renamed(parent.manifestText), state);
  // Before the snapshot, which would otherwise start the writing of each file by itself.
  await runAsync(flushTree(stage));
  // A file that was the same before and after the copy need not be read to know its hash.
  const known: KnownHashes = (path) => {
    const node = nodeAt(before.tree, path);
    return node?.type === 'f' && node === nodeAt(after.tree, path) ? node.sha256 : undefined;
  };
  const now = await runAsync(snapshotRun(fork, signal, { known }));
  if (saved) {
    const target = { ...saved, manifest: renamed(saved.manifest) };
    await (await stageRestore(fork, now, target, newKey(), options)).swap();
    await runAsync(flushTree(stage));
  }
  const environments = virtualenvsAmong(entries).filter((path) => path.startsWith('work/'));
  if (environments.length === 0) return fork;
  const place = await context.runs.use(async (runs) => under(runs.path, id));
  await runAsync(relocateVirtualenvs(stage, environments, [parent.guard.path], place));
  await runAsync(flushTree(stage));
  return fork;
}
