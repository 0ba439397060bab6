// The file or directory that an input comes from.
import { hostname } from 'node:os';
import { basename, dirname } from 'node:path';
import { hasCode, RootguardError } from '../../errors.js';
import type { Reach } from '../../git/locate.js';
import { realIfPresent } from '../../git/reading.js';
import * as direct from '../../guard/direct.js';
import { Guard } from '../../guard/guard.js';
import type { Scope } from '../../guard/scope.js';
import { isWithin, pathFrom, under, withSlashes } from '../../guard/spelling.js';
import { realPathOf } from '../../guard/trusted.js';
import { runAsync, type Task } from '../../native/task.js';
import { isAtOrBeneath } from '../../tree/entry.js';
import type { EntryFilter } from '../../tree/survey.js';
import { invalidManifest } from '../manifest/schema.js';
import type { Input, PinnedInput } from '../manifest/types.js';

export class SourceTree {
  readonly #ours: string[];

  /**
   * `guard` is on the directory itself, and `path` is then "". For a file they are its parent and
   * its name. `hidden` are the real paths of the workspaces directory and the store.
   */
  constructor(
    readonly guard: Guard,
    readonly path: string,
    readonly hidden: readonly string[],
    readonly isArchive = false,
  ) {
    this.#ours = hidden.flatMap((each) => this.pathOf(each) ?? []);
  }

  get real(): string {
    return under(this.guard.path, this.path);
  }

  /** The path in it of a real path, if that lies in it. */
  pathOf(real: string): string | undefined {
    const path = pathFrom(this.real, real);
    return path && withSlashes(path);
  }

  /** Whether a path lies in the workspaces directory or the store. */
  isOurs(path: string): boolean {
    return this.#ours.some((top) => isAtOrBeneath(path, top));
  }

  *origin(): Task<NonNullable<PinnedInput['origin']>> {
    const { ino } = yield* direct.bigStat(this.guard, '.').run();
    return { path: this.real, host: hostname(), inode: String(ino) };
  }

  /** The git directories that it may use. `scope` has the input's rules. */
  reach(scope: Scope, { gitDirs = [] }: Pick<Input, 'gitDirs'>): Reach {
    const { real, isArchive } = this;
    const listed = isArchive ? [] : gitDirs.flatMap((path) => realIfPresent(path) ?? []);
    return {
      within: [real, ...listed],
      followsBack: !isArchive,
      isBarred: (path) => {
        const inner = this.pathOf(path);
        if (inner === undefined)
          return this.hidden.some((top) => isWithin(path, top) && !isWithin(real, top));
        return (
          this.isOurs(inner) || !!scope.at(inner.replace(/(?:^|\/)\.git(?:\/.*)?$/s, '')).denied
        );
      },
    };
  }
}

/** The rules for an input, which lies at inputs/NAME and may lie at work/NAME. */
export function scopeOfInput(run: Scope, name: string): Scope {
  return run.at(`inputs/${name}`).and(run.at(`work/${name}`));
}

/** Whether an entry of `source` may be copied into the run. `scope` has the input's rules. */
export function admittedBy(scope: Scope, source: SourceTree): EntryFilter {
  return ({ path }) => !scope.at(path).denied && !source.isOurs(path);
}

/** `from` is trusted, so a link there is followed. */
export async function withSource<T>(
  name: string,
  from: string,
  hidden: readonly string[],
  work: (source: SourceTree) => Promise<T>,
): Promise<T> {
  const { real } = realPathOf(from);
  if (hidden.includes(real))
    throw invalidManifest(`inputs.${name}.from`, 'is the workspaces directory or its store');
  let source: SourceTree;
  try {
    source = new SourceTree(Guard.open(real, null), '', hidden);
  } catch (error) {
    if (!hasCode(error, 'ENOTDIR')) throw error;
    source = new SourceTree(Guard.open(dirname(real), null), basename(real), hidden);
  }
  try {
    return await work(source);
  } finally {
    source.guard.close();
  }
}

/** As `withSource`, but only on the very directory that was pinned. */
export function withPinnedSource<T>(
  name: string,
  { from = '', origin, type }: PinnedInput,
  hidden: readonly string[],
  work: (source: SourceTree) => Promise<T>,
): Promise<T> {
  const changed = (how: string): RootguardError =>
    new RootguardError('version_conflict', `${from} ${how}.`, { path: from });
  return withSource(name, from, hidden, async (source) => {
    if ((source.path === '') !== (type === 'directory')) throw changed(`is no longer a ${type}`);
    const now = await runAsync(source.origin());
    // On another machine the path is all there is to go by.
    if (
      origin &&
      (now.path !== origin.path || (now.host === origin.host && now.inode !== origin.inode))
    )
      throw changed(
        `is no longer the ${type} that was pinned. To go on with the new one, merge first`,
      );
    return work(source);
  });
}
