// Puts an editable input's changes on a new branch of its source's repository.
import { RootguardError } from '../../errors.js';
import { BranchBuilder, type NewFile } from '../../git/branch.js';
import type { Blob } from '../../git/commits.js';
import type { Workshop } from '../../git/own-directory.js';
import { GitError } from '../../git/program.js';
import { checkBranch, publishBranch } from '../../git/publish.js';
import { GITLINK, type Repository } from '../../git/repository.js';
import * as direct from '../../guard/direct.js';
import { toBytes } from '../../native/names.js';
import { runAsync, type Task } from '../../native/task.js';
import { kind, readOptions, required, STRING } from '../../options.js';
import { objectId } from '../../text/binary-patch.js';
import { copyOne } from '../../tree/duplicate.js';
import { inDirectory, joinPaths, makeLink, topOf } from '../../tree/entry.js';
import { inBatches, type Leaf, readBatch } from '../../tree/hash.js';
import { hashTree } from '../../tree/survey.js';
import { ignoredByGlobs } from '../inputs/ignore.js';
import type { Base } from '../inputs/pin-record.js';
import { admittedBy, scopeOfInput } from '../inputs/source.js';
import type { Claim } from '../run/claim.js';
import { type RunDirectory, withStaging } from '../run/directory.js';
import { Tracker } from '../run/tracker.js';
import { stillChanging } from './changes.js';
import { type Difference, differs, digestOfDifferences, gitMode } from './comparison.js';
import { Replay } from './replay.js';
import { cannot, REVIEW_OPTIONS, Review } from './review.js';
import type { CommitOptions, Committed } from './types.js';

export function readCommitOptions(options: CommitOptions): CommitOptions {
  const message = kind(
    'text that is not blank and holds no NUL',
    (value) => typeof value === 'string' && value.trim() !== '' && !value.includes('\0'),
  );
  return readOptions(options, { branch: required(STRING), message, ...REVIEW_OPTIONS }, 'commit');
}

/** Paths are relative to the input, except where they go to the builder. */
class Committing {
  /** Submodules and nested repositories. */
  readonly #nested: Set<string>;

  constructor(
    readonly review: Review,
    readonly builder: BranchBuilder,
    readonly base: Base,
  ) {
    const links = [...this.#files()].filter(([, { mode }]) => mode === GITLINK);
    const { repositories = [] } = review.comparison.baseline.pin;
    this.#nested = new Set([...repositories, ...links.map(([path]) => path)]);
  }

  #inner(path: string): string {
    return joinPaths(this.base.prefix, path);
  }

