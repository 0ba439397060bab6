// Writes a plan to an input's source. All new contents are there before anything is deleted.
import { mapLimit } from '../../concurrency.js';
import { makeTemporary, type Temporary } from '../../files/leftovers.js';
import { withLock } from '../../files/lock.js';
import { syncDirectory } from '../../files/place.js';
import { versionConflict } from '../../files/version.js';
import { writeAtomic } from '../../files/write.js';
import * as direct from '../../guard/direct.js';
import type { Guard } from '../../guard/guard.js';
import { temporaryName } from '../../guard/temporary.js';
import { runAsync, type Task } from '../../native/task.js';
import {
  directoriesAbove,
  inDirectory,
  isExecutable,
  joinPaths,
  lastNameOf,
  makeLink,
  parentOf,
  typeAt,
} from '../../tree/entry.js';
import type { Leaf } from '../../tree/hash.js';
import { inheritOwner, makeOwnedDirectories } from '../../tree/owner.js';
import { removeEmpty } from '../../tree/prune.js';
import { discard } from '../../tree/remove.js';
import { nodeAt } from '../../tree/snapshot.js';
import { hashTree } from '../../tree/survey.js';
import { hasSameContent } from '../inputs/pending.js';
import { type Comparison, changesMode } from './comparison.js';
import type { Plan, Step } from './plan.js';

const WRITES_AT_ONCE = 8;

/** The source's own mode, with execute bits changed only if the run changed them. */
function modeFor(step: Step, found: Leaf, after: Leaf): number {
  if (step.before?.type === 'f' && !changesMode(step)) return found.mode;
  return isExecutable(after) ? found.mode | ((found.mode & 0o444) >> 2) : found.mode & ~0o111;
}

export class WriteBack {
  /** The modes of what is deleted, by type. What was moved keeps its mode whatever the umask. */
  readonly #keptModes: Set<string>;
  readonly #directories: Set<string>;
  /** For each directory of the source, where the blocked files beneath it wait. */
  readonly #waiting = new Map<string, Temporary>();
  #drafted = 0;

