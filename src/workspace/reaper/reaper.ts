// The reaper: finds every run, and carries out what is due for those that nobody holds.
import { setTimeout as sleep } from 'node:timers/promises';
import { mapLimit, Queue } from '../../concurrency.js';
import { hasCode } from '../../errors.js';
import { directoriesIn } from '../../guard/listing.js';
import { BOOLEAN, kind, readOptions } from '../../options.js';
import { typeAt } from '../../tree/entry.js';
import { isId } from '../manifest/manifest.js';
import { recover } from '../recover.js';
import { Claim } from '../run/claim.js';
import type { Context } from '../run/context.js';
import {
  clearStaging,
  idOfStaging,
  namesIn,
  RunDirectory,
  removeRunDirectory,
} from '../run/directory.js';
import { isoTime } from '../run/format.js';
import { despiteFullDisk, isDiskFull, usingReserve } from '../run/full-disk.js';
import { drain, readObject } from '../run/objects.js';
import { listObjects, sweep } from '../run/publish.js';
import { deliveredAt, isLeased, objectsOf, type RunRecord } from '../run/record.js';
import { type State, writeState } from '../run/state.js';
import { messageOf, type VersionedRecord } from '../run/store-client.js';
import { erase } from './erase.js';
import { nextFor, type Observation, type Step, type Verdict } from './retention.js';
import { retire } from './retire.js';
import type { Reaped, ReapOptions } from './types.js';

const ALIVE: Verdict = { action: 'kept', reason: 'it is in use by a live process' };
const DEBRIS: Verdict = { action: 'removed', reason: 'a crash had left a part of it behind' };
const LONGEST_POLL = 500;
const RUNS_AT_ONCE = 16;
const RETIRING_AT_ONCE = 4;
const OPTIONS = {
  dryRun: BOOLEAN,
  now: kind('a valid Date', (value) => value instanceof Date && !Number.isNaN(value.getTime())),
};

/** Changes the record and deletes what it then no longer needs. A full disk reverses that order. */
async function expire(
  claim: Claim,
  change: (record: RunRecord) => Partial<RunRecord>,
): Promise<void> {
  const record = claim.record as RunRecord;
  const needed = objectsOf({ ...record, ...change(record) });
  const expired = [...objectsOf(record)].filter((key) => !needed.has(key));
  await despiteFullDisk(
    () => claim.update(change),
    () => claim.context.store.call((store) => store.delete(expired)),
  );
  await sweep(claim);
}

class Reaping {
  /** Checkpoints and hash checks take memory, so only a few run at once. */
  readonly #lanes = Array.from({ length: RETIRING_AT_ONCE }, () => new Queue());
  #retired = 0;

  constructor(
    readonly context: Context,
    readonly now: number,
    readonly dryRun: boolean,
    /** The ids that the store, runs/, staging directories and locks/ had. */
    readonly seen: Record<'stored' | 'here' | 'staged' | 'locked', Set<string>>,
  ) {}

