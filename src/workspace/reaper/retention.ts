// What is due for a run that nobody holds. This only decides, one step at a time.
import { strangeCopy } from '../run/directory.js';
import { isoTime } from '../run/format.js';
import { isGivenUp, type RunRecord } from '../run/record.js';
import { isForeign, isSuperseded, type State } from '../run/state.js';
import type { Reaped } from './types.js';

// A directory whose record is gone has nothing to say how long it was to be kept.
const ORPHAN_KEEP = 86_400_000;

export interface Observation {
  record: RunRecord | undefined;
  /** Whether runs/ID exists here. */
  isHere: boolean;
  state: State | undefined;
  /** For a run without a record: whether the store has deliveries or checkpoints of it. */
  hasObjects: boolean;
  /** The store's URL, unless it is this directory's own. */
  sharedStore: string | null;
  now: number;
}

export type Step =
  | 'markCrashed'
  | 'markSuperseded'
  | 'retire'
  | 'discard'
  | 'expireDelivery'
  | 'expireCheckpoint'
  | 'erase';

export interface Verdict extends Omit<Reaped, 'id'> {
  step?: Step;
}

const kept = (reason: string, step?: Step): Verdict => ({ action: 'kept', reason, step });

function forSuperseded(state: State, keep: number, now: number): Verdict {
  const why = 'the run has moved on without the directory here';
  const due = (state.supersededAt ? Date.parse(state.supersededAt) : now) + keep;
  if (now >= due) return { action: 'removed', reason: why, step: 'discard' };
  return kept(
    `${why}, which stays until ${isoTime(due)}`,
    state.supersededAt ? undefined : 'markSuperseded',
  );
}

function forStored(record: RunRecord, { sharedStore, now }: Observation): Verdict {
  const { delivery, checkpoint, copy, keep, retain } = record;
  const stoppedAt = Date.parse(record.stoppedAt as string);
  // Work in a directory on another machine gets the time that it would have had in the store.
  const elsewhereUntil =
    copy === null ? 0 : stoppedAt + Math.max(keep, sharedStore ? (retain ?? Infinity) : 0);
  if (checkpoint) {
    const due = Math.max(Date.parse(checkpoint.storedAt) + (retain ?? Infinity), elsewhereUntil);
    if (now >= due)
      return { action: 'expired', reason: 'its checkpoint has expired', step: 'expireCheckpoint' };
    if (due === Infinity) return kept('its checkpoint is the last copy, and no retain was set');
    return kept(`its checkpoint stays until ${isoTime(due)}`);
  }
  if (delivery && !delivery.expired) return kept(`its delivery stays until ${delivery.expiresAt}`);
  if (now < elsewhereUntil) return kept('its directory is not on this machine');
  return { action: 'expired', reason: 'nothing of it is left to keep', step: 'erase' };
}

/** Undefined for a directory that is no run's. */
export function nextFor(observation: Observation): Verdict | undefined {
  const { record, isHere, state, sharedStore, now } = observation;
  if (!record) {
    // A record is written before any object and deleted after all of them.
    if (observation.hasObjects)
      return {
        action: 'failed',
        reason: 'its record is missing, so all that is left of it is kept',
      };
    if (!state) return undefined;
    if (state.store !== sharedStore)
      return kept(`it belongs to ${state.store ?? 'the default store'}`);
    // Only another machine removes a record before its directory.
    return sharedStore ? forSuperseded(state, ORPHAN_KEEP, now) : kept('its record is missing');
  }
  const { status, delivery, copy, keep } = record;
  if (record.removed)
    return { action: 'removed', reason: 'its removal was cut short', step: 'erase' };
  if (status === 'running') return kept('its process is gone', 'markCrashed');
  if (delivery && !delivery.expired && now >= Date.parse(delivery.expiresAt))
    return { action: 'expired', reason: 'its delivery has expired', step: 'expireDelivery' };
  if (!isHere || isForeign(state, record, sharedStore)) return forStored(record, observation);

  if (state && isGivenUp(record, state.copy))
    return { action: 'removed', reason: 'its directory had been given up', step: 'discard' };
  if (state && isSuperseded(state, record)) return forSuperseded(state, keep, now);
  if (state && state.copy !== copy)
    return { action: 'failed', reason: strangeCopy(record.id).message };
  const due = Date.parse(record.stoppedAt as string) + keep;
  if (now < due) return kept(`it is ${status}, and its directory stays until ${isoTime(due)}`);
  return {
    action: 'removed',
    reason: `it is ${status}, and its directory's time is up`,
    step: 'retire',
  };
}
