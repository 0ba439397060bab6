// A run's directory as its controller sees it, and the staging directories beside it.
import { hash } from 'node:crypto';
import { hasCode, systemError } from '../../errors.js';
import { syncDirectory } from '../../files/place.js';
import { writeAtomic } from '../../files/write.js';
import { readFile } from '../../guard/contents.js';
import { mkdir } from '../../guard/entries.js';
import { ifPresent } from '../../guard/failure.js';
import { Guard } from '../../guard/guard.js';
import { list } from '../../guard/listing.js';
import { rename } from '../../guard/naming.js';
import { Route } from '../../guard/route.js';
import type { Scope } from '../../guard/scope.js';
import { under } from '../../guard/spelling.js';
import { runAsync, type Task } from '../../native/task.js';
import { inDirectory, reclaimAlong, typeAt } from '../../tree/entry.js';
import { discard, removeDirectory } from '../../tree/remove.js';
import { Journal } from '../journal/journal.js';
import { newKey, rulesOf, scopeOf } from '../manifest/manifest.js';
import type { PinnedManifest } from '../manifest/types.js';
import type { Context } from './context.js';
import { corrupt, FORMAT, parseStored } from './format.js';
import type { RunRecord } from './record.js';
import { StatIndex } from './stat-index.js';
import { isForeign, isSuperseded, STATE, type State, writeState } from './state.js';

export const MANIFEST = 'manifest.json';
export const PARTS = ['inputs', 'outputs', 'work'];

/**
 * A whole run, the outputs to deliver, a new pin, a branch, or a directory on its way out. Only the
 * run's holder makes these.
 */
const PURPOSES = ['run', 'out', 'pin', 'git', 'old'] as const;
type Purpose = (typeof PURPOSES)[number];

export function stagingName(purpose: Purpose, id: string): string {
  return `.staging-${purpose}-${id}`;
}

export function idOfStaging(name: string): string | undefined {
  return /^\.staging-[a-z]+-(.+)$/s.exec(name)?.[1];
}

export function parseManifest(text: string, id: string): PinnedManifest {
  const what = `The ${MANIFEST} of run "${id}"`;
  return parseStored<PinnedManifest>(text, what, ({ inputs, outputs }) => !!inputs && !!outputs);
}

export function* namesIn(guard: Guard, path = '.'): Task<string[]> {
  return (yield* ifPresent(list(new Route(guard, 'read', 'scandir', path))))?.names ?? [];
}

export function strangeCopy(id: string): Error {
  const message = `The ${STATE} of run "${id}" and its record disagree about its directory, so one of them is damaged.`;
  return corrupt(message, { id });
}

export class RunDirectory {
  /** What the agent's rules say of the directory. */
  readonly scope: Scope;
  /** The same without the rule that keeps every `.git` read-only. */
  readonly manifestScope: Scope;
  readonly journal: Journal;
  manifest: PinnedManifest;

  /** `guard` has no rules, and the caller closes it. */
  constructor(
    readonly guard: Guard,
    public manifestText: string,
    public state: State,
    readonly id: string,
    readonly index = new StatIndex(guard),
  ) {
    this.manifest = parseManifest(manifestText, id);
    this.journal = new Journal(guard, id);
    this.scope = scopeOf(rulesOf(this.manifest));
    this.manifestScope = scopeOf(rulesOf({ ...this.manifest, allowGitWrites: true }));
  }

  /** Opens the directory here, if it has the run's newest work. `prepare` may repair it first. */
  static async open(
    context: Context,
    record: RunRecord,
    prepare?: (guard: Guard, record: RunRecord) => Task<void>,
  ): Promise<RunDirectory | undefined> {
    const { id } = record;
    const state = await context.readState(id);
    if (!state && (await context.runs.run((runs) => namesIn(runs, id))).length)
      throw corrupt(`The directory of run "${id}" has lost its ${STATE}.`, { id });
    if (!state || isSuperseded(state, record) || isForeign(state, record, context.sharedStore))
      return undefined;
    if (state.copy !== record.copy) throw strangeCopy(id);
    const guard = await openIn(context, id);
    try {
      if (prepare) await runAsync(prepare(guard, record));
      // A restore that has just been finished brings its progress with it.
      const current = (prepare && (await context.readState(id))) ?? state;
      const text = await runAsync(ifPresent(readFile(guard, MANIFEST, {}, 'utf8')));
      const run = new RunDirectory(guard, text ?? '', current, id);
      if (prepare && run.manifestHash !== record.manifest)
        throw corrupt(`The ${MANIFEST} of run "${id}" has been changed.`, { id });
      return run;
    } catch (error) {
      guard.close();
      throw error;
    }
  }

