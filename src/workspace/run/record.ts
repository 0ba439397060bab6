// A run's record in the store. Writing it is the one step that commits any change to a run.
import { RootguardError } from '../../errors.js';
import type { Artifact } from '../delivery/types.js';
import type { RunEvent } from '../journal/types.js';
import { isId } from '../manifest/manifest.js';
import type { Pin, PinnedManifest } from '../manifest/types.js';
import { FORMAT, type Format, isoTime, parseStored } from './format.js';
import type { Fingerprint } from './objects.js';
import type { Status } from './types.js';

export const STATUSES: readonly Status[] = [
  'running',
  'delivered',
  'suspended',
  'cancelled',
  'timed_out',
  'failed',
  'crashed',
];

export interface StoredFile
  extends Pick<Artifact, 'name' | 'sha256' | 'size' | 'type' | 'executable'> {
  /** The hashes of its blocks, in base64. A file of one block has none, nor has one of format 1. */
  blocks?: string;
}

export interface StoredDelivery {
  /** Its files lie beneath ID/deliveries/KEY/. */
  key: string;
  expiresAt: string;
  /** The reaper has let its files go. */
  expired: boolean;
  files: StoredFile[];
  inputs: Record<string, Pin>;
  skipped: string[];
}

/** The last name of an object's key, with its size and hash. */
export interface StoredLayer extends Fingerprint {
  key: string;
}

/** A checkpoint that is kept: its layer, over all those before it. */
export interface StoredPoint extends StoredLayer {
  storedAt: string;
  label?: string | undefined;
}

/** A run's newest checkpoint, with all that the store holds of its history. */
export interface StoredCheckpoint extends StoredPoint {
  omitted: string[];
  /** The other kept checkpoints, oldest first. Format 1 has none. */
  earlier?: StoredPoint[];
  /** What the pruned checkpoints left: the layers beneath the oldest kept one. */
  bases?: StoredLayer[];
  /** The keys of the packs that the kept checkpoints need, which lie beside the layers. */
  packs: string[];
}

/** A run's journal, as far as the store has it. */
export interface StoredJournal {
  /** The objects ID/journal/KEY, oldest first. */
  segments: StoredLayer[];
  /** The events after those. */
  tail: RunEvent[];
  /** The files in the run's directory whose events were added last. */
  taken: string[];
}

export interface RunRecord {
  format: Format;
  id: string;
  owner: string | null;
  status: Status;
  error: string | null;
  createdAt: string;
  stoppedAt: string | null;
  keep: number;
  retain: number | null;
  /** Rises whenever the run is resumed, or taken from an owner that died. */
  epoch: number;
  /** Rises with every write, so that no two versions are alike. */
  revision: number;
  /** The token of the claim that wrote this version. */
  holder: string;
  /** In a shared store, until when the holder counts as alive, and the directory it works in. */
  lease: { until: string; copy: string | null } | null;
  /** The token of the one directory that has the newest work; null once that is given up. */
  copy: string | null;
  /** The tokens that `copy` had before, oldest first. Absent in format 1. */
  formerCopies?: string[];
  /** The SHA-256 of that directory's manifest.json. */
  manifest: string | null;
  delivery: StoredDelivery | null;
  checkpoint: StoredCheckpoint | null;
  journal?: StoredJournal | undefined;
  /** Its removal has begun, and the run no longer exists for any reader. */
  removed: boolean;
}

export function newRecord(id: string, manifest?: PinnedManifest): RunRecord {
  return {
    format: FORMAT,
    id,
    owner: manifest?.owner ?? null,
    status: 'running',
    error: null,
    createdAt: isoTime(Date.now()),
    stoppedAt: null,
    keep: manifest?.keep ?? 0,
    retain: manifest?.retain ?? null,
    epoch: 1,
    revision: 0,
    holder: '',
    lease: null,
    copy: null,
    manifest: null,
    delivery: null,
    checkpoint: null,
    removed: false,
  };
}

