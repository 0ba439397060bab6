// The reaper: finds every run, and carries out what is due for those that nobody holds.
import { setTimeout as sleep } from 'node:timers/promises';
import { mapLimit, Queue } from '../../concurrency.js';
import { hasCode } from '../../errors.js';
import { checkOptions, invalidOption } from '../../options.js';
import { directoriesIn } from '../../store/local.js';
import { typeAt } from '../../tree/survey.js';
import { checkpoint } from '../checkpoint/checkpoint.js';
import { settleRepin } from '../inputs/repin.js';
import { isId } from '../manifest/manifest.js';
import {
  clearStaging,
  idOfStaging,
  namesIn,
  RunDirectory,
  removeRunDirectory,
} from '../run/directory.js';
import { isoTime } from '../run/format.js';
import { Hold } from '../run/hold.js';
import { type Home, messageOf, type Stored } from '../run/home.js';
import { drain, readObject } from '../run/objects.js';
import { deliveredAt, isLeased, isOurs, type RunRecord } from '../run/record.js';
import { type State, writeState } from '../run/state.js';
import { erase, RUNS_AT_ONCE } from '../runs.js';
import type { Reaped, ReapOptions } from '../types.js';
import { nextFor, type Sighting, type Step, type Verdict } from './retention.js';
import { isSpent, retire } from './retire.js';

const ALIVE: Verdict = { action: 'kept', reason: 'it is in use by a live process' };
const DEBRIS: Verdict = { action: 'removed', reason: 'a crash had left a part of it behind' };
const LONGEST_POLL = 500;
const RETIRING_AT_ONCE = 4;

class Reaping {
  /** Checkpoints and hash checks take memory, so only a few run at once. */
  readonly #lanes = Array.from({ length: RETIRING_AT_ONCE }, () => new Queue());
  #retired = 0;

  constructor(
    readonly home: Home,
    readonly now: number,
    readonly dryRun: boolean,
    /** The ids that the store, runs/, staging directories and locks/ had. */
    readonly seen: Record<'stored' | 'here' | 'staged' | 'locked', Set<string>>,
  ) {}

