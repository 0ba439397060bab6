// How this platform writes paths. Everything else in the guard works on lists of names.

const { resolve } = process.getBuiltinModule('node:path');

export interface Spelt {
  absolute: boolean;
  /** May hold "", "." and "..". An absolute path's names start at the top of the file system. */
  names: string[];
  /** Why no entry can have this path, if so. */
  invalid?: string;
}

// An empty name, ".", "..", or a character that needs a closer look.
const NEEDS_PARSING = /(?:^|\/)\.{0,2}(?:\/|$)|[\0\ud800-\udfff]/;

/** Whether the addon can take this relative path as it is. */
export function isClean(path: string): boolean {
  return !NEEDS_PARSING.test(path);
}

export function parse(path: string): Spelt {
  if (path.includes('\0'))
    return { absolute: false, names: [], invalid: 'a path cannot hold a NUL character' };
  return { absolute: path.startsWith('/'), names: path.split('/') };
}

/** Whether two spellings of one of the root's ancestors mean the same. */
export function isSameAncestor(a: string | undefined, b: string | undefined): boolean {
  return a === b;
}

/** The names of an absolute path that has no "." or "..". */
export function namesOf(absolute: string): string[] {
  return parse(absolute).names.filter(Boolean);
}

/** The absolute path of a clean relative one. */
export function under(root: string, path: string): string {
  return resolve(root, path);
}
