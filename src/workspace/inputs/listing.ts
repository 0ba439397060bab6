// Sorts a source's entries into those that are pinned, those that are ignored, and those that are
// left behind. What is tracked and ignored in a repository is git's to say.
import { hasCode } from '../../errors.js';
import { DOT_GIT, IGNORE_FILE, isInDotGit } from '../../git/names.js';
import type { Workshop } from '../../git/own-directory.js';
import { textIn } from '../../git/reading.js';
import type { Repository } from '../../git/repository.js';
import * as direct from '../../guard/direct.js';
import type { Scope } from '../../guard/scope.js';
import { under } from '../../guard/spelling.js';
import { runAsync, settled, type Task } from '../../native/task.js';
import { directoriesAbove, isAtOrBeneath, joinPaths } from '../../tree/entry.js';
import { type Measured, measure } from '../../tree/hash.js';
import { type LevelEntry, walkByLevel } from '../../tree/levels.js';
import { Pace } from '../../tree/pace.js';
import type { EntryFilter } from '../../tree/survey.js';
import { invalidManifest } from '../manifest/schema.js';
import type { Input } from '../manifest/types.js';
import type { Tracker } from '../run/tracker.js';
import { GitIgnores, ignoredByGlobs, isSecret } from './ignore.js';
import { type Area, TOP_AREA } from './pin-record.js';
import type { SourceRepositories } from './repositories.js';
import { admittedBy } from './source.js';
import { virtualenvsAmong } from './virtualenv.js';

const R_OK = 4;
const X_OK = 1;

/** A repository that has a part of the source as its working tree. */
export interface Found extends Area {
  repository: Repository;
  /** The path in the repository of the source's directory at `path`. */
  prefix: string;
  /** Relative to the source, as are the paths below. */
  tracked: string[];
  frozen: string[];
  /** The topmost untracked paths that git ignores. */
  ignored: string[];
}

interface Directory {
  found: Found | undefined;
  isIgnored: boolean;
  isIgnoredByGit: boolean;
}

export class SourceListing {
  pinned: Measured[] = [];
  /** Only for an editable input. */
  ignored: Measured[] = [];
  /** Outer ones first. */
  readonly found: Found[] = [];
  readonly ignoreFiles: [directory: string, text: string][] = [];
  readonly gitDirs: string[] = [];
  readonly virtualenvs: string[] = [];
  /** Whether an ignored secret was left behind. */
  hasSecrets = false;

  readonly #pinned: LevelEntry[] = [];
  readonly #ignored: LevelEntry[] = [];
  readonly #directories = new Map<string, Directory>();
  readonly #trackedFiles = new Set<string>();
  readonly #trackedDirectories = new Set<string>();
  readonly #admits: EntryFilter;
  readonly #byGlobs: EntryFilter;
  /** For what lies in no repository. */
  #plain!: GitIgnores;

  constructor(
    private readonly repositories: SourceRepositories,
    private readonly workshop: Workshop,
    private readonly input: Input,
    private readonly scope: Scope,
    private readonly tracker: Tracker,
  ) {
    this.#admits = admittedBy(scope, repositories.source);
    this.#byGlobs = ignoredByGlobs(input.ignore);
  }

  /** Where the rules start anew. */
  get areas(): Area[] {
    const areas = this.found.map(({ path, excludes, elsewhere, ignoresCase }) => ({
      path,
      excludes,
      elsewhere,
      ignoresCase,
    }));
    return areas[0]?.path === '' ? areas : [TOP_AREA, ...areas];
  }