  /** Makes a staged directory, whose other contents are complete, a new copy of its run. */
  static async complete(
    context: Context,
    stage: Guard,
    id: string,
    manifestText: string,
    more: Pick<State, 'status' | 'progress'>,
  ): Promise<RunDirectory> {
    const state: State = { format: FORMAT, copy: newKey(), store: context.sharedStore, ...more };
    await runAsync(writeAtomic(stage, MANIFEST, manifestText));
    await runAsync(writeState(stage, '.', state));
    return new RunDirectory(stage, manifestText, state, id);
  }

  get manifestHash(): string {
    return hash('sha256', this.manifestText);
  }

  setManifest(text: string): void {
    this.manifest = parseManifest(text, this.id);
    this.manifestText = text;
  }

  async save(change: Partial<State>): Promise<void> {
    const state: State = { ...this.state, ...change, format: FORMAT };
    await runAsync(writeState(this.guard, '.', state));
    this.state = state;
  }

  /** Gives a staged directory its run's name, and opens it there. */
  async moveIn(context: Context): Promise<RunDirectory> {
    const { id } = this;
    this.guard.close();
    await context.runs.run(function* (runs) {
      yield* rename(runs, stagingName('run', id), id, { exclusive: true });
      yield* syncDirectory(runs);
    });
    const guard = await openIn(context, id);
    this.index.moveTo(guard);
    return new RunDirectory(guard, this.manifestText, this.state, id, this.index);
  }
}

/** A guard of its own, since a sub-guard would end with its folder's use. */
function openIn(context: Context, name: string): Promise<Guard> {
  return context.runs.run(function* (runs) {
    const path = under(runs.path, name);
    if ((yield* typeAt(runs, name)) !== 'd')
      throw systemError('ENOTDIR', { syscall: 'open', path });
    return Guard.open(path, null);
  });
}

/** Runs `work` on an empty directory that no agent can reach, and removes what is left of it. */
export async function withStaging<T>(
  context: Context,
  id: string,
  purpose: Purpose,
  work: (stage: Guard) => Promise<T>,
): Promise<T> {
  const name = stagingName(purpose, id);
  await context.runs.run(function* (runs) {
    yield* discard(runs, name);
    yield* mkdir(runs, name, 0o700);
  });
  const stage = await openIn(context, name);
  try {
    return await work(stage);
  } finally {
    stage.close();
    // What cannot be removed now is removed with the run.
    await context.runs.run((runs) => discard(runs, name)).catch(() => {});
  }
}

export function clearStaging(context: Context, id: string): Promise<void> {
  return context.runs.run(function* (runs) {
    for (const purpose of PURPOSES) yield* discard(runs, stagingName(purpose, id));
  });
}

function* empty(run: Guard): Task<void> {
  const failures: unknown[] = [];
  for (const name of yield* namesIn(run)) {
    try {
      if (name !== STATE) yield* discard(run, name);
    } catch (error) {
      failures.push(error);
    }
  }
  const [failure] = failures;
  if (hasCode(failure, 'EXDEV', 'EBUSY'))
    (failure as Error).message += ': it is a mount, which is never entered. Unmount it';
  if (failure) throw failure;
  // Last, so that the reaper can tell which run a half-removed directory belongs to.
  yield* discard(run, STATE);
}

/** Removes a run's directory where it lies. */
export async function removeRunDirectory(context: Context, id: string): Promise<void> {
  await context.runs.run(function* (runs) {
    if ((yield* typeAt(runs, id)) !== 'd') return;
    yield* reclaimAlong(runs, id);
    yield* inDirectory(runs, id, empty);
    yield* removeDirectory(runs, id);
  });
}
