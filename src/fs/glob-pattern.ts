// Patterns of fs.glob, read by the library and with the options that Node reads them with.
import type * as minimatch from 'minimatch';
import { ANY_DEPTH, type Segment, segmentsOf } from '../guard/glob.js';
import { load } from '../native/addon.js';

const { posix } = process.getBuiltinModule('node:path');

/** What a final `**` matches. It also matches the directory in which it waits. */
export const ALL_BENEATH = /^[^.]/;

/** Its test is a plain name or a pattern of names. */
export type GlobSegment = Segment<string | RegExp>;

export interface GlobPattern {
  /** The leading plain names, as a path. */
  start: string;
  /** The rest, unless the whole pattern is plain. */
  first: GlobSegment | undefined;
  /** It ends in a slash, so only directories match. */
  slash: boolean;
}

export function loadMinimatch(): typeof minimatch {
  // The build bundles it beside the chunks, which saves a megabyte of the install.
  return load('./minimatch.cjs');
}

export function matcherOf(pattern: string): minimatch.Minimatch {
  return new (loadMinimatch().Minimatch)(pattern, {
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
  return matcherOf(pattern).set.map((parts) => {
    const segments = parts
      .filter((part) => part !== '')
      .map((part) => (typeof part === 'symbol' ? ANY_DEPTH : part));
    const magic = segments.findIndex(
      (segment) => typeof segment !== 'string' || segment === ANY_DEPTH,
    );
    const plain = segments.splice(0, magic < 0 ? segments.length : magic) as string[];
    const top = parts[0] !== '' ? '' : parts[1] === '' && parts.length > 2 ? '//' : '/';
    const start = plain.length > 0 ? top + posix.join(...plain) : top || '.';
    if (segments.at(-1) === ANY_DEPTH) segments.push(ALL_BENEATH);
    return { start, first: segmentsOf(segments, (test) => test), slash: parts.at(-1) === '' };
  });
}
