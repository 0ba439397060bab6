// What the model last saw of each file, so that it never overwrites a change that it has not seen.
import type { Stats } from 'node:fs';
import { hasCode, RootguardError } from '../errors.js';
import { inQueue } from '../files/lock.js';
import { versionOfFile } from '../files/version.js';
import { open } from '../guard/contents.js';
import { pathFrom, under } from '../guard/spelling.js';
import type { Task } from '../native/task.js';
import type { Place } from './directories.js';

/** A version, or the size and time of a large file of which only a part was read. */
type Seen = string | Pick<Stats, 'size' | 'mtimeMs'>;

/** Makes a change on the condition of a version, and gives the new one. */
type Change<T> = (ifVersion: string | undefined) => Task<T & { version: string }>;

function* versionAt({ guard, path }: Place, seen: Seen | undefined): Task<string | undefined> {
  if (typeof seen !== 'object') return seen;
  const file = yield* open(guard, path, { read: true, file: true });
  const actual = yield* file.closeAfter(versionOfFile(file));
  if (file.stats.size === seen.size && file.stats.mtimeMs === seen.mtimeMs) return actual;
  throw new RootguardError('version_conflict', '', { path, actual });
}

export class SeenFiles {
  readonly #seen = new Map<string, Seen>();
  /** For each file, the tools' latest change: its number, and what the model had seen before it. */
  readonly #changed = new Map<string, { number: number; before: Seen | undefined }>();
  /** How many changes the tools have made. */
  changes = 0;

  remember({ real }: Place, last: Seen): void {
    this.#seen.set(real, last);
  }

  /** Follows a file, or the files in a directory, to a new name. */
  moved(from: Place, to: Place): void {
    this.#seen.delete(to.real);
    for (const [real, last] of [...this.#seen]) {
      const inside = real.startsWith(from.real) ? pathFrom(from.real, real) : undefined;
      if (inside === undefined) continue;
      this.#seen.delete(real);
      this.#seen.set(under(to.real, inside), last);
    }
  }

  /** Replaces a file, provided that it is as the model had seen it when `changes` was `calledAt`. */
  replace<T>(place: Place, calledAt: number, change: Change<T>): Task<T> {
    const latest = this.#changed.get(place.real);
    const seen = latest && latest.number > calledAt ? latest.before : this.#seen.get(place.real);
    return this.#inQueue(place, () => seen, change, true);
  }

  /** An edit builds on the model's own earlier changes, even those still under way. */
  edit<T>(place: Place, change: Change<T>, isDryRun: boolean): Task<T> {
    const seen = (): Seen | undefined => this.#seen.get(place.real);
    return this.#inQueue(place, seen, change, !isDryRun && seen() !== undefined);
  }

  #inQueue<T>(
    place: Place,
    seen: () => Seen | undefined,
    change: Change<T>,
    remembers: boolean,
  ): Task<T> {
    return inQueue(`\0${place.real}`, 0, () => this.#change(place, seen(), change, remembers));
  }

  *#change<T>(
    place: Place,
    last: Seen | undefined,
    change: Change<T>,
    remembers: boolean,
  ): Task<T> {
    try {
      const result = yield* change(yield* versionAt(place, last));
      if (!remembers) return result;
      this.#seen.set(place.real, result.version);
      this.#changed.set(place.real, { number: ++this.changes, before: last });
      return result;
    } catch (error) {
      if (last === undefined || !hasCode(error, 'version_conflict', 'ENOENT')) throw error;
      const { expected, actual = null } = error as Partial<RootguardError<'version_conflict'>>;
      // No read can show that a file is gone, so this error has to count as seeing it.
      if (actual === null) this.#seen.delete(place.real);
      const what =
        actual === null
          ? 'was deleted or moved after you last saw it, so nothing was written. If it should exist, call write_file again'
          : 'was changed after you last saw it, so nothing was written. Read it again, and redo your change on what it holds now';
      const { path } = place;
      const message = `${JSON.stringify(path)} ${what}.`;
      throw new RootguardError('version_conflict', message, { path, expected, actual });
    }
  }
}