  #files(): Map<string, Blob> {
    const start = this.base.prefix && `${this.base.prefix}/`;
    const all = [...this.builder.files].filter(([path]) => path.startsWith(start));
    return new Map(all.map(([path, blob]) => [path.slice(start.length), blob]));
  }

  /** Those of the paths that only the user's own git can commit. */
  async #unfit(paths: readonly string[]): Promise<Set<string>> {
    const filtered = new Set(await this.builder.filtered(paths.map((path) => this.#inner(path))));
    const isUnfit = (path: string): boolean =>
      filtered.has(this.#inner(path)) || topOf(this.#nested, path) !== undefined;
    return new Set(paths.filter(isUnfit));
  }

  /** The file at `place` in the run, which must still be `leaf`. */
  #newFile(leaf: Leaf, place: string): NewFile {
    const { baseline, signal } = this.review.comparison;
    const { run, name } = baseline;
    return {
      path: this.#inner(leaf.path),
      *write(top, path) {
        if (leaf.target !== undefined) return yield* makeLink(top, path, leaf.target);
        const tracker = new Tracker('check', { signal }, run.manifest, name);
        yield* copyOne(run.guard, place, top, path, tracker);
        yield* direct.chmod(top, path, gitMode(leaf) & 0o777).attempt();
        const [copy] = yield* hashTree(top, path);
        if (copy?.sha256 !== leaf.sha256) throw stillChanging(place);
      },
    };
  }

  /** The pinned files whose bytes are not those of their blobs, or whose mode is another. */
  *#unlike(leaves: readonly Leaf[], files: ReadonlyMap<string, Blob>): Task<Leaf[]> {
    const { run, name } = this.review.comparison.baseline;
    const same = new Set<Leaf>();
    const compare = (leaf: Leaf, bytes: Buffer): void => {
      const id = objectId(bytes, this.base.objectFormat);
      const blob = files.get(leaf.path);
      if (blob?.id === id && blob.mode === gitMode(leaf).toString(8)) same.add(leaf);
    };
    for (const leaf of leaves) if (leaf.target !== undefined) compare(leaf, toBytes(leaf.target));
    yield* inDirectory(run.guard, `inputs/${name}`, function* (pin) {
      for (const some of inBatches(leaves.filter(({ type }) => type === 'f')))
        for (const [leaf, bytes] of yield* readBatch(pin, some)) if (bytes) compare(leaf, bytes);
    });
    return leaves.filter((leaf) => !same.has(leaf));
  }

  /** What git would have committed in the source at the moment of pinning. */
  async uncommitted(): Promise<void> {
    const { builder, review } = this;
    const { run, name, pin, pinned } = review.comparison.baseline;
    const admits = admittedBy(scopeOfInput(run.scope, name), review.source);
    const byGlobs = ignoredByGlobs(pin.ignore);
    const unwanted = new Set(this.base.unwanted);
    const isSeen = (path: string): boolean =>
      topOf(unwanted, path) === undefined &&
      admits({ path, type: 'f' }) &&
      !byGlobs({ path, type: 'f' });
    const files = this.#files();
    const gone = [...files.keys()].filter((path) => !pinned.has(path) && isSeen(path));
    const other = await runAsync(
      this.#unlike(
        [...pinned.values()].filter(({ path }) => isSeen(path)),
        files,
      ),
    );
    const addable = async (leaves: Leaf[]): Promise<NewFile[]> => {
      const unfit = await this.#unfit(leaves.map(({ path }) => path));
      return leaves
        .filter(({ path }) => !unfit.has(path))
        .map((leaf) => this.#newFile(leaf, `inputs/${name}/${leaf.path}`));
    };
    await builder.set(
      gone
        .filter((path) => !topOf(this.#nested, path))
        .map((path) => [this.#inner(path), undefined]),
    );
    // An attribute that has yet to be committed decides about the other files too.
    await builder.add(
      await addable(other.filter(({ path }) => /(?:^|\/)\.gitattributes$/.test(path))),
    );
    await builder.add(await addable(other));
    await builder.commit('Changes that were uncommitted when the run began\n');
  }

  /** Replays the agent's commits and commits the rest. Gives what was left out, and what was carried. */
  async changes(replay: Replay, message: string) {
    const { builder, review } = this;
    const { baseline, differences, place } = review.comparison;
    const { leaves, pinned } = baseline;
    const atPinning = this.#files();
    const { skipped } = await review.judge(replay.differences);
    const applied = [...new Set([...pinned.keys(), ...leaves.keys()])].filter((path) =>
      differs({ path, before: pinned.get(path), after: leaves.get(path) }),
    );
    const edited = [...differences, ...replay.differences].map(({ path }) => path);
    const touched = [...new Set([...applied, ...edited])];
    const unfit = await this.#unfit(touched);
    for (const path of [...unfit, ...replay.excluded]) skipped.add(path);
    const chosen = differences.filter(({ path }) => !skipped.has(path));
    await runAsync(review.refuseMarkers(chosen));
    const carried = await replay.onto(builder, this.base.prefix, skipped);

    const changed = new Map(chosen.map((each): [string, Difference] => [each.path, each]));
    const blobs: [string, Blob | undefined][] = [];
    const files: NewFile[] = [];
    for (const path of touched.filter((each) => !unfit.has(each))) {
      const leaf = changed.has(path) ? changed.get(path)?.after : leaves.get(path);
      const isAsPinned = !differs({ path, before: pinned.get(path), after: leaf });
      blobs.push([this.#inner(path), leaf || isAsPinned ? atPinning.get(path) : undefined]);
      if (!leaf || isAsPinned) continue;
      files.push(
        this.#newFile(leaf, changed.has(path) ? `${place}/${path}` : baseline.placeOf(leaf)),
      );
    }
    await builder.set(blobs);
    await builder.add(files);
    await builder.commit(message.replace(/\n*$/, '\n'));
    for (const each of chosen) carried.push(digestOfDifferences([each]));
    return { skipped, carried };
  }
}

async function repositoryOf(review: Review, workshop: Workshop, base: Base): Promise<Repository> {
  const { repositories, source, comparison } = review;
  const { name } = comparison.baseline;
  const repository = await repositories.around(workshop);
  const fault = await repositories.fault;
  if (fault) throw cannot('committed', name, `that ${fault}`);
  if (repository?.pathOf(source.real) !== base.prefix) {
    const message = `${source.real} is no longer in the repository that was pinned.`;
    throw new RootguardError('version_conflict', message, { path: source.real });
  }
  if (repository.objectDirs) return repository;
  throw cannot(
    'committed',
    name,
    'its repository borrows objects from a directory that gitDirs does not list',
  );
}

async function commitWith(
  claim: Claim,
  review: Review,
  workshop: Workshop,
  options: CommitOptions,
) {
  const { baseline, differences } = review.comparison;
  const { run, name, record } = baseline;
  const { branch, message = `Changes from run ${run.id}` } = options;
  const { base } = record;
  if (record.format === 1)
    throw cannot('committed', name, 'its pin has no record of a commit. Merge it first');
  if (!base) {
    const why =
      'it was pinned with no repository. A directory within one needs ignore: "git", and a .git that leads elsewhere needs gitDirs';
    throw cannot('committed', name, why);
  }
  const repository = await repositoryOf(review, workshop, base);
  await checkBranch(repository, branch);
  const start = base.commit ?? undefined;
  const builder = await BranchBuilder.on(repository, start);
  const committing = new Committing(review, builder, base);
  await committing.uncommitted();
  const replay = await Replay.of(review.comparison, workshop, repository.settings.harmless);
  const { skipped, carried } = await committing.changes(replay, message);
  if (!builder.head) throw cannot('committed', name, 'it has no files');

  await claim.update();
  await publishBranch(repository, builder, start, branch);
  for (const key of carried) baseline.committed.add(key);
  await runAsync(baseline.save());
  const files = differences.filter(({ path }) => !skipped.has(path)).length;
  run.journal.add({ type: 'apply', input: name, files, branch });
  return { branch, commit: builder.head, skipped: [...skipped].sort() };
}

export function commitChanges(
  claim: Claim,
  run: RunDirectory,
  name: string,
  options: CommitOptions,
): Promise<Committed> {
  return Review.during(claim, run, name, 'committed', options, (review) =>
    withStaging(claim.context, run.id, 'git', async (scratch) => {
      const counter = new Tracker('check', { signal: options.signal }, run.manifest, name);
      const workshop = { git: review.repositories.git, scratch, counter };
      try {
        return await commitWith(claim, review, workshop, options);
      } catch (error) {
        throw error instanceof GitError ? cannot('committed', name, error.message) : error;
      }
    }),
  );
}
