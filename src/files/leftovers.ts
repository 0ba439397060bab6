// Temporary entries: making one that no sweep takes, and sweeping those that a crash left.
import type { Call } from '../errors.js';
import type { Guard } from '../guard/guard.js';
import { parseListing } from '../guard/listing.js';
import { isMissing } from '../guard/metadata.js';
import { OpenFile } from '../guard/open-file.js';
import { failure } from '../guard/refusal.js';
import { isTemporary, temporaryName } from '../guard/temporary.js';
import { latest } from '../native/stats.js';
import { Flag, type Handle, isFailure, Op, type Result } from '../native/table.js';
import { now, type Task } from '../native/task.js';
import { hasFailed } from '../tree/each.js';
import { sweep } from '../tree/remove.js';
import { LOCK_FILE, withLock } from './lock.js';

const NEW_FILE = Flag.Read | Flag.Write | Flag.Create | Flag.Exclusive;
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

/** Makes a temporary file, or with Flag.Directory a directory, in `directory`. */
export function* makeTemporary(
  directory: { handle: Handle },
  call: Call,
  mode: number,
  kind = 0,
): Task<Temporary> {
  for (;;) {
    const name = temporaryName();
    const made: Result = kind ? yield [Op.mkdir, directory.handle, name, 0, mode] : 0;
    if (isFailure(made)) throw failure(made, call);
    const flags = Flag.Itself | (kind ? kind | Flag.Read : NEW_FILE);
    const handle: Result = yield [Op.open, directory.handle, name, flags, mode];
    if (kind && isMissing(handle)) continue;
    if (isFailure(handle)) throw failure(handle, call);
    const file = new OpenFile(handle as Handle, call.path ?? name, latest().stats());
    // Until it is locked it looks abandoned. A sweep holds that lock while it removes the name.
    const isOurs =
      (yield [Op.lock, file.handle]) !== 0 &&
      !isMissing(yield [Op.stat, directory.handle, name, Flag.Itself]);
    if (isOurs) return { name, file };
    yield* file.close();
  }
}

/** Removes what crashed writers left in `directory`, at a cost per call that its size does not raise. */
export function* sweepLeftovers(directory: Guard, sizeInBytes: number): Task<void> {
  const last = listed.get(directory.path);
  if (last && now() < last.nextAt) return;
  if (Math.random() * (last?.entries ?? sizeInBytes / BYTES_PER_ENTRY) > CHEAP_LISTING) return;
  if (listed.size >= MOST_REMEMBERED) listed.clear();
  const record = { entries: last?.entries ?? 0, nextAt: Number.POSITIVE_INFINITY };
  listed.set(directory.path, record);

  const result: Result = yield [Op.list, directory.handle, '.', Flag.Text];
  const names = hasFailed(result) ? [] : parseListing(result as string | Buffer).names;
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