const isTime = (time: unknown): boolean => !Number.isNaN(Date.parse(time as string));

export function parseRecord(text: string, id: string): RunRecord {
  return parseStored<RunRecord>(
    text,
    `The record of run "${id}"`,
    ({ status, epoch, keep, retain, copy, stoppedAt, lease, delivery, checkpoint, journal }) =>
      STATUSES.includes(status) &&
      [epoch, keep, retain === null ? 0 : retain].every(Number.isFinite) &&
      (copy === null || typeof copy === 'string') &&
      (status === 'running' || isTime(stoppedAt)) &&
      (!journal || [journal.segments, journal.tail, journal.taken].every(Array.isArray)) &&
      (lease === null || isTime(lease?.until)) &&
      (delivery === null || (isTime(delivery?.expiresAt) && Array.isArray(delivery.files))) &&
      (checkpoint === null ||
        (isTime(checkpoint?.storedAt) &&
          [checkpoint.packs, checkpoint.earlier ?? [], checkpoint.bases ?? []].every(
            Array.isArray,
          ))),
  );
}

/** The change by which another directory, or none, comes to have the newest work. */
export function movingTo(record: RunRecord, copy: string | null): Partial<RunRecord> {
  const former = [...(record.formerCopies ?? []), record.copy ?? []].flat();
  return { copy, formerCopies: former.filter((each) => each !== copy) };
}

/** Whether the directory with this token was stored and was about to be removed. */
export function isGivenUp({ copy, formerCopies }: RunRecord, token: string): boolean {
  return copy === null && formerCopies?.at(-1) === token;
}

export function isLeased({ lease }: RunRecord, now: number): boolean {
  return lease !== null && now < Date.parse(lease.until);
}

export function deliveredAt(id: string, key: string, name: string): string {
  return `${id}/deliveries/${key}/${name}`;
}

export function checkpointedAt(id: string, key: string): string {
  return `${id}/checkpoints/${key}`;
}

export function journaledAt(id: string, key: string): string {
  return `${id}/journal/${key}`;
}

/** The kept checkpoints, oldest first. */
export function checkpointsIn(newest: StoredCheckpoint | null | undefined): StoredPoint[] {
  if (!newest) return [];
  const { key, size, sha256, storedAt, label, earlier = [] } = newest;
  return [...earlier, { key, size, sha256, storedAt, label }];
}

/** Every layer, from the lowest up. */
export function layersIn(newest: StoredCheckpoint | null | undefined): StoredLayer[] {
  return [...(newest?.bases ?? []), ...checkpointsIn(newest)];
}

/** Whether rootguard could have stored an object under this key. */
export function isOurs(key: string): boolean {
  return /^[^/]+\/(?:deliveries\/[\da-f]{20}\/|(?:checkpoints|journal)\/(?:[\da-f]{20}$|\.rootguard-))/.test(
    key,
  );
}

/** The keys of the objects that a record needs. */
export function objectsOf({ id, delivery, checkpoint, journal }: RunRecord): Set<string> {
  const files = delivery?.expired === false ? delivery.files : [];
  const packs = [...layersIn(checkpoint).map(({ key }) => key), ...(checkpoint?.packs ?? [])];
  return new Set([
    ...files.map(({ name }) => deliveredAt(id, (delivery as StoredDelivery).key, name)),
    ...packs.map((key) => checkpointedAt(id, key)),
    ...(journal?.segments ?? []).map(({ key }) => journaledAt(id, key)),
  ]);
}

export function noSuchRun(id: unknown): RootguardError {
  const message = `There is no run ${JSON.stringify(id)}. workspaces.list() gives those that there are.`;
  return new RootguardError('not_found', message, { id });
}

export function checkId(id: unknown): asserts id is string {
  if (!isId(id)) throw noSuchRun(id);
}

/** The record, unless there is none or its run is being removed. */
export function existing(record: RunRecord | undefined, id: string): RunRecord {
  if (!record || record.removed) throw noSuchRun(id);
  return record;
}
