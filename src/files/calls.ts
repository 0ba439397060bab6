// `root.read`, `root.write` and `root.edit`, whose arguments have been checked. A root loads this
// module, and with it all that they need, on first use.

import type { Guard } from '../guard/guard.js';
import type { Task } from '../native/task.js';
import { checkedEncoding, decode } from '../text/form.js';
import { applyEdits, type Edit } from '../text/splice.js';
import type { ContentOrFile } from './content.js';
import { type Edited, type EditOptions, rewrite } from './edit.js';
import { exactPath, orLookAlike } from './look-alike.js';
import { readVersioned } from './version.js';
import { type WriteOptions, writeAtomic } from './write.js';

/** In Node `latin1` is one character for each byte, but in the library it is Windows-1252. */
function asInNode<T extends { encoding?: string | undefined }>(options: T): T {
  return options.encoding?.toLowerCase() === 'latin1'
    ? { ...options, encoding: 'binary' }
    : options;
}

/** Whether Node can spell any bytes in this encoding, and lose none. */
function spellsAnyBytes(encoding: string): boolean {
  return /^(?:latin1|binary|hex|base64|base64url)$/i.test(encoding);
}

export function* read(
  guard: Guard,
  path: string,
  encoding: string | undefined,
): Task<{ data: Buffer | string; version: string }> {
  const isRaw = encoding === undefined || spellsAnyBytes(encoding);
  const checked = isRaw ? undefined : yield* checkedEncoding(encoding);
  const file = yield* orLookAlike(guard, path, (exact) => readVersioned(guard, exact));
  if (checked) return { ...file, data: yield* decode(file.data, checked, path) };
  return encoding ? { ...file, data: file.data.toString(encoding as BufferEncoding) } : file;
}

export function* write(
  guard: Guard,
  path: string,
  source: ContentOrFile,
  options: WriteOptions,
): Task<{ version: string }> {
  // A version that `read` took from a look-alike belongs to that file.
  const exact = typeof options.ifVersion === 'string' ? yield* exactPath(guard, path) : path;
  return { version: (yield* writeAtomic(guard, exact, source, asInNode(options))).version };
}

export function edit(
  guard: Guard,
  path: string,
  edits: readonly Edit[],
  options: EditOptions,
): Task<Edited> {
  return orLookAlike(guard, path, (exact) =>
    rewrite(guard, exact, (file) => applyEdits(file, edits), asInNode(options)),
  );
}
