// The repositories of a source: the one around it or at its top, and those within it.
import { dirname } from 'node:path';
import { autoRunPaths } from '../../git/auto-run.js';
import { gitDirOf, type Reach } from '../../git/locate.js';
import type { Workshop } from '../../git/own-directory.js';
import { type Git, GitError } from '../../git/program.js';
import { Repository } from '../../git/repository.js';
import { isWithin, under } from '../../guard/spelling.js';
import type { SourceTree } from './source.js';

function* directoriesUpFrom(path: string): Generator<string> {
  for (let at = path; ; at = dirname(at)) {
    yield at;
    if (at === dirname(at)) return;
  }
}

export class SourceRepositories {
  /** Why git cannot be used, once a `.git` has been found and if it cannot. */
  fault: Promise<string | undefined> | undefined;

  constructor(
    readonly git: Git,
    readonly source: SourceTree,
    readonly reach: Reach,
  ) {}

  async #mayBeTop(workTree: string): Promise<boolean> {
    if ((await gitDirOf(workTree)) === undefined) return false;
    this.fault ??= this.git.fault();
    return (await this.fault) === undefined;
  }

  /** The repository whose top is this directory of the source. */
  async at(workshop: Workshop, path: string): Promise<Repository | undefined> {
    const workTree = under(this.source.real, path);
    return (await this.#mayBeTop(workTree))
      ? Repository.open(workshop, workTree, this.reach)
      : undefined;
  }

  /** The source's own repository, or else the nearest above it unless that ignores it whole. */
  async around(workshop: Workshop): Promise<Repository | undefined> {
    const { real, isArchive } = this.source;
    for (const top of isArchive ? [real] : directoriesUpFrom(real)) {
      const repository = await this.at(workshop, top);
      if (!repository) continue;
      return top !== real && (await repository.ignoresWhole(real)) ? undefined : repository;
    }
    return undefined;
  }

  /** The paths in the source that git runs or obeys, for the repositories at `paths` and above it. */
  async autoRun(paths: readonly string[]): Promise<string[]> {
    const { source } = this;
    if (source.isArchive) return [];
    const { real } = source;
    const tops = new Set([
      ...directoriesUpFrom(source.guard.path),
      ...paths.map((path) => under(real, path)),
    ]);
    const found = new Set<string>();
    for (const top of tops) {
      if (!(await this.#mayBeTop(top))) continue;
      const named = await autoRunPaths(this.git, top, this.reach).catch((error) => {
        // A repository that git cannot read runs nothing.
        if (!(error instanceof GitError)) throw error;
        return [];
      });
      for (const each of named) {
        const path = isWithin(real, each) && !isWithin(top, each) ? '' : source.pathOf(each);
        if (path !== undefined) found.add(path);
      }
    }
    return [...found].sort();
  }
}
