// The machine outside the sandbox, by absolute path.
import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { hasCode } from '../errors.js';
import { Guard } from '../guard/guard.js';
import { stat } from '../guard/metadata.js';
import { realPathOf } from '../guard/trusted.js';
import type { Access, Mount } from './view.js';

let top: Guard | undefined;

/** A guard on the top of the file system. */
export function host(): Guard {
  top ??= Guard.open('/', null);
  return top;
}

/** The mount for what `path` leads to, unless there is nothing that this process can reach. */
export function mountOf(path: string, access: Access): Mount | undefined {
  try {
    const { real } = realPathOf(path);
    const stats = host().sync(stat(host(), real));
    return { path: real, access, isDirectory: stats.isDirectory() };
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP')) return undefined;
    throw error;
  }
}

let temporary: { given: string; real: string } | undefined;

/** A name for a sandbox's own directory. It is short, since a socket's whole path has to be. */
export function newScratch(): string {
  // The usual temporary directory of macOS takes half of that length by itself.
  const given = process.platform === 'darwin' ? '/tmp' : tmpdir();
  if (temporary?.given !== given) temporary = { given, real: realPathOf(given).real };
  return `${temporary.real}/rootguard-${randomUUID().slice(-12)}`;
}
