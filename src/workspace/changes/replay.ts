// Makes the agent's own commits again on a branch of the source, without what may not go there.
import type { BranchBuilder } from '../../git/branch.js';
import { type Blob, type Commit, importRepository, ownCommits } from '../../git/commits.js';
import { DOT_GIT } from '../../git/names.js';
import type { OwnDirectory, Workshop } from '../../git/own-directory.js';
import { GITLINK } from '../../git/repository.js';
import type { Config } from '../../git/settings.js';
import { isClean } from '../../guard/spelling.js';
import { fromBytes } from '../../native/names.js';
import { runAsync } from '../../native/task.js';
import { mergeLines } from '../../text/merge.js';
import { joinPaths, typeAt } from '../../tree/entry.js';
import type { Leaf } from '../../tree/hash.js';
import { pinnedRules } from '../inputs/ignore.js';
import type { Comparison, Difference } from './comparison.js';
import { changeableIn } from './copy.js';
import { SIDES } from './review.js';

const LINK = '120000';

export class Replay {
  /** Every version of a path that the commits hold, for judging. */
  readonly differences: Difference[] = [];
  /** Paths in the commits that are no changes of the copy: protected, ignored, or submodules. */
  readonly excluded = new Set<string>();

  private constructor(
    private readonly mirror: OwnDirectory | undefined,
    private readonly commits: readonly Commit[],
  ) {}

  static async of(comparison: Comparison, workshop: Workshop, config: Config): Promise<Replay> {
    const { baseline, place, differences } = comparison;
    const { run, name, pin, record, leaves, pinned } = baseline;
    const gitDir = `${place}/${DOT_GIT}`;
    const known = new Map(record.tips).get('');
    const mayHaveCommits =
      run.manifest.allowGitWrites && (await runAsync(typeAt(run.guard, gitDir))) === 'd';
    if (!known || !mayHaveCommits) return new Replay(undefined, []);
    const mirror = await importRepository(workshop, config, run.guard, gitDir);
    const replay = new Replay(mirror, await ownCommits(mirror, known));

    const isChangeable = changeableIn(run.scope, name);
    const isIgnored = await runAsync(pinnedRules(pin.ignore, record));
    const changed = new Set([...differences.map(({ path }) => path), ...record.tracked]);
    for (const { path, before, after } of replay.commits.flatMap(({ edits }) => edits)) {
      const entry = { path, type: after?.mode === LINK ? 'l' : 'f' } as const;
      const counts = changed.has(path) || leaves.has(path) || pinned.has(path);
      const isFile = isClean(path) && before?.mode !== GITLINK && after?.mode !== GITLINK;
      if (!isFile || !isChangeable(entry) || (!counts && isIgnored(entry))) {
        replay.excluded.add(path);
        continue;
      }
      const says = after?.mode === LINK && (await mirror.git.blob(after.id));
      const leaf: Leaf = {
        ...entry,
        mode: 0,
        size: 0,
        sha256: '',
        ...(says && { target: fromBytes(says) }),
      };
      replay.differences.push({ path, before: undefined, after: after && leaf });
    }
    return replay;
  }

  /** Where the branch has another version than the commit started from, both edits are kept if they can be. */
  async #merged(builder: BranchBuilder, before: Blob, after: Blob, now: Blob): Promise<Blob> {
    const { git } = this.mirror as OwnDirectory;
    if ([before, after, now].some(({ mode }) => mode === LINK)) return after;
    const theirs = await builder.directory.git.blob(now.id);
    const outcome = mergeLines(await git.blob(before.id), await git.blob(after.id), theirs, SIDES);
    if (outcome.merged === undefined || outcome.conflicts > 0) return after;
    return { mode: after.mode, id: await builder.write(outcome.merged) };
  }

  /** Gives the ids of the commits that it carried in full. */
  async onto(
    builder: BranchBuilder,
    prefix: string,
    skipped: ReadonlySet<string>,
  ): Promise<string[]> {
    const carried: string[] = [];
    for (const [i, { id, author, message, edits }] of this.commits.entries()) {
      const kept = edits.filter(({ path }) => !skipped.has(path));
      await builder.takeBlobs(
        this.mirror as OwnDirectory,
        kept.flatMap(({ after }) => after?.id ?? []),
      );
      const blobs: [string, Blob | undefined][] = [];
      for (const { path, before, after } of kept) {
        const now = builder.files.get(joinPaths(prefix, path));
        const hasMoved = before && after && now && now.id !== before.id && now.id !== after.id;
        blobs.push([
          joinPaths(prefix, path),
          hasMoved ? await this.#merged(builder, before, after, now) : after,
        ]);
      }
      await builder.set(blobs);
      await builder.commit(message, author);
      if (kept.length === edits.length && carried.length === i) carried.push(id);
    }
    return carried;
  }
}
