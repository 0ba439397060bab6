// Checkpoints as users see them.

import { kind, STRING } from '../../options.js';
import { checkpointsIn, type StoredCheckpoint, type StoredPoint } from '../run/record.js';
import type { Checkpoint, CheckpointInfo } from './types.js';

export const REF = kind('the ref of a checkpoint, which is a string', STRING.accepts);

export function refOf(id: string, key: string): string {
  return `rootguard://${encodeURIComponent(id)}/checkpoint-${key}`;
}

/** The key in a ref, if that names a checkpoint of this run. */
export function keyOfRef(ref: string, id: string): string | undefined {
  const prefix = refOf(id, '');
  return ref.startsWith(prefix) ? ref.slice(prefix.length) : undefined;
}

function infoOf(id: string, { key, label, storedAt }: StoredPoint): CheckpointInfo {
  return { ref: refOf(id, key), label, storedAt };
}

export function checkpointOf(id: string, stored: StoredCheckpoint): Checkpoint {
  return { ...infoOf(id, stored), omitted: [...stored.omitted] };
}

export function checkpointsOf(id: string, newest?: StoredCheckpoint | null): CheckpointInfo[] {
  return checkpointsIn(newest).map((stored) => infoOf(id, stored));
}
