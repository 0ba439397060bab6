// Reading the files of a repository that is not ours. Only a file that is not there counts as
// absent: any other failure is an error, since an ignore file that is missed lets secrets in.
import { basename, dirname } from 'node:path';
import { hasCode, unlessFails } from '../errors.js';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import { Guard } from '../guard/guard.js';
import { realPathOf } from '../guard/trusted.js';
import { fromBytes } from '../native/names.js';
import { runAsync, type Task } from '../native/task.js';

// git's own limit for ignore and attribute files.
const LARGEST_TEXT = 100 * 1024 * 1024;

export function realIfPresent(path: string): string | undefined {
  try {
    return path.includes('\0') ? undefined : realPathOf(path).real;
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ELOOP', 'ENAMETOOLONG')) return undefined;
    throw error;
  }
}

/** Runs a task on the directory at a real path. */
export async function onDirectory<T>(path: string, use: (top: Guard) => Task<T>): Promise<T> {
  const guard = Guard.open(path, null);
  try {
    return await runAsync(use(guard));
  } finally {
    guard.close();
  }
}

/** The entries of the directory at a real path, or none if it is a file. */
export async function entriesOf(path: string): Promise<[name: string, type: string][]> {
  const reading = onDirectory(path, (top) => direct.list(top).run());
  const listing = await unlessFails(reading, 'ENOTDIR');
  return listing?.names.map((name, i) => [name, listing.types[i] as string]) ?? [];
}

/** A link or a directory counts as no file, as it does for git's files in a working tree. */
export function* textIn(directory: Guard, path: string): Task<string | undefined> {
  const read = yield* direct.readFile(directory, path, { maxBytes: LARGEST_TEXT }).attempt();
  if (!failed(read)) return fromBytes(read);
  if (read.isMissing || read.isLink || read.code === 'EISDIR') return undefined;
  throw read.toError();
}

/** The text of the file at an absolute path, through links. */
export async function textAt(path: string): Promise<string | undefined> {
  const real = realIfPresent(path);
  if (real === undefined || real === '/dev/null') return undefined;
  return onDirectory(dirname(real), (parent) => textIn(parent, basename(real)));
}