  async #sight(id: string, record: RunRecord | undefined, isHere: boolean): Promise<Sighting> {
    const { home, now } = this;
    const state = isHere ? await home.readState(id) : undefined;
    return { record, isHere, state, sharedStore: home.sharedStore, now };
  }

  /** Gives the record of a run whose lease has lapsed by `now`, but not yet by the clock. */
  async visit(id: string): Promise<Verdict | Stored | undefined> {
    const { home, seen, now } = this;
    await home.stopping.get(id);
    if (seen.locked.has(id) && (await home.isLocked(id))) return ALIVE;
    const stored = await home.readRecord(id);
    let record = stored?.record;
    if (stored && (await home.isHeldElsewhere(stored.record, Math.min(now, Date.now()))))
      return isLeased(stored.record, now) ? ALIVE : stored;
    if (this.dryRun && record?.status === 'running') {
      if (await home.isLocked(id)) return ALIVE;
      record = { ...record, status: 'crashed', stoppedAt: isoTime(now) };
    }
    const verdict = nextFor(await this.#sight(id, record, seen.here.has(id)));
    const keys =
      !record && seen.stored.has(id) ? await home.collect((store) => store.list(id)) : undefined;
    const hasStrays = keys?.every(isOurs);
    const hasDebris = hasStrays || seen.staged.has(id) || seen.locked.has(id);
    // Some servers list an empty folder for a while, which is not worth a report.
    const isWorthSaying = seen.staged.has(id) || seen.locked.has(id) || (hasStrays && keys?.length);
    const otherwise = isWorthSaying ? DEBRIS : undefined;
    if (this.dryRun || !(verdict?.step || hasDebris)) return verdict ?? otherwise;
    return Hold.during(home, id, { now }, async (hold) => {
      await clearStaging(home, id);
      if (hasStrays && !hold.record) await this.#clearStrays(hold, keys?.length ?? 0);
      return (await this.#tend(hold)) ?? otherwise;
    });
  }

  async #clearStrays(hold: Hold, count: number): Promise<void> {
    if (count === 0) return hold.home.ask((store) => store.deleteRecord(hold.id, ''));
    await hold.update({ removed: true });
    await hold.sweep();
    await hold.deleteRecord();
  }

  async #tend(hold: Hold): Promise<Verdict | undefined> {
    const { home, id } = hold;
    const done: Verdict[] = [];
    for (;;) {
      const isHere = (await home.runs.run((runs) => typeAt(runs, id))) === 'd';
      const sighting = await this.#sight(id, hold.record, isHere);
      const verdict = nextFor(sighting);
      if (verdict) done.push(verdict);
      if (!verdict?.step) break;
      await this.#take(verdict.step, hold, sighting.state);
    }
    const action = done.findLast((verdict) => verdict.action !== 'kept')?.action ?? 'kept';
    const reasons = new Set(done.map(({ reason }) => reason));
    return done.length > 0 ? { action, reason: [...reasons].join('; ') } : undefined;
  }

  async #take(step: Step, hold: Hold, state: State | undefined): Promise<unknown> {
    const { home, id } = hold;
    switch (step) {
      case 'markSuperseded': {
        const marked = { ...(state as State), supersededAt: isoTime(this.now) };
        return home.runs.run((runs) => writeState(runs, id, marked));
      }
      case 'retire':
        return this.#lanes[this.#retired++ % RETIRING_AT_ONCE]?.add(() => this.#retire(hold));
      case 'discard':
        return removeRunDirectory(home, id);
      case 'erase':
        return erase(hold);
      case 'markCrashed':
        // A hold's first write does that.
        await hold.update();
        return hold.sweep();
      case 'expireDelivery':
        await hold.update(({ delivery }) => ({
          delivery: delivery && { ...delivery, expired: true },
        }));
        return hold.sweep();
      case 'expireCheckpoint':
        await hold.update({ checkpoint: null });
        return hold.sweep();
    }
  }

  async #retire(hold: Hold): Promise<void> {
    const { home, id } = hold;
    const record = hold.record as RunRecord;
    const run = await RunDirectory.open(home, record, settleRepin);
    // Only an empty directory gets this far without being the run's.
    if (!run) return removeRunDirectory(home, id);
    try {
      const { delivery } = record;
      for (const file of delivery && !delivery.expired ? delivery.files : [])
        await drain(readObject(home, deliveredAt(id, delivery?.key ?? '', file.name), file));
      const spent = await isSpent(run, record);
      if (!spent) await checkpoint(hold, run, { now: this.now, isLast: true });
      await retire(hold, run, spent);
    } finally {
      run.guard.close();
    }
  }

  /** A `now` in the future proves no owner dead, so this waits for a renewal or a real lapse. */
  async outwait(stored: Stored): Promise<Verdict | undefined> {
    const { record, version } = stored;
    while (isLeased(record, Date.now())) {
      await sleep(Math.min(LONGEST_POLL, (this.home.lease ?? LONGEST_POLL) / 4));
      if ((await this.home.readRecord(record.id))?.version !== version) return ALIVE;
    }
    const found = await this.visit(record.id);
    return found && 'record' in found ? ALIVE : found;
  }
}

function failed(error: unknown): Verdict {
  return hasCode(error, 'workspace_busy') ? ALIVE : { action: 'failed', reason: messageOf(error) };
}

export function reap(home: Home, options: ReapOptions = {}): Promise<Reaped[]> {
  checkOptions(options, ['dryRun', 'now'], 'reap');
  const { dryRun = false, now = new Date() } = options;
  if (typeof dryRun !== 'boolean') throw invalidOption('dryRun', 'true or false');
  if (!(now instanceof Date) || Number.isNaN(now.getTime()))
    throw invalidOption('now', 'a valid Date');
  return home.throughout(async () => {
    const directories = await home.runs.run(directoriesIn);
    const seen = {
      here: new Set(directories),
      staged: new Set(directories.flatMap((name) => idOfStaging(name) ?? [])),
      locked: new Set(await home.locks.run(namesIn)),
      stored: new Set(await home.collect((store) => store.ids())),
    };
    const ids = [...new Set(Object.values(seen).flatMap((some) => [...some]))].filter(isId).sort();
    const reaping = new Reaping(home, now.getTime(), dryRun, seen);
    const first = await mapLimit(ids, RUNS_AT_ONCE, (id) => reaping.visit(id).catch(failed));
    const verdicts = await Promise.all(
      first.map((found) =>
        found && 'record' in found ? reaping.outwait(found).catch(failed) : found,
      ),
    );
    return verdicts.flatMap((verdict, i) =>
      verdict ? [{ id: ids[i] as string, action: verdict.action, reason: verdict.reason }] : [],
    );
  });
}
