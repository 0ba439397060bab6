// The one place that goes to the disk by path: finding the directory that a root is opened on.
import { fromBytes, toBytes } from '../native/names.js';
import { isWindows, under } from './spelling.js';

// biome-ignore lint/plugin: the root's own path is trusted
const { realpathSync } = process.getBuiltinModule('node:fs');

/** The directory's real path, and every absolute spelling that paths beneath it may use. */
export function realPathOf(directory: string): { real: string; spellings: string[] } {
  const resolved = (path: string): string =>
    fromBytes(realpathSync.native(toBytes(path), 'buffer'));
  const real = resolved(directory);
  if (process.permission?.has('fs.read', under(real, '*')) === false) {
    const message = `Access to all of ${real} has been restricted. Use --allow-fs-read to allow it.`;
    throw Object.assign(new Error(message), {
      code: 'ERR_ACCESS_DENIED',
      permission: 'FileSystemRead',
      resource: real,
    });
  }
  const given = under('.', directory);
  // On POSIX, tidying away a ".." that follows a link would name another directory.
  const isFaithful = isWindows || !/[^/.]\/+\.\.(?:\/|$)/.test(directory);
  return { real, spellings: given !== real && isFaithful ? [real, given] : [real] };
}
