// Making a run's directory from its checkpoint.

import { mapLimit } from '../../concurrency.js';
import { writeAtomic } from '../../files/write.js';
import { copyFile } from '../../guard/contents.js';
import type { Guard } from '../../guard/guard.js';
import { toNative } from '../../native/names.js';
import { Flag, Op, type Request } from '../../native/table.js';
import { runAsync, type Task } from '../../native/task.js';
import { each, errorOf, hasFailed } from '../../tree/each.js';
import { makeLink } from '../../tree/entry.js';
import type { Context } from '../run/context.js';
import { RunDirectory } from '../run/directory.js';
import { readObject } from '../run/objects.js';
import { checkpointedAt, type RunRecord } from '../run/record.js';
import { Tracker } from '../run/tracker.js';
import type { Watch } from '../run/types.js';
import { type Entry, type Index, type Pack, readBlobs, soleBlob } from './packs.js';

const PACKS_AT_ONCE = 4;
// Durable, because this directory will count as newer than the checkpoint that it came from.
const NEW_FILE = Flag.Write | Flag.Create | Flag.Exclusive | Flag.Durable;

function makeAll<T extends Entry>(
  stage: Guard,
  entries: readonly T[],
  syscall: string,
  request: (entry: T) => Request,
): Task<void> {
  return each(entries, {
    request,
    inOrder: syscall === 'mkdir',
    result({ path }, result) {
      // A disk without permissions refuses a mode.
      if (hasFailed(result) && syscall !== 'chmod') throw errorOf(result, syscall, stage, path);
    },
  });
}

/** Fills `stage`, an empty directory. */
export async function restore(
  context: Context,
  { id, status }: RunRecord,
  index: Index,
  stage: Guard,
  watch: Watch,
): Promise<RunDirectory> {
  const { handle } = stage;
  const { signal } = watch;
  const ofType = (wanted: string): Entry[] => index.entries.filter(({ type }) => type === wanted);
  const users = new Map<string | undefined, Entry[]>();
  for (const file of ofType('f')) {
    if (!users.has(file.sha256)) users.set(file.sha256, []);
    users.get(file.sha256)?.push(file);
  }
  const take = (sha256: string): Entry[] => {
    const files = users.get(sha256) ?? [];
    users.delete(sha256);
    return files;
  };
  const tracker = new Tracker('restore', watch);
  tracker.expect(index.packs.flatMap(({ blobs }) => blobs));

  async function unpack(pack: Pack): Promise<void> {
    const sole = soleBlob(pack);
    if (sole) {
      const [first, ...others] = take(sole.sha256);
      if (!first) return;
      const chunks = readObject(context, checkpointedAt(id, pack.key), sole, signal);
      await runAsync(writeAtomic(stage, first.path, tracker.through(chunks), { mode: 0o600 }));
      for (const { path } of others)
        await runAsync(copyFile(stage, first.path, path, Flag.Exclusive | Flag.Durable));
      return;
    }
    const files = (await readBlobs(context, id, pack, signal)).flatMap(([sha256, bytes]) => {
      tracker.add(bytes.length);
      return take(sha256).map((file) => ({ ...file, bytes }));
    });
    await runAsync(
      makeAll(stage, files, 'open', ({ path, bytes }) => [
        Op.writeFile,
        handle,
        toNative(path),
        NEW_FILE,
        0o600,
        0,
        bytes,
      ]),
    );
    tracker.advance();
  }

  const directories = ofType('d');
  await runAsync(
    makeAll(stage, directories, 'mkdir', ({ path }) => [
      Op.mkdir,
      handle,
      toNative(path),
      0,
      0o700,
    ]),
  );
  await mapLimit(index.packs, PACKS_AT_ONCE, unpack);
  function* finish(): Task<void> {
    // Links come last, so that nothing is ever written through one.
    for (const { path, target = '' } of ofType('l')) yield* makeLink(stage, path, target);
    yield* makeAll(stage, [...directories, ...ofType('f')], 'chmod', ({ path, mode }) => [
      Op.chmod,
      handle,
      toNative(path),
      0,
      mode & 0o777,
    ]);
  }
  await runAsync(finish());
  return RunDirectory.complete(context, stage, id, index.manifest, {
    status,
    progress: index.progress,
  });
}
