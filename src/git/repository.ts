// A repository that is not ours, seen through a copy of its refs and index.
import { join } from 'node:path';
import * as direct from '../guard/direct.js';
import type { Guard } from '../guard/guard.js';
import { isWithin, pathFrom, withSlashes } from '../guard/spelling.js';
import type { Task } from '../native/task.js';
import { type Location, locate, objectDirsOf, type Reach } from './locate.js';
import { IGNORE_FILE } from './names.js';
import { OwnDirectory, type Workshop } from './own-directory.js';
import { attributesBelow, ignoresBelow } from './patterns.js';
import type { Git } from './program.js';
import { entriesOf, onDirectory, realIfPresent, textAt, textIn } from './reading.js';
import { Settings } from './settings.js';

export const INDEX_FILES = /^(?:index|sharedindex\.\w+)$/;
export const GITLINK = '160000';
const LINKED = 'worktrees/linked';
// Only a rule for every name matches this one.
const ANY_NAME = '?';

/** An entry of the index. */
interface Tracked {
  isSubmodule: boolean;
  /** git has been told not to look at it: skip-worktree or assume-unchanged. */
  isFrozen: boolean;
}

/** The patterns that hold for a whole repository, lowest precedence first. */
interface Patterns {
  text: string;
  /** Files elsewhere on the host that the repository names. Their text is never shown or stored. */
  elsewhere: string[];
}

/** Copies HEAD and the refs of a git directory. */
export function* takeRefs(mirror: OwnDirectory, from: Guard, into = ''): Task<void> {
  yield* mirror.take(from, /^(?:HEAD|refs(?:\/.+)?|reftable(?:\/.+)?)$/s, into);
  // `git gc` writes this file before it removes loose refs, so it is read after them.
  yield* mirror.take(from, /^(?:packed-refs|shallow)$/, into);
}

/** An empty repository that is to get another's HEAD and refs. */
export async function makeMirror(...args: Parameters<typeof OwnDirectory.make>) {
  const mirror = await OwnDirectory.make(...args);
  await mirror.run((top) => direct.unlink(top, 'HEAD').run());
  return mirror;
}

export class Repository {
  /** On the mirror, with the real working tree. */
  readonly git: Git;
  /** Where the mirror has the index. */
  readonly indexDir: string;

  private constructor(
    readonly workTree: string,
    readonly location: Location,
    /** Undefined if any of its objects are out of reach. */
    readonly objectDirs: string[] | undefined,
    readonly settings: Settings,
    readonly mirror: OwnDirectory,
    private readonly reach: Reach,
  ) {
    this.indexDir =
      location.gitDir === location.commonDir ? mirror.path : join(mirror.path, LINKED);
    this.git = mirror.workshop.git.on(this.indexDir, workTree);
  }

  /** Undefined if `workTree`, a real path, is not the top of a repository within reach. */
  static async open(workshop: Workshop, workTree: string, reach: Reach) {
    const location = await locate(workshop.git, workTree, reach);
    if (!location) return undefined;
    const settings = await Settings.read(workshop.git, location, workTree);
    const refStorage = settings.get('extensions.refstorage');
    const mirror = await makeMirror(workshop, {
      ...settings.harmless,
      ...(refStorage && { 'extensions.refstorage': refStorage }),
    });
    const { gitDir, commonDir } = location;
    const into = gitDir === commonDir ? '' : LINKED;
    await onDirectory(commonDir, (top) => takeRefs(mirror, top));
    await onDirectory(gitDir, function* (top) {
      if (into) yield* takeRefs(mirror, top, into);
      yield* mirror.take(top, INDEX_FILES, into);
    });
    if (into) await mirror.write(`${into}/commondir`, '../..\n');
    const objectDirs = await objectDirsOf(location, reach);
    await mirror.borrowObjects(objectDirs ?? []);

    const repository = new Repository(workTree, location, objectDirs, settings, mirror, reach);
    const { text, elsewhere } = await repository.patterns('ignore');
    const texts = await Promise.all(elsewhere.map(textAt));
    await mirror.write('info/exclude', [...texts, text].join('\n'));
    return repository;
  }

