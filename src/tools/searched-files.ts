// Which files a search of text looks in: those that the caller's globs and the ignore files leave.

import { hasCode } from '../errors.js';
import { IgnoreFiles } from '../git/ignore-files.js';
import { readFile } from '../guard/contents.js';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { lookUp } from '../guard/metadata.js';
import { isRefusal } from '../guard/refusal.js';
import { Route } from '../guard/route.js';
import type { Task } from '../native/task.js';
import { Pace } from '../tree/pace.js';
import { childPath, type Folder, walk } from '../tree/walk.js';
import { printable } from './output.js';

const GITIGNORE = '.gitignore';
const EXCLUDE = '.git/info/exclude';
// Compiling more rules than this would hold the event loop for too long.
const LARGEST_IGNORE_FILE = 256 * 1024;

/** The ignore files of one repository, or of a tree that is in none. */
interface Repository {
  files: IgnoreFiles;
  /** Turns a path from the top of the search into one from the top of the repository. */
  pathOf(path: string): string;
}

interface Directory {
  path: string;
  repository: Repository | undefined;
  /** In the order of their names. A string is the path of a file. */
  entries: (string | Directory)[];
  hasGit?: boolean;
  hasGitignore?: boolean;
}

/** A file that is missing or hidden holds no rules. Any other failure is thrown. */
function* rulesAt(guard: Guard, path: string): Task<Buffer[]> {
  try {
    const stats = yield* lookUp(new Route(guard, 'peek', 'lstat', path), { noFollow: true });
    if (failed(stats)) throw stats.toError();
    return stats.isFile() && stats.size <= LARGEST_IGNORE_FILE
      ? [yield* readFile(guard, path)]
      : [];
  } catch (error) {
    if (isRefusal(error) || hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP')) return [];
    throw error;
  }
}

function* hasGit(guard: Guard, directory: string): Task<boolean> {
  return !failed(yield* direct.stat(guard, `${directory}.git`, { noFollow: true }).attempt());
}

/** The rules that the directories above the clean `path` lay on it, as far up as the guard goes. */
export function* rulesAbove(guard: Guard, path: string): Task<Repository> {
  const names = path.split('/').filter((name) => name !== '' && name !== '.');
  const prefix = (from: number, to: number): string =>
    names.slice(from, to).reduce((joined, name) => `${joined}${name}/`, '');
  let top = names.length;
  while (top > 0 && !(yield* hasGit(guard, prefix(0, top)))) top--;
  const files = new IgnoreFiles(yield* rulesAt(guard, prefix(0, top) + EXCLUDE));
  for (let depth = top; depth < names.length; depth++) {
    for (const text of yield* rulesAt(guard, prefix(0, depth) + GITIGNORE))
      files.add(prefix(top, depth).slice(0, -1), text);
  }
  const start = prefix(top, names.length);
  // Whoever names an ignored directory wants to see what is in it.
  if (start !== '' && files.ignores(start.slice(0, -1), true))
    return { files: new IgnoreFiles(), pathOf: (inside) => inside };
  return { files, pathOf: (inside) => (inside ? start + inside : start.slice(0, -1)) };
}

export class SearchedFiles {
  /** What could not be listed or read, each with its reason. */
  readonly skipped: string[] = [];
  hasIgnored = false;
  readonly #top: Guard;
  readonly #trunk: Directory;
  /** The directories whose entries are being listed, by path. */
  readonly #listed = new Map<string, Directory>();

  /** Without a `repository`, nothing is ignored. */
  constructor(top: Guard, repository: Repository | undefined) {
    this.#top = top;
    this.#trunk = { path: '', repository, entries: [] };
    this.#listed.set('', this.#trunk);
  }

  /** Lists the tree, without going into what is ignored or not wanted. */
  find(isWanted: (path: string, isDirectory: boolean) => boolean): Task<void> {
    return walk(this.#top, {
      visit: (folder, name, type, scope) => {
        const directory = this.#listed.get(folder.path) as Directory;
        if (name === '.git') directory.hasGit = true;
        if (name === '.git' || scope.denied || (type !== 'f' && type !== 'd')) return false;
        if (name === GITIGNORE && type === 'f') directory.hasGitignore = true;
        const path = childPath(folder, name);
        if (!isWanted(path, type === 'd')) return false;
        directory.entries.push(type === 'f' ? path : { path, repository: undefined, entries: [] });
        return true;
      },
      sift: (next) => this.#sift(next),
      unlisted: ({ path }, error) => {
        if (path === '') throw error;
        this.skip(path, (error as NodeJS.ErrnoException).code);
      },
    });
  }

  skip(path: string, reason: string | undefined): void {
    this.skipped.push(`${printable(path)} (${reason})`);
  }

  /** Reads the ignore files of the directories that were just listed, and applies them to `next`. */
  *#sift(next: Folder[]): Task<Folder[]> {
    const finished = [...this.#listed.values()].filter(({ entries }) => entries.length > 0);
    if (this.#trunk.repository) yield* this.#readRules(finished);
    const pace = new Pace();
    for (const directory of finished) {
      this.#listed.delete(directory.path);
      for (const entry of directory.entries) {
        if (typeof entry === 'string' || this.#ignores(directory, entry.path, true)) continue;
        entry.repository = directory.repository;
        this.#listed.set(entry.path, entry);
      }
      if (pace.isOver) yield* pace.pause();
    }
    return next.filter(({ path }) => this.#listed.has(path));
  }

  *#readRules(directories: Directory[]): Task<void> {
    for (const directory of directories) {
      const { path } = directory;
      // The rules of a repository end where another begins.
      if (!directory.hasGit || path === '') continue;
      const files = new IgnoreFiles(yield* rulesAt(this.#top, `${path}/${EXCLUDE}`));
      directory.repository = { files, pathOf: (inside) => inside.slice(path.length + 1) };
    }
    const having = directories.filter(({ hasGitignore }) => hasGitignore);
    const pathOf = ({ path }: Directory): string => (path ? `${path}/${GITIGNORE}` : GITIGNORE);
    const limit = { maxBytes: LARGEST_IGNORE_FILE };
    const texts = yield* direct.attemptAll(
      having.map((directory) => direct.readFile(this.#top, pathOf(directory), limit)),
    );
    for (const [i, directory] of having.entries()) {
      const [text, repository] = [texts[i], directory.repository as Repository];
      if (failed(text)) this.skip(pathOf(directory), text.code);
      else repository.files.add(repository.pathOf(directory.path), text as Buffer);
    }
  }

  #ignores({ repository }: Directory, path: string, isDirectory: boolean): boolean {
    const isIgnored = repository?.files.ignores(repository.pathOf(path), isDirectory) === true;
    this.hasIgnored ||= isIgnored;
    return isIgnored;
  }

  /** The files that `find` found and no rule ignores, each directory followed by what it holds. */
  *paths(): Generator<string, void> {
    const stack = [{ directory: this.#trunk, next: 0 }];
    for (let place = stack.at(-1); place; place = stack.at(-1)) {
      const entry = place.directory.entries[place.next++];
      if (entry === undefined) stack.pop();
      else if (typeof entry !== 'string') stack.push({ directory: entry, next: 0 });
      else if (!this.#ignores(place.directory, entry, false)) yield entry;
    }
  }
}