  /** `check` runs before each step, and throws to stop. */
  constructor(
    private readonly comparison: Comparison,
    private readonly source: Guard,
    private readonly plan: Plan,
    private readonly check: () => void,
  ) {
    const { present, blocking, deletions } = plan;
    const gone = [...blocking, ...deletions].map(({ place }) => place);
    const entries = [...gone, ...directoriesAbove(gone)].flatMap((path) => present.get(path) ?? []);
    this.#keptModes = new Set(entries.map(({ type, mode }) => type + mode));
    this.#directories = new Set(
      [...present.values()].filter(({ type }) => type === 'd').map(({ path }) => path),
    );
  }

  /** The directories that it will make. */
  get newDirectories(): string[] {
    const places = [...this.plan.writes, ...this.plan.blocked].map(({ place }) => place);
    return directoriesAbove(places).filter((path) => !this.#directories.has(path));
  }

  async run(): Promise<void> {
    const { writes, blocked, blocking, deletions, inTheWay } = this.plan;
    await runAsync(this.#makeDirectories(writes));
    await this.#each(writes, (step) => this.#write(step));
    try {
      const drafts = await mapLimit(blocked, 1, (step) => runAsync(this.#draft(step)));
      this.check();
      // From here to the last rename nothing stops for an abort, which would leave a gap.
      await this.#each(
        blocking,
        (step) => this.#replace(step),
        () => {},
      );
      await runAsync(this.#prune(blocking, inTheWay));
      await runAsync(this.#makeDirectories(blocked));
      const drafted = new Map(blocked.map((step, i) => [step, drafts[i] as string]));
      await this.#each(
        blocked,
        (step) => this.#replace(step, drafted.get(step)),
        () => {},
      );
    } finally {
      for (const [parent, { name, file }] of this.#waiting) {
        file.release();
        await runAsync(discard(this.source, joinPaths(parent, name)));
      }
    }
    await this.#each(deletions, (step) => this.#replace(step));
    await runAsync(this.#prune([...blocking, ...deletions], []));
  }

  #each(steps: Step[], act: (step: Step) => Task<void>, check = this.check): Promise<unknown> {
    return mapLimit(steps, WRITES_AT_ONCE, async (step) => {
      check();
      await runAsync(act(step));
      this.comparison.baseline.advance(step.path, step.after);
    });
  }

  /** Removes the directories that deletions have emptied, unless the copy still has them. */
  *#prune(deletions: readonly Step[], others: readonly string[]): Task<void> {
    const { tree } = this.comparison.listing;
    const emptied = directoriesAbove(deletions.map(({ path }) => path)).filter(
      (path) => nodeAt(tree, path)?.type !== 'd',
    );
    yield* removeEmpty(this.source, [...others, ...emptied].sort().reverse());
    for (const path of [...others, ...emptied]) this.#directories.delete(path);
  }

  *#makeDirectories(steps: readonly Step[]): Task<void> {
    const { source, comparison } = this;
    for (const path of directoriesAbove(steps.map(({ place }) => place)).reverse()) {
      if (this.#directories.has(path) || (yield* typeAt(source, path)) === 'd') continue;
      const inCopy = yield* direct
        .stat(comparison.baseline.run.guard, `${comparison.place}/${path}`)
        .run();
      const mode = (inCopy.mode & 0o777) | 0o700;
      yield* direct.mkdir(source, path, mode).run();
      yield* this.#finish(path, 'd', mode);
      yield* syncDirectory(source, parentOf(path));
      this.#directories.add(path);
    }
  }

  /** Gives a new entry its owner, and the mode that it had if it was moved. */
  *#finish(place: string, type: string, mode: number): Task<void> {
    const { source } = this;
    yield* inheritOwner(source, place);
    if (type === 'l' || !this.#keptModes.has(type + mode)) return;
    const has = (yield* direct.stat(source, place).run()).mode;
    // A disk without modes refuses.
    if ((has & 0o777) !== mode) yield* direct.chmod(source, place, (has & 0o2000) | mode).attempt();
  }

  *#writeFile(place: string, after: Leaf, old?: Leaf, forceMode?: number): Task<void> {
    const { baseline } = this.comparison;
    const options = { ifVersion: old?.sha256 ?? null, mode: after.mode | 0o400, forceMode };
    yield* inDirectory(this.source, parentOf(place), function* (parent) {
      const bytes = baseline.placeFor(after.sha256);
      const file = yield* direct.open(baseline.run.guard, bytes, { read: true }).run();
      yield* file.closeAfter(writeAtomic(parent, lastNameOf(place), file, options));
    });
  }

  *#write(step: Step): Task<void> {
    const { place, found } = step;
    const after = step.after as Leaf;
    const forceMode = found && after.type === 'f' ? modeFor(step, found, after) : undefined;
    if (hasSameContent(found, after) && (forceMode ?? found?.mode) === found?.mode) return;
    if (after.target === undefined) {
      yield* this.#writeFile(place, after, found, forceMode);
    } else {
      const draft = joinPaths(parentOf(place), temporaryName());
      yield* this.#replace(step, draft, () => makeLink(this.source, draft, after.target as string));
    }
    if (!found || after.type === 'l') yield* this.#finish(place, after.type, after.mode);
  }

  /** Writes a blocked file under a temporary name, in the nearest directory that is sure to stay. */
  *#draft({ place, after }: Step): Task<string> {
    const { source, plan } = this;
    this.check();
    const stays = (path: string): boolean =>
      this.#directories.has(path) && !plan.inTheWay.includes(path);
    const parent = directoriesAbove([place]).find(stays) ?? '';
    let waiting = this.#waiting.get(parent);
    waiting ??= yield* inDirectory(source, parent, (directory) =>
      makeTemporary(directory, { syscall: 'mkdir', path: directory.path }, 0o700, true),
    );
    this.#waiting.set(parent, waiting);
    // The temporary directory itself is locked, and a write has to lock the one that it writes in.
    const top = `${joinPaths(parent, waiting.name)}/drafts`;
    yield* inheritOwner(source, parentOf(top));
    yield* makeOwnedDirectories(source, top);
    const draft = `${top}/${this.#drafted++}`;
    const leaf = after as Leaf;
    if (leaf.target === undefined) yield* this.#writeFile(draft, leaf);
    else yield* makeLink(source, draft, leaf.target);
    yield* this.#finish(draft, leaf.type, leaf.mode);
    return draft;
  }

  /** Deletes what was found, or renames `draft` over it, unless it has changed since. */
  *#replace({ place, found }: Step, draft?: string, makeDraft?: () => Task<void>): Task<void> {
    const { source } = this;
    if (!found && !draft) return;
    const name = lastNameOf(place);
    yield* inDirectory(source, parentOf(place), function* (parent) {
      yield* withLock(parent, {}, function* () {
        const [now] = yield* hashTree(parent, name, { foreign: true });
        if (!hasSameContent(now, found))
          throw versionConflict(place, found?.sha256 ?? null, now?.sha256 ?? null);
        if (makeDraft) yield* makeDraft();
        yield* (
          draft ? direct.rename(source, draft, parent, name) : direct.unlink(parent, name)
        ).run();
      });
      yield* syncDirectory(parent);
    });
  }
}
