// A store of plain files: ID/run.json, and each object at its key.

import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { unlessFails } from '../errors.js';
import { withLock } from '../files/lock.js';
import { readVersioned } from '../files/version.js';
import { writeAtomic } from '../files/write.js';
import { open } from '../guard/contents.js';
import { unlink } from '../guard/entries.js';
import { ifPresent } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { directoriesIn } from '../guard/listing.js';
import type { OpenFile } from '../guard/open-file.js';
import { Route } from '../guard/route.js';
import { isTemporary } from '../guard/temporary.js';
import { within } from '../guard/within.js';
import type { Task } from '../native/task.js';
import { directoriesAbove } from '../tree/entry.js';
import { listTree, type TreeEntry } from '../tree/list.js';
import { removeEmpty, removeFiles } from '../tree/prune.js';
import { removeDirectory } from '../tree/remove.js';
import type { Duration } from './duration.js';
import { Folder } from './folder.js';
import { type ByteRange, idOf, type PutOptions, RECORD, type Store } from './store.js';

function inRun<T>(store: Guard, id: string, use: (run: Guard) => Task<T>): Task<T | undefined> {
  return ifPresent(within(store, new Route(store, 'read', 'open', id), { noFollow: true }, use));
}

async function* chunksThenClose(file: OpenFile, { start, end }: ByteRange): AsyncGenerator<Buffer> {
  try {
    yield* file.chunks({ start, end: end + 1 });
  } finally {
    file.release();
  }
}

function* dropRecord(run: Guard, ifVersion: string): Task<void> {
  const entries = yield* listTree(run, { sameMount: true });
  const directories = entries.filter(({ type }) => type === 'd').map(({ path }) => path);
  yield* withLock(run, {}, function* () {
    const found = yield* ifPresent(readVersioned(run, RECORD));
    if (found && found.version !== ifVersion) return;
    yield* removeEmpty(run, directories.reverse());
    if (found) yield* unlink(run, RECORD);
  });
}

export class LocalStore implements Store {
  readonly folder: Folder;

  constructor(
    dir: string,
    readonly lease: Duration | undefined,
  ) {
    this.folder = new Folder(dir);
  }

  url(key: string): string {
    return pathToFileURL(join(this.folder.path, key)).href;
  }

  async *ids(): AsyncIterable<string> {
    yield* await this.folder.run(directoriesIn);
  }

  async readRecord(id: string): Promise<{ text: string; version: string } | undefined> {
    const path = `${id}/${RECORD}`;
    const found = await this.folder.run((store) => ifPresent(readVersioned(store, path)));
    return found && { text: found.data.toString(), version: found.version };
  }

  async writeRecord(
    id: string,
    text: string,
    ifVersion: string | null,
  ): Promise<string | undefined> {
    const path = `${id}/${RECORD}`;
    const writing = this.folder.run((store) => writeAtomic(store, path, text, { ifVersion }));
    return (await unlessFails(writing, 'version_conflict'))?.version;
  }

  async deleteRecord(id: string, ifVersion: string): Promise<void> {
    await this.folder.use(async (store) => {
      await store.async(inRun(store, id, (run) => dropRecord(run, ifVersion)));
      await unlessFails(store.async(ifPresent(removeDirectory(store, id))), 'ENOTEMPTY', 'EEXIST');
    });
  }

  async put(key: string, chunks: AsyncIterable<Uint8Array>, options: PutOptions): Promise<void> {
    const mode = options.executable ? 0o777 : 0o666;
    await this.folder.run((store) => writeAtomic(store, key, chunks, { mode }));
  }

  get(key: string): Promise<AsyncIterable<Uint8Array> | undefined> {
    return this.getRange(key, { start: 0, end: Infinity });
  }

  async getRange(key: string, range: ByteRange): Promise<AsyncIterable<Uint8Array> | undefined> {
    const file = await this.folder.run((store) =>
      ifPresent(open(store, key, { read: true, file: true })),
    );
    return file && chunksThenClose(file, range);
  }

  async *list(id: string): AsyncIterable<string> {
    const keep = ({ path }: TreeEntry): boolean => path !== RECORD && !isTemporary(path);
    const entries = await this.folder.run((store) =>
      inRun(store, id, (run) => listTree(run, { keep, sameMount: true })),
    );
    for (const { path, type } of entries ?? []) if (type !== 'd') yield `${id}/${path}`;
  }

  delete(keys: readonly string[]): Promise<void> {
    return this.folder.run(function* (store) {
      yield* removeFiles(store, keys);
      const run = idOf(keys[0] ?? '');
      yield* removeEmpty(
        store,
        directoriesAbove(keys).filter((path) => path !== run),
      );
    });
  }
}
