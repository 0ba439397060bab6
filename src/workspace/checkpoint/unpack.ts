// Writing a checkpoint's files out of the store.
import { mapLimit } from '../../concurrency.js';
import { writeAtomic } from '../../files/write.js';
import * as direct from '../../guard/direct.js';
import type { Guard } from '../../guard/guard.js';
import { runAsync, type Task } from '../../native/task.js';
import { makeLink } from '../../tree/entry.js';
import { forEachPaced } from '../../tree/pace.js';
import { diffTrees, type LeafNode } from '../../tree/snapshot.js';
import type { Context } from '../run/context.js';
import { RunDirectory } from '../run/directory.js';
import type { RunRecord } from '../run/record.js';
import { Tracker } from '../run/tracker.js';
import type { Watch } from '../run/types.js';
import type { History } from './history.js';
import { largeBlob, type Pack, type Packs } from './packs.js';

const PACKS_AT_ONCE = 4;

/** A file to write. Without `mtimeMs` it gets the present time. */
export type NewFile = Pick<LeafNode, 'sha256' | 'size' | 'mode' | 'mtimeMs'> & { path: string };

function* setModesAndTimes(top: Guard, files: readonly NewFile[]): Task<void> {
  const calls = files.flatMap(({ path, mode, mtimeMs }) => [
    direct.chmod(top, path, mode & 0o777),
    ...(mtimeMs === undefined ? [] : [direct.utimes(top, path, { mtime: mtimeMs / 1e3 })]),
  ]);
  // A disk without modes or times refuses, which is no error.
  yield* direct.attemptAll(calls);
}

/** Makes new files beneath `top`, whose directories exist. The caller flushes them. */
export async function unpackFiles(
  packs: Packs,
  top: Guard,
  files: readonly NewFile[],
  watch: Watch,
): Promise<void> {
  const { signal } = watch;
  const tracker = new Tracker('restore', watch);
  tracker.expect(files);
  const byPack = new Map<Pack, NewFile[]>();
  await runAsync(
    forEachPaced(files, (file) => {
      const pack = packs.packOf(file.sha256);
      if (!byPack.get(pack)?.push(file)) byPack.set(pack, [file]);
    }),
  );
  await mapLimit([...byPack], PACKS_AT_ONCE, async ([pack, some]) => {
    const large = largeBlob(pack);
    if (large) {
      const [{ path }, ...others] = some as [NewFile, ...NewFile[]];
      const chunks = tracker.through(packs.stream(pack, large, signal));
      await runAsync(writeAtomic(top, path, chunks, { mode: 0o600, durable: false }));
      for (const other of others) {
        const copying = direct.copyFile(top, path, top, other.path, { exclusive: true });
        tracker.advance(await runAsync(copying.run()));
      }
    } else {
      const wanted = new Set(some.map(({ sha256 }) => sha256));
      const blobs = await packs.read(pack, (sha256) => wanted.has(sha256), signal);
      const calls = some.map(({ path, sha256, size }) => {
        tracker.add(size);
        return direct.createFile(top, path, blobs.get(sha256) as Buffer, { mode: 0o600 });
      });
      await runAsync(direct.runAll(calls));
      tracker.advance();
    }
    await runAsync(setModesAndTimes(top, some));
  });
}

/** Fills `stage`, an empty directory, with a run's newest checkpoint. */
export async function unpackRun(
  context: Context,
  { id, status }: RunRecord,
  { latest, packs }: History,
  stage: Guard,
  watch: Watch,
): Promise<RunDirectory> {
  const directories: { path: string; mode: number }[] = [];
  const files: NewFile[] = [];
  const links: [path: string, target: string][] = [];
  for (const { path, after } of await runAsync(diffTrees(undefined, latest.tree))) {
    if (after?.type === 'd') directories.push({ path, mode: after.mode });
    else if (after?.type === 'f') files.push({ ...after, path });
    else links.push([path, after?.target ?? '']);
  }
  const making = directories.map(({ path }) => direct.mkdir(stage, path, 0o700));
  await runAsync(direct.runAll(making, { inOrder: true }));
  await unpackFiles(packs, stage, files, watch);
  for (const [path, target] of links) await runAsync(makeLink(stage, path, target));
  const modes = directories.map(({ path, mode }) => direct.chmod(stage, path, mode & 0o777));
  await runAsync(direct.attemptAll(modes.reverse(), { inOrder: true }));
  const { manifest, progress } = latest;
  return RunDirectory.complete(context, stage, id, manifest, { status, progress });
}
