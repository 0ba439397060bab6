// Finds the directories that a working tree's `.git` stands for. Its pointers can name any
// repository on the host, so each is checked before anything is read through it.
import { basename, dirname, join, resolve } from 'node:path';
import { isWithin } from '../guard/spelling.js';
import { DOT_GIT, mayBeGitDirectory } from './names.js';
import { hasPlainObjects } from './objects.js';
import type { Git } from './program.js';
import { entriesOf, onDirectory, realIfPresent, textAt, textIn } from './reading.js';

// git follows alternates this deep.
const DEEPEST_ALTERNATE = 5;

/** Which git directories a source may use. All paths are real. */
export interface Reach {
  /** The source, and the directories that its input lists. */
  within: readonly string[];
  /** Whether a directory elsewhere may be used if it points back. */
  followsBack: boolean;
  /** Whether a directory is out of bounds whatever else holds. */
  isBarred(path: string): boolean;
}

export interface Location {
  /** Has HEAD and the index. */
  gitDir: string;
  /** Has the refs and the configuration. It differs from `gitDir` in a linked worktree. */
  commonDir: string;
}

function reaches(reach: Reach, path: string, ...more: string[]): boolean {
  return !reach.isBarred(path) && [...reach.within, ...more].some((top) => isWithin(path, top));
}

async function firstLine(directory: string, name: string): Promise<string | undefined> {
  return (await onDirectory(directory, (top) => textIn(top, name)))?.split(/\r?\n/, 1)[0];
}

/** A linked worktree's git directory names its `.git` file, and a submodule's its working tree. */
async function pointsBack(git: Git, gitDir: string, workTree: string): Promise<boolean> {
  const isWorkTree = (path: string): boolean => realIfPresent(resolve(gitDir, path)) === workTree;
  const dotGit = await firstLine(gitDir, 'gitdir');
  if (dotGit) return isWorkTree(dirname(dotGit));
  for (const name of ['config', 'config.worktree']) {
    const input = await onDirectory(gitDir, (top) => textIn(top, name));
    const args = ['config', '--file', '-', '--no-includes', 'core.worktree'];
    const named = input && (await git.text(args, { input, mayFindNothing: true }));
    if (named && isWorkTree(named)) return true;
  }
  return false;
}

/** Its own first, then its alternates. Undefined if any of them is out of reach. */
export async function objectDirsOf(
  { commonDir }: Location,
  reach: Reach,
): Promise<string[] | undefined> {
  const found = new Set<string>();
  let level = [join(commonDir, 'objects')];
  for (let depth = 0; level.length > 0 && depth <= DEEPEST_ALTERNATE; depth++) {
    const next: string[] = [];
    for (const path of level) {
      const real = realIfPresent(path);
      if (real === undefined || !reaches(reach, real, commonDir)) return undefined;
      if (found.has(real)) continue;
      if (!(await onDirectory(real, hasPlainObjects))) return undefined;
      found.add(real);
      const text = await onDirectory(real, (top) => textIn(top, 'info/alternates'));
      const lines = text?.split('\n').filter((line) => line !== '' && !line.startsWith('#')) ?? [];
      // git reads a quoted line, and ".." after a link, differently than `resolve` does.
      if (lines.some((line) => /^"|[^/.]\/+\.\.(?:\/|$)/.test(line))) return undefined;
      next.push(...lines.map((line) => resolve(real, line)));
    }
    level = next;
  }
  return level.length === 0 ? [...found] : undefined;
}

/** The real path that `.git` leads to, as a directory, a link or a file that names one. */
export async function gitDirOf(workTree: string): Promise<string | undefined> {
  const real = realIfPresent(join(workTree, DOT_GIT));
  const text = real && (await textAt(real));
  if (text === undefined) return real;
  const named = /^gitdir: (.+?)\r?$/m.exec(text)?.[1];
  return named && realIfPresent(resolve(workTree, named));
}

/** Undefined if `workTree` has no `.git`, or one that is no repository or is out of reach. */
export async function locate(
  git: Git,
  workTree: string,
  reach: Reach,
): Promise<Location | undefined> {
  const gitDir = await gitDirOf(workTree);
  if (gitDir === undefined || reach.isBarred(gitDir)) return undefined;
  const isNear = reaches(reach, gitDir, workTree);
  if (!isNear && !reach.followsBack) return undefined;
  if (!mayBeGitDirectory(await entriesOf(gitDir))) return undefined;
  if (!isNear && !(await pointsBack(git, gitDir, workTree))) return undefined;

  const commonDir = realIfPresent(resolve(gitDir, (await firstLine(gitDir, 'commondir')) ?? '.'));
  if (commonDir === undefined) return undefined;
  const isOwner =
    basename(dirname(gitDir)) === 'worktrees' && dirname(dirname(gitDir)) === commonDir;
  if (commonDir !== gitDir && !(isOwner && !isNear) && !reaches(reach, commonDir, workTree))
    return undefined;
  return { gitDir, commonDir };
}
