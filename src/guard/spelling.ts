// How this platform writes paths. Everything else in the guard works on lists of names.
import { windows } from './windows-paths.js';

const { isAbsolute, join, relative, resolve, sep } = process.getBuiltinModule('node:path');

export interface Spelt {
  absolute: boolean;
  /** May hold "", "." and "..". An absolute path's names start at the top of the file system. */
  names: string[];
  /** Why no entry can have this path, if so. */
  invalid?: string | undefined;
  /** Though it is invalid, a look-up is harmless and gives ENOENT, as globbers expect of "a*". */
  mayLookUp?: boolean;
}

export interface Spelling {
  /** Whether the addon can take this relative path as it is. */
  isClean(path: string): boolean;
  parse(path: string): Spelt;
  /** Whether a name in a path means `known`, which is one of the root's ancestors. */
  isSameAncestor(name: string | undefined, known: string | undefined): boolean;
}

// An empty name, ".", "..", or a character that needs a closer look.
const NEEDS_PARSING = /(?:^|\/)\.{0,2}(?:\/|$)|[\0\ud800-\udfff]/;

const posix: Spelling = {
  isClean: (path) => !NEEDS_PARSING.test(path),
  parse: (path) =>
    path.includes('\0')
      ? { absolute: false, names: [], invalid: 'a path cannot hold a NUL character' }
      : { absolute: path.startsWith('/'), names: path.split('/') },
  isSameAncestor: (name, known) => name === known,
};

export const isWindows = process.platform === 'win32';

export const { isClean, parse, isSameAncestor } = isWindows ? windows : posix;

/** The names of an absolute path that has no "." or "..". */
export function namesOf(absolute: string): string[] {
  return parse(absolute).names.filter(Boolean);
}

/** A path with the separator that rules use. */
export function withSlashes(path: string): string {
  return isWindows ? path.replaceAll('\\', '/') : path;
}

/** Where `path` lies by its spelling, from the absolute `root`. */
export function under(root: string, path: string): string {
  return resolve(root, path);
}

/** The same for a clean path, which needs no tidying. That takes `resolve` a microsecond. */
export function underClean(root: string, path: string): string {
  if (path === '.') return root;
  return isWindows || root === '/' || path.endsWith('/.') ? resolve(root, path) : `${root}/${path}`;
}

/** The path of `absolute` from `directory`, by name alone, if it lies there or beneath. */
export function pathFrom(directory: string, absolute: string): string | undefined {
  const path = relative(directory, absolute);
  return path === '..' || path.startsWith(`..${sep}`) || isAbsolute(path) ? undefined : path;
}

/** Whether the absolute `path` is `top` or lies beneath it. */
export function isWithin(path: string, top: string): boolean {
  return join(path, sep).startsWith(join(top, sep));
}
