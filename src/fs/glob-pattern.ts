// Patterns of fs.glob, read by the library and with the options that Node reads them with.
import type * as minimatch from 'minimatch';
import { load } from '../native/addon.js';

export const ANY_DEPTH = Symbol('**');

/** A plain name, a test of names, or `**`. */
export type GlobSegment = string | RegExp | typeof ANY_DEPTH;

export interface GlobPattern {
  /** The leading plain names, as a path. */
  start: string;
  segments: GlobSegment[];
  /** It ends in a slash, so only directories match. */
  slash: boolean;
}

export function matcherOf(pattern: string): minimatch.Minimatch {
  return new (load<typeof minimatch>('minimatch').Minimatch)(pattern, {
    nocase: process.platform === 'win32' || process.platform === 'darwin',
    nocaseMagicOnly: true,
    nocomment: true,
    nonegate: true,
    optimizationLevel: 2,
    windowsPathsNoEscape: true,
  });
}

/** One pattern for each that the braces stand for. */
export function parseGlob(pattern: string): GlobPattern[] {
  const { posix } = process.getBuiltinModule('node:path');
  return matcherOf(pattern).set.map((parts) => {
    const segments = parts
      .filter((part) => part !== '')
      .map((part) => (typeof part === 'symbol' ? ANY_DEPTH : part));
    const magic = segments.findIndex((segment) => typeof segment !== 'string');
    const plain = segments.splice(0, magic < 0 ? segments.length : magic) as string[];
    const top = parts[0] !== '' ? '' : parts[1] === '' && parts.length > 2 ? '//' : '/';
    const start = plain.length > 0 ? top + posix.join(...plain) : top || '.';
    return { start, segments, slash: parts.at(-1) === '' };
  });
}
