// The names by which git recognises a repository.
import { fold } from '../guard/pattern.js';

export const DOT_GIT = '.git';
export const IGNORE_FILE = '.gitignore';

// NTFS drops dots and spaces at the end, has short names and streams, and splits at a backslash.
const ALIAS = /(?:^|[/\\])(?:\.git|git~1)[. ]*(?:$|[/\\:])/i;
const IN_DOT_GIT = /(?:^|\/)\.git(?:\/|$)/i;
const LAYOUT =
  /^(?:head|objects|refs|commondir|gitdir|config|config\.worktree|hooks|info|packed-refs|reftable|modules|worktrees)$/;

/** Whether a path is a `.git` or lies in one. */
export function isInDotGit(path: string): boolean {
  return IN_DOT_GIT.test(path);
}

/** As `isInDotGit`, on any file system that the path could be written or checked out to. */
export function mayBeInDotGit(path: string): boolean {
  return ALIAS.test(fold(path));
}

/** One spelling for a name or a path, whichever case-insensitive file system it lies on. */
export function plainName(path: string): string {
  return fold(path)
    .toLowerCase()
    .replace(/(?<![. ])[. ]+(?=\/|$)/g, '');
}

/** Whether a directory with these entries could pass `is_git_directory` in git's setup.c. */
export function mayBeGitDirectory(entries: Iterable<[name: string, type: string]>): boolean {
  const names = new Set<string>();
  for (const [name, type] of entries)
    if (type !== 'd' || plainName(name) !== 'head') names.add(plainName(name));
  return (
    names.has('head') && (names.has('commondir') || (names.has('objects') && names.has('refs')))
  );
}

/** Whether git gives a meaning to an entry of a git directory that has this name. */
export function isGitDirectoryPart(name: string): boolean {
  return LAYOUT.test(plainName(name));
}
