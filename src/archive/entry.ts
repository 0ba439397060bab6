// What the reader of a format hands on, and the ways in which an archive is turned down.
import { RootguardError } from '../errors.js';
import type { Task } from '../native/task.js';

/** Linux allows no more in a symlink. */
export const LONGEST_TARGET = 4095;

/** Receives a file's bytes, and is done with each chunk on return. */
export type Take = (chunk: Buffer) => Task<unknown> | undefined;

export interface Entry {
  /** As the archive spells it. Nothing about it has been checked. */
  name: string;
  type: 'file' | 'directory' | 'symlink' | 'hardlink' | 'special';
  mode: number;
  /** A file's size as the archive states it. If it has another, reading it fails at the end. */
  size: number;
  /** Seconds since 1970. */
  mtime: number;
  /** What a link points to. */
  target: string;
  /** Passes on a file's bytes. It is called once for each file, before the next entry is read. */
  read(take: Take): Task<void>;
}

/** The encoding of those names in a zip that are not marked as UTF-8. */
export interface NameEncoding {
  name: string;
  /** Gives nothing if the bytes are not valid. */
  decode(bytes: Buffer): string | undefined;
}

export type Visit = (entry: Entry) => Task<void>;

export function shown(name: string): string {
  return JSON.stringify(name.length > 200 ? `${name.slice(0, 200)}…` : name);
}

/** `why` completes "The archive's entry X …". */
export function unsafe(entry: string, why: string, rule?: string): RootguardError {
  const message = `The archive's entry ${shown(entry)} ${why}. Nothing was extracted. With unsafe: 'skip', such entries are left out and the rest is extracted.`;
  return new RootguardError('unsafe_archive', message, rule ? { entry, rule } : { entry });
}

export function corrupt(why: string, details?: Record<string, unknown>): RootguardError {
  const message = `The archive is damaged: ${why}. Nothing was extracted.`;
  return new RootguardError('corrupt', message, details);
}

export function unsupported(what: string): RootguardError {
  const message = `${what}, which rootguard does not read. It takes zip that is stored or deflated, and tar that is plain or compressed with gzip, bzip2, xz or zstd.`;
  return new RootguardError('unsupported_format', message);
}

export function tooLarge(what: string, details?: Record<string, unknown>): RootguardError {
  const message = `The archive holds more than ${what}. Nothing was extracted.`;
  return new RootguardError('limit_exceeded', message, details);
}
