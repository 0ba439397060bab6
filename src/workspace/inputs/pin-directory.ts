// Pinning a directory: its files, a repository for each of the source's, and the record of both.
import { posix, resolve } from 'node:path';
import { together } from '../../concurrency.js';
import { clone, cloneShared } from '../../git/clone.js';
import { DOT_GIT } from '../../git/names.js';
import type { Workshop } from '../../git/own-directory.js';
import { Git, GitError } from '../../git/program.js';
import { mkdir, mkdirs } from '../../guard/entries.js';
import type { Guard } from '../../guard/guard.js';
import type { Scope } from '../../guard/scope.js';
import { runAsync, settled, type Task } from '../../native/task.js';
import { copyTree } from '../../tree/duplicate.js';
import { inDirectory, joinPaths } from '../../tree/entry.js';
import { FEW_ENTRIES, flushTree } from '../../tree/flush.js';
import { hashEntries, type Leaf } from '../../tree/hash.js';
import { forEachPaced } from '../../tree/pace.js';
import { discard } from '../../tree/remove.js';
import { stampsOf } from '../../tree/stamps.js';
import { survey } from '../../tree/survey.js';
import { rulesOf, scopeOf, scopeWithoutReserved } from '../manifest/manifest.js';
import { invalidManifest } from '../manifest/schema.js';
import type { Input, PinnedManifest } from '../manifest/types.js';
import { Tracker, UNLIMITED } from '../run/tracker.js';
import type { Watch } from '../run/types.js';
import { type Found, SourceListing } from './listing.js';
import { type Base, emptyRecord, type PinRecord } from './pin-record.js';
import { SourceRepositories } from './repositories.js';
import { type SourceTree, scopeOfInput } from './source.js';
import { relocateVirtualenvs, virtualenvsAmong } from './virtualenv.js';

const SCRATCH = '.rootguard-git';

/** One input on its way into a staged run. */
export interface PinJob {
  stage: Guard;
  manifest: PinnedManifest;
  name: string;
  input: Input;
  watch: Watch;
  /** Is given the hash of each file of a directory, by its path there. */
  hashes?: Map<string, string>;
}

export interface PinnedTree {
  leaves: Leaf[];
  /** The ignored files and links that the editable copy was given. */
  ignored: Leaf[];
  record: PinRecord;
}

/** Gives the pin's files and links. `again` is for bytes that `tracker` has counted already. */
async function copyFiles(
  { stage, manifest, name, input }: PinJob,
  source: Guard,
  listing: SourceListing,
  tracker: Tracker,
  again: Tracker,
): Promise<Leaf[]> {
  tracker.expect([...listing.pinned, ...listing.ignored]);
  const inPin = <T>(use: (pin: Guard) => Task<T>) => inDirectory(stage, `inputs/${name}`, use);
  await runAsync(mkdir(stage, `inputs/${name}`));
  await runAsync(inPin((pin) => copyTree(source, pin, listing.pinned, tracker)));
  // The source may be changing, so the copy is what gets hashed and copied again.
  const copies = await runAsync(inPin(survey));
  function* makeCopy(): Task<void> {
    yield* mkdir(stage, `work/${name}`);
    yield* inDirectory(stage, `work/${name}`, function* (work) {
      yield* inPin((pin) => copyTree(pin, work, copies, again));
      yield* copyTree(source, work, listing.ignored, tracker);
      const from = [source.path, resolve(input.from ?? source.path)];
      const to = resolve(stage.path, '..', manifest.id, 'work', name);
      yield* relocateVirtualenvs(work, virtualenvsAmong(listing.ignored), from, to);
    });
  }
  const hashing = runAsync(inPin((pin) => hashEntries(pin, copies, again.advance)));
  const [leaves] = await together([hashing, input.editable && runAsync(makeCopy())]);
  return leaves;
}

function* hashIgnored(work: Guard, listing: SourceListing, again: Tracker) {
  const ignored = yield* hashEntries(work, listing.ignored, again.advance);
  const stamps = yield* stampsOf(work, ignored);
  return ignored.map((leaf, i) => Object.assign(leaf, { stamp: stamps[i] }));
}

