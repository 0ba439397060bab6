// Temporary entries: making one that no sweep takes, and sweeping those that a crash left.

import type { Call } from '../errors.js';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import type { OpenFile } from '../guard/open-file.js';
import { isTemporary, temporaryName } from '../guard/temporary.js';
import { now, type Task } from '../native/task.js';
import { sweep } from '../tree/remove.js';
import { LOCK_FILE, withLock } from './lock.js';

const NEW_FILE = { read: true, write: true, create: true, exclusive: true, noFollow: true };
const DIRECTORY = { read: true, directory: true, noFollow: true };
// Beyond this many entries, only a matching share of writes lists the directory.
const CHEAP_LISTING = 1000;
const BYTES_PER_ENTRY = 24;
const MOST_REMEMBERED = 1024;

const listed = new Map<string, { entries: number; nextAt: number }>();

/** A temporary entry. It is safe from sweeps for as long as `file` is open. */
export interface Temporary {
  name: string;
  file: OpenFile;
}

/** False if another holds the lock. A disk that has no locks is not swept, and needs none. */
function* lockIfPossible(file: OpenFile): Task<boolean> {
  try {
    return yield* file.tryLock();
  } catch {
    return true;
  }
}

function* isGone(directory: direct.Directory, name: string): Task<boolean> {
  const found = yield* direct.stat(directory, name, { noFollow: true }).attempt();
  return failed(found) && found.isMissing;
}

/** Makes a temporary file or directory in `directory`. Errors name `call`. */
export function* makeTemporary(
  directory: direct.Directory,
  call: Call,
  mode: number,
  isDirectory = false,
): Task<Temporary> {
  for (;;) {
    const name = temporaryName();
    if (isDirectory) yield* direct.mkdir(directory, name, mode).run(call);
    const file = yield* direct
      .open(directory, name, isDirectory ? DIRECTORY : NEW_FILE, mode)
      .attempt();
    if (failed(file) && isDirectory && file.isMissing) continue;
    if (failed(file)) throw file.toError(call);
    // Until it is locked it looks abandoned. A sweep holds that lock while it removes the name.
    const isOurs = (yield* lockIfPossible(file)) && !(yield* isGone(directory, name));
    // Errors in writing it name the caller's file, since nobody knows the temporary one.
    if (isOurs) return { name, file: Object.assign(file, { path: call.path ?? name }) };
    yield* file.close();
  }
}

/** Removes what crashed writers left in `directory`, at a cost per call that its size does not raise. */
export function* sweepLeftovers(directory: Guard): Task<void> {
  const last = listed.get(directory.path);
  if (last && now() < last.nextAt) return;
  if (Math.random() * (last?.entries ?? directory.size / BYTES_PER_ENTRY) > CHEAP_LISTING) return;
  if (listed.size >= MOST_REMEMBERED) listed.clear();
  const record = { entries: last?.entries ?? 0, nextAt: Number.POSITIVE_INFINITY };
  listed.set(directory.path, record);

  const listing = yield* direct.list(directory).attempt();
  const names = failed(listing) ? [] : listing.names;
  // This pause keeps listing to about a hundredth of a busy writer's time.
  record.nextAt = now() + 2 + names.length / 20;
  record.entries = names.length;
  const temporaries = names.filter((name) => isTemporary(name) && name !== LOCK_FILE);
  if (temporaries.length === 0) return;
  try {
    // A writer closes its file, and so unlocks it, just before the rename and under this lock.
    yield* withLock(directory, { lockTimeout: 0 }, () => sweep(directory, temporaries));
  } catch {
    // What is busy now, or is another user's to remove, must not fail this write.
  }
}