  async #observe(id: string, record: RunRecord | undefined, isHere: boolean): Promise<Observation> {
    const { context, now } = this;
    const state = isHere ? await context.readState(id) : undefined;
    const hasObjects =
      !record && this.seen.stored.has(id) && (await listObjects({ context, id })).length > 0;
    return { record, isHere, state, hasObjects, sharedStore: context.sharedStore, now };
  }

  /** Gives the record of a run whose lease has lapsed by `now`, but not yet by the clock. */
  async visit(id: string): Promise<Verdict | VersionedRecord | undefined> {
    const { context, seen, now } = this;
    await context.stopping.get(id);
    if (seen.locked.has(id) && (await context.isLocked(id))) return ALIVE;
    const stored = await context.store.readRecord(id);
    let record = stored?.record;
    if (stored && (await context.isHeldElsewhere(stored.record, Math.min(now, Date.now()))))
      return isLeased(stored.record, now) ? ALIVE : stored;
    if (this.dryRun && record?.status === 'running') {
      if (await context.isLocked(id)) return ALIVE;
      record = { ...record, status: 'crashed', stoppedAt: isoTime(now) };
    }
    const verdict = nextFor(await this.#observe(id, record, seen.here.has(id)));
    const hasDebris = seen.staged.has(id) || seen.locked.has(id);
    const otherwise = hasDebris ? DEBRIS : undefined;
    // A store may list a folder that has neither a record nor an object.
    const mayBeEmpty = !record && seen.stored.has(id) && verdict?.action !== 'failed';
    if (this.dryRun || !(verdict?.step || hasDebris || mayBeEmpty)) return verdict ?? otherwise;
    return Claim.during(context, id, { now }, async (claim) => {
      await clearStaging(context, id);
      const isEmpty =
        mayBeEmpty &&
        !claim.record &&
        (await context.store.collect((store) => store.list(id))).length === 0;
      if (isEmpty) await context.store.call((store) => store.deleteRecord(id, ''));
      return (await this.#takeDueSteps(claim)) ?? otherwise;
    });
  }

  async #takeDueSteps(claim: Claim): Promise<Verdict | undefined> {
    const { context, id } = claim;
    const done: Verdict[] = [];
    for (;;) {
      const isHere = (await context.runs.run((runs) => typeAt(runs, id))) === 'd';
      const observation = await this.#observe(id, claim.record, isHere);
      const verdict = nextFor(observation);
      if (verdict) done.push(verdict);
      if (!verdict?.step) break;
      await this.#take(verdict.step, claim, observation.state);
    }
    const action = done.findLast((verdict) => verdict.action !== 'kept')?.action ?? 'kept';
    const reasons = new Set(done.map(({ reason }) => reason));
    return done.length > 0 ? { action, reason: [...reasons].join('; ') } : undefined;
  }

  async #take(step: Step, claim: Claim, state: State | undefined): Promise<unknown> {
    const { context, id } = claim;
    switch (step) {
      case 'markSuperseded': {
        const marked = { ...(state as State), supersededAt: isoTime(this.now) };
        return context.runs.run((runs) => writeState(runs, id, marked));
      }
      case 'retire':
        return this.#lanes[this.#retired++ % RETIRING_AT_ONCE]?.add(() => this.#retire(claim));
      case 'discard':
        return removeRunDirectory(context, id);
      case 'erase':
        return erase(claim);
      case 'markCrashed':
        // A claim's first write records the crash.
        await usingReserve(context, id, () => claim.update());
        return sweep(claim);
      case 'expireDelivery':
        return expire(claim, ({ delivery }) => ({
          delivery: delivery && { ...delivery, expired: true },
        }));
      case 'expireCheckpoint':
        return expire(claim, () => ({ checkpoint: null }));
    }
  }

  async #retire(claim: Claim): Promise<void> {
    const { context, id } = claim;
    const record = claim.record as RunRecord;
    const run = await RunDirectory.open(context, record, recover);
    // Only an empty directory gets this far without being the run's.
    if (!run) return removeRunDirectory(context, id);
    try {
      const { delivery } = record;
      for (const file of delivery && !delivery.expired ? delivery.files : [])
        await drain(readObject(context, deliveredAt(id, delivery?.key ?? '', file.name), file));
      await retire(claim, run, { dueAt: this.now });
    } finally {
      run.guard.close();
    }
  }

  /** Waits until the lease is renewed or really lapses, since its holder may be alive whatever `now` says. */
  async waitForLease(stored: VersionedRecord): Promise<Verdict | undefined> {
    const { record, version } = stored;
    while (isLeased(record, Date.now())) {
      await sleep(Math.min(LONGEST_POLL, (this.context.lease ?? LONGEST_POLL) / 4));
      if ((await this.context.store.readRecord(record.id))?.version !== version) return ALIVE;
    }
    const found = await this.visit(record.id);
    return found && 'record' in found ? ALIVE : found;
  }
}

function failed(error: unknown): Verdict {
  return hasCode(error, 'workspace_busy') ? ALIVE : { action: 'failed', reason: messageOf(error) };
}

export function reap(context: Context, options?: ReapOptions): Promise<Reaped[]> {
  const { dryRun = false, now = new Date() } = readOptions(options, OPTIONS, 'reap');
  return context.withFoldersOpen(async () => {
    const directories = await context.runs.run(directoriesIn);
    const seen = {
      here: new Set(directories),
      staged: new Set(directories.flatMap((name) => idOfStaging(name) ?? [])),
      locked: new Set(await context.locks.run(namesIn)),
      stored: new Set(await context.store.collect((store) => store.ids())),
    };
    const ids = [...new Set(Object.values(seen).flatMap((some) => [...some]))].filter(isId).sort();
    const reaping = new Reaping(context, now.getTime(), dryRun, seen);
    const lackedRoom: string[] = [];
    const first = await mapLimit(ids, RUNS_AT_ONCE, (id) =>
      reaping.visit(id).catch((error) => {
        if (isDiskFull(error)) lackedRoom.push(id);
        return failed(error);
      }),
    );
    // The others may have made room meanwhile.
    for (const id of lackedRoom) first[ids.indexOf(id)] = await reaping.visit(id).catch(failed);
    const verdicts = await Promise.all(
      first.map((found) =>
        found && 'record' in found ? reaping.waitForLease(found).catch(failed) : found,
      ),
    );
    return verdicts.flatMap((verdict, i) =>
      verdict ? [{ id: ids[i] as string, action: verdict.action, reason: verdict.reason }] : [],
    );
  });
}
