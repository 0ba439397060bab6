// A version is the SHA-256 of a file's bytes, in hex.
import type { Hash } from 'node:crypto';
import { RootguardError, type SystemError } from '../errors.js';
import { readFile } from '../guard/contents.js';
import type { Guard } from '../guard/guard.js';
import type { OpenFile } from '../guard/open-file.js';
import { breathe, type Task } from '../native/task.js';

// Hashing this much holds the event loop for a few milliseconds.
const STRETCH = 2 * 1024 * 1024;
/** How often a step is tried while other processes keep changing what it works on. */
export const MOST_TRIES = 40;

let crypto: typeof import('node:crypto') | undefined;

function loadCrypto(): typeof import('node:crypto') {
  crypto ??= process.getBuiltinModule('node:crypto');
  return crypto;
}

export function newHash(): Hash {
  return loadCrypto().createHash('sha256');
}

export function* addToHash(hash: Hash, bytes: Uint8Array): Task<void> {
  for (let at = 0; at < bytes.length; at += STRETCH) {
    if (at > 0) yield* breathe();
    hash.update(bytes.subarray(at, at + STRETCH));
  }
}

export function* versionOf(bytes: Uint8Array): Task<string> {
  if (bytes.length <= STRETCH) return loadCrypto().hash('sha256', bytes);
  const hash = newHash();
  yield* addToHash(hash, bytes);
  return hash.digest('hex');
}

export function* versionOfFile(file: OpenFile): Task<string> {
  const hash = newHash();
  yield* file.readThrough((chunk) => addToHash(hash, chunk));
  return hash.digest('hex');
}

/** On NFS and FUSE, looking at a file fails with ESTALE if it is replaced at that moment. */
export function* despiteReplacement<T>(look: () => Task<T>): Task<T> {
  for (let tries = 1; ; tries++) {
    try {
      return yield* look();
    } catch (error) {
      // libuv has no name for this error.
      const { ESTALE } = process.getBuiltinModule('node:os').constants.errno;
      if ((error as SystemError).errno !== -ESTALE || tries >= MOST_TRIES) throw error;
    }
  }
}

export function* readVersioned(
  guard: Guard,
  path: string,
): Task<{ data: Buffer; version: string }> {
  const data = yield* despiteReplacement(() => readFile(guard, path));
  return { data, version: yield* versionOf(data) };
}

/** `null` stands for a file that does not exist. */
export function versionConflict(
  path: string,
  expected: string | null,
  actual: string | null,
): RootguardError {
  const what =
    expected === null
      ? 'already exists. Read it, and write with its version to replace it'
      : actual === null
        ? 'no longer exists. Write with ifVersion: null to create it again'
        : 'has changed since it was read. Read it again, and redo the change';
  const message = `${JSON.stringify(path)} ${what}.`;
  return new RootguardError('version_conflict', message, { path, expected, actual });
}
