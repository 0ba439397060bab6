// `root.read`, `root.write` and `root.edit`, whose arguments have been checked. A root loads this
// module, and with it all that they need, on first use.
import type { Guard } from '../guard/guard.js';
import type { Task } from '../native/task.js';
import type { Edit } from '../text/splice.js';
import type { ContentOrFile } from './content.js';
import { type Edited, type EditOptions, editFile } from './edit.js';
import { exactPath, orLookAlike } from './look-alike.js';
import { readVersioned } from './version.js';
import { type WriteOptions, writeAtomic } from './write.js';

export function read(guard: Guard, path: string): Task<{ data: Buffer; version: string }> {
  return orLookAlike(guard, path, (exact) => readVersioned(guard, exact));
}

export function* write(
  guard: Guard,
  path: string,
  source: ContentOrFile,
  options: WriteOptions,
): Task<{ version: string }> {
  // A version that `read` took from a look-alike belongs to that file.
  const exact = typeof options.ifVersion === 'string' ? yield* exactPath(guard, path) : path;
  return { version: (yield* writeAtomic(guard, exact, source, options)).version };
}

export function edit(
  guard: Guard,
  path: string,
  edits: readonly Edit[],
  options: EditOptions,
): Task<Edited> {
  return orLookAlike(guard, path, (exact) => editFile(guard, exact, edits, options));
}