/** Makes the repositories, inner ones first, and gives their tips. */
async function makeRepositories(
  job: PinJob,
  listing: SourceListing,
  scope: Scope,
  files: Set<string>,
) {
  const { stage, manifest, name, input } = job;
  // The names that every root reserves are no secrets, so they do not cost a repository its history.
  const rules = scopeOfInput(scopeWithoutReserved({ deny: manifest.deny }), name);
  const tips: PinRecord['tips'] = [];
  for (const found of listing.found.toReversed()) {
    const { path, repository, prefix } = found;
    if (scope.at(joinPaths(path, DOT_GIT)).denied) continue;
    const inner = (each: string): string => (path === '' ? each : each.slice(path.length + 1));
    // The patterns of a file elsewhere are not the agent's to see, but what they ignored is.
    const named = found.elsewhere.length > 0 ? found.ignored.map(inner) : [];
    const literal = (each: string): string => `/${each.replace(/[\\*?[ ]/g, '\\$&')}`;
    const pin = joinPaths(`inputs/${name}`, path);
    const work = joinPaths(`work/${name}`, path);
    const made = await clone(repository, {
      parent: stage,
      place: input.editable ? work : pin,
      prefix,
      excludes: [found.excludes, ...named.map(literal), ''].join('\n'),
      tracked: found.tracked.filter((each) => files.has(each)).map(inner),
      withheld: found.tracked.filter((each) => scope.at(each).denied).map(inner),
      wantsHistory: input.gitHistory,
      isDenied:
        manifest.deny.length > 0 ? (each) => !!rules.at(joinPaths(path, each)).denied : undefined,
      hasSecrets: listing.hasSecrets,
    });
    const objects = posix.relative(`/${pin}/.git/objects`, `/${work}/.git/objects`);
    if (input.editable) await cloneShared(made.directory, stage, pin, objects);
    if (made.hasHead) files.add(path);
    tips.unshift([path, made.tips]);
  }
  return tips;
}

async function baseOf({ repository, prefix, frozen, ignored }: Found, input: Input): Promise<Base> {
  return {
    commit: (await repository.head()) ?? null,
    prefix,
    objectFormat:
      repository.settings.get('extensions.objectformat') === 'sha256' ? 'sha256' : 'sha1',
    unwanted: [...frozen, ...(input.ignore === 'git' ? [] : ignored)],
  };
}

async function pinWith(workshop: Workshop, job: PinJob, source: SourceTree): Promise<PinnedTree> {
  const { stage, manifest, name, input, watch } = job;
  const scope = scopeOfInput(scopeOf(rulesOf(manifest)), name);
  const tracker = new Tracker('pin', watch, manifest, name);
  const repositories = new SourceRepositories(workshop.git, source, source.reach(scope, input));
  const listing = new SourceListing(repositories, workshop, input, scope, tracker);
  await listing.list();
  const fault = input.ignore === 'git' && (await repositories.fault);
  if (fault)
    throw invalidManifest(`inputs.${name}.ignore`, `is "git" on a repository, which ${fault}`);

  const again = new Tracker('pin', { signal: watch.signal }, UNLIMITED, name);
  const leaves = await copyFiles(job, source.guard, listing, tracker, again);
  const files = new Set<string>();
  await runAsync(forEachPaced(leaves, ({ path }) => files.add(path)));
  const record = { ...emptyRecord(), gitDirs: listing.gitDirs, virtualenvs: listing.virtualenvs };
  if (input.ignore === 'git') {
    record.areas = listing.areas;
    record.ignoreFiles = listing.ignoreFiles;
    record.tracked = listing.found
      .flatMap(({ tracked }) => tracked)
      .filter((path) => !files.has(path) && !scope.at(path).denied);
  }
  // git, the hashing and the disk each wait for something else, so they go side by side.
  const [tips, ignored] = await together([
    makeRepositories(job, listing, scope, files),
    input.editable
      ? runAsync(inDirectory(stage, `work/${name}`, (work) => hashIgnored(work, listing, again)))
      : [],
    input.editable &&
      leaves.length + listing.ignored.length > FEW_ENTRIES &&
      runAsync(flushTree(stage)),
  ]);
  record.tips = tips;
  if (input.editable) {
    const [top] = listing.found;
    if (top?.path === '') record.base = await baseOf(top, input);
    record.autoRun = await repositories.autoRun(listing.found.map(({ path }) => path));
  }
  return { leaves, ignored, record };
}

/** Pins `source` at inputs/NAME in the stage, and at work/NAME if the input is editable. */
export async function pinDirectory(job: PinJob, source: SourceTree): Promise<PinnedTree> {
  const { stage, manifest, name, watch } = job;
  await runAsync(mkdirs(stage, SCRATCH));
  const counter = new Tracker('pin', { signal: watch.signal }, manifest, name);
  const pinIn = (scratch: Guard): Task<PinnedTree> =>
    settled(pinWith({ git: new Git(scratch.path, watch.signal), scratch, counter }, job, source));
  try {
    return await runAsync(inDirectory(stage, SCRATCH, pinIn));
  } catch (cause) {
    if (!(cause instanceof GitError)) throw cause;
    const fault = `has a repository that cannot be read (${cause.message}). Mend it, or leave it behind with deny: [".git"] and without ignore: "git"`;
    throw invalidManifest(`inputs.${name}`, fault);
  } finally {
    await runAsync(discard(stage, SCRATCH));
  }
}
