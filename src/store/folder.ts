import { hasCode } from '../errors.js';
import { syncDirectory } from '../files/place.js';
import { mkdirs } from '../guard/entries.js';
import { Guard } from '../guard/guard.js';
import { runSync, type Task } from '../native/task.js';

const { basename, dirname } = process.getBuiltinModule('node:path');

function openOrMake(path: string): Guard {
  try {
    return Guard.open(path, null);
  } catch (error) {
    if (!hasCode(error, 'ENOENT') || dirname(path) === path) throw error;
  }
  const parent = openOrMake(dirname(path));
  try {
    runSync(mkdirs(parent, basename(path), 0o700));
    runSync(syncDirectory(parent));
  } finally {
    parent.close();
  }
  return Guard.open(path, null);
}

/** A private directory of ours. It is made on first use and open only while in use. */
export class Folder {
  #guard: Guard | undefined;
  #users = 0;

  /** `path` is absolute and trusted. */
  constructor(readonly path: string) {}

  async use<T>(work: (guard: Guard) => Promise<T>): Promise<T> {
    this.#guard ??= openOrMake(this.path);
    this.#users++;
    try {
      return await work(this.#guard);
    } finally {
      if (--this.#users === 0) {
        this.#guard.close();
        this.#guard = undefined;
      }
    }
  }

  run<T>(task: (guard: Guard) => Task<T>): Promise<T> {
    return this.use((guard) => guard.async(task(guard)));
  }
}