  async list(): Promise<void> {
    const { repositories, workshop, input } = this;
    const { guard } = repositories.source;
    this.#plain = await runAsync(GitIgnores.of(this.areas));
    const top = input.ignore === 'git' ? await repositories.around(workshop) : undefined;
    const found = top && (await this.#enter('', top));
    this.#directories.set('', { found, isIgnored: false, isIgnoredByGit: false });
    const unlisted = ({ path }: { path: string }, error: Error): void => {
      if (!this.#directories.get(path)?.isIgnored || !hasCode(error, 'EACCES', 'EPERM'))
        throw error;
    };
    await runAsync(walkByLevel(guard, { unlisted }, (level) => settled(this.#judge(level))));

    const isKept = ({ path }: LevelEntry): boolean => !this.#isInGitDir(path);
    this.pinned = await runAsync(measure(guard, this.#pinned.filter(isKept)));
    const readable = await runAsync(this.#readable(this.#ignored.filter(isKept)));
    this.ignored = await runAsync(measure(guard, readable));
  }

  #isInGitDir(path: string): boolean {
    return this.gitDirs.some((top) => isAtOrBeneath(path, top));
  }

  /** What is ignored may be another user's, as a database's files are. */
  *#readable(entries: LevelEntry[]): Task<LevelEntry[]> {
    const { guard } = this.repositories.source;
    const readable: LevelEntry[] = [];
    yield* direct.each(
      entries,
      ({ path, type }) => direct.access(guard, path, type === 'd' ? R_OK | X_OK : R_OK),
      (entry, outcome) => hasCode(outcome, 'EACCES', 'EPERM') || readable.push(entry),
    );
    return readable;
  }

  async #enter(path: string, repository: Repository): Promise<Found> {
    const { source } = this.repositories;
    const prefix = repository.pathOf(under(source.real, path));
    const { texts, lines, elsewhere } = await repository.patternsAbove('ignore', prefix);
    for (const each of this.input.ignore === 'git' ? texts : [])
      this.#checkPatterns(each, `an ignore file of ${repository.workTree}`);
    const found: Found = {
      path,
      repository,
      prefix,
      excludes: lines.join('\n'),
      elsewhere,
      ignoresCase: repository.settings.isOn('core.ignorecase'),
      tracked: [],
      frozen: [],
      ignored: [],
    };
    const start = prefix && `${prefix}/`;
    const pace = new Pace();
    for (const [inner, { isSubmodule, isFrozen }] of await repository.tracked()) {
      if (pace.isDue) await runAsync(pace.pause());
      if (!inner.startsWith(start)) continue;
      const each = joinPaths(path, inner.slice(start.length));
      (isSubmodule ? this.#trackedDirectories : this.#trackedFiles).add(each);
      found.tracked.push(each);
      if (isFrozen) found.frozen.push(each);
    }
    for (const each of directoriesAbove(found.tracked)) this.#trackedDirectories.add(each);
    for (const real of Object.values(repository.location)) {
      const inner = source.pathOf(real);
      if (inner && !isInDotGit(inner) && !this.gitDirs.includes(inner)) this.gitDirs.push(inner);
    }
    this.found.push(found);
    return found;
  }

  /** git matches nothing with such a file, so all that it was meant to keep out would be pinned. */
  #checkPatterns(text: string, where: string): void {
    const fault = text.includes('\0')
      ? 'is saved as UTF-16'
      : !text.includes('\n') && /\r[^\r]/.test(text) && 'ends its lines with CR alone';
    if (fault)
      throw invalidManifest(
        `inputs.${this.tracker.input}.ignore`,
        `is "git", but ${where} ${fault}, which git does not read. Save it as UTF-8, with LF or CRLF`,
      );
  }

  /** Takes in a `.git` or an ignore file. */
  async #notice({ path, parent, name, type }: LevelEntry): Promise<void> {
    const directory = this.#directories.get(parent) as Directory;
    const { input, repositories } = this;
    if (directory.isIgnored) return;
    if (name === DOT_GIT) {
      const isWanted = input.ignore === 'git' || !this.scope.at(path).denied;
      if (!isWanted || directory.found?.path === parent) return;
      const repository = await repositories.at(this.workshop, parent);
      if (!repository) return;
      directory.found = await this.#enter(parent, repository);
      directory.isIgnoredByGit = false;
    } else if (type !== 'd' && (directory.found || input.ignore === 'git')) {
      // This also refuses a FIFO of that name, on which git would wait for ever.
      const text = await runAsync(textIn(repositories.source.guard, path));
      if (text === undefined || input.ignore !== 'git') return;
      this.#checkPatterns(text, JSON.stringify(path));
      this.ignoreFiles.push([parent, text]);
      if (!directory.found) this.#plain.add(parent, text);
    }
  }

  /** Those of the entries that git ignores, where it does not ignore their directory. */
  async #askGit(entries: readonly LevelEntry[]): Promise<Set<string>> {
    const ignored = new Set<string>();
    const asked = new Map(this.found.map((found): [Found, string[]] => [found, []]));
    for (const entry of entries) {
      const { found, isIgnored, isIgnoredByGit } = this.#directories.get(entry.parent) as Directory;
      const tracked = entry.type === 'd' ? this.#trackedDirectories : this.#trackedFiles;
      if (isIgnored || isIgnoredByGit || tracked.has(entry.path)) continue;
      if (found) asked.get(found)?.push(entry.path);
      else if (this.#plain.ignores(entry)) ignored.add(entry.path);
    }
    for (const [found, paths] of asked) {
      const skip = found.path ? found.path.length + 1 : 0;
      const inner = paths.map((path) => joinPaths(found.prefix, path.slice(skip)));
      const named = await found.repository.ignored(inner);
      for (const path of paths.filter((_, i) => named.has(inner[i] as string))) {
        ignored.add(path);
        found.ignored.push(path);
      }
    }
    return ignored;
  }

  async #judge(level: LevelEntry[]): Promise<Set<string>> {
    const { input } = this;
    for (const entry of level)
      if (entry.name === DOT_GIT || entry.name === IGNORE_FILE) await this.#notice(entry);
    // The copy of an environment is rewritten for its new place, which must not count as a change.
    for (const path of input.editable ? virtualenvsAmong(level) : []) {
      const directory = this.#directories.get(path) as Directory;
      if (directory.isIgnored || this.#trackedDirectories.has(path)) continue;
      directory.isIgnored = true;
      this.virtualenvs.push(path);
    }
    const entries = level.filter(
      (entry) => !isInDotGit(entry.name) && this.#admits(entry) && !this.#isInGitDir(entry.path),
    );
    const byGit = await this.#askGit(entries);
    const entered = new Set<string>();
    for (const entry of entries) {
      const parent = this.#directories.get(entry.parent) as Directory;
      const isIgnoredByGit = parent.isIgnoredByGit || byGit.has(entry.path);
      const isIgnored =
        parent.isIgnored || (input.ignore === 'git' ? isIgnoredByGit : this.#byGlobs(entry));
      const isWithheld = isIgnored && !input.secrets && isSecret(entry);
      this.hasSecrets ||= isWithheld;
      if (isWithheld || (isIgnored && !input.editable)) continue;
      this.tracker.count();
      (isIgnored ? this.#ignored : this.#pinned).push(entry);
      if (entry.type !== 'd') continue;
      this.#directories.set(entry.path, { found: parent.found, isIgnored, isIgnoredByGit });
      entered.add(entry.path);
    }
    return entered;
  }
}