  /** Whether it tracks nothing in the directory `real`, and ignores all that could lie there. */
  async ignoresWhole(real: string): Promise<boolean> {
    const path = `${this.pathOf(real)}/`;
    // Asking about `path` itself will not do: git reads a blank line that has a space or a CR as
    // an empty pattern, which matches the empty name after a last slash.
    const names = new Set([ANY_NAME, ...(await entriesOf(real)).map(([name]) => name)]);
    const ignored = await this.ignored([...names].map((name) => path + name));
    if (ignored.size < names.size) return false;
    return ![...(await this.tracked()).keys()].some((each) => each.startsWith(path));
  }

  /** The path in this repository of a real path in its working tree. */
  pathOf(real: string): string {
    return withSlashes(pathFrom(this.workTree, real) as string);
  }

  /** The commit that is checked out. Undefined before the first commit. */
  async head(): Promise<string | undefined> {
    const args = ['rev-parse', '--quiet', '--verify', 'HEAD'];
    return (await this.git.text(args, { mayFindNothing: true })) || undefined;
  }

  /** The ref that HEAD names, or "" if it is detached. */
  headRef(): Promise<string> {
    return this.git.text(['symbolic-ref', '-q', 'HEAD'], { mayFindNothing: true });
  }

  #tracked: Promise<Map<string, Tracked>> | undefined;

  tracked(): Promise<Map<string, Tracked>> {
    this.#tracked ??= this.git.fields(['ls-files', '-z', '--stage', '-v']).then((entries) => {
      const tracked = new Map<string, Tracked>();
      for (const entry of entries)
        tracked.set(entry.slice(entry.indexOf('\t') + 1), {
          isSubmodule: entry.startsWith(GITLINK, 2),
          isFrozen: /^[Sa-z]/.test(entry),
        });
      return tracked;
    });
    return this.#tracked;
  }

  /** Those of the paths that the ignore rules name, tracked or not. */
  async ignored(paths: readonly string[]): Promise<Set<string>> {
    if (paths.length === 0) return new Set();
    // Without "./", a name that starts with a colon is a pathspec's magic.
    const input = paths.map((path) => `./${path}`);
    const args = ['check-ignore', '--no-index', '-z', '--stdin'];
    const call = { input, mayFindNothing: true, env: { GIT_FLUSH: '0' } };
    return new Set((await this.git.fields(args, call)).map((path) => path.slice(2)));
  }

  /** The user's file of such patterns, and the repository's own in `info/`. */
  async patterns(kind: 'ignore' | 'attributes'): Promise<Patterns> {
    const { commonDir } = this.location;
    const own = {
      path: join(commonDir, 'info', kind === 'ignore' ? 'exclude' : kind),
      isLocal: true,
    };
    const found: Patterns = { text: '', elsewhere: [] };
    for (const { path, isLocal } of [this.settings.patternFile(kind), own]) {
      const real = realIfPresent(path);
      if (real === undefined) continue;
      const isNear = [this.workTree, commonDir].some((top) => isWithin(real, top));
      if (!isLocal || (isNear && !this.reach.isBarred(real)))
        found.text += `${(await textAt(real))?.replace(/^\uFEFF/, '') ?? ''}\n`;
      else if (this.reach.followsBack) found.elsewhere.push(real);
    }
    return found;
  }

  /**
   * The patterns that reach the directory `prefix` from outside it: the `texts` that they come from,
   * and the `lines` that would say the same there.
   */
  async patternsAbove(kind: 'ignore' | 'attributes', prefix: string) {
    const [file, below] =
      kind === 'ignore' ? [IGNORE_FILE, ignoresBelow] : ['.gitattributes', attributesBelow];
    const names = prefix.split('/').filter(Boolean);
    const { text, elsewhere } = await this.patterns(kind);
    const found = { texts: [text], lines: below(text, names), elsewhere };
    await onDirectory(this.workTree, function* (top) {
      for (let depth = 0; depth < names.length; depth++) {
        const text = yield* textIn(top, [...names.slice(0, depth), file].join('/'));
        if (!text) continue;
        found.texts.push(text);
        found.lines = found.lines.concat(below(text, names.slice(depth)));
      }
    });
    return found;
  }
}
