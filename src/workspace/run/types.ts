// The public types of runs and of their long calls.
import type { Checkpoint } from '../checkpoint/types.js';
import type { Delivery } from '../delivery/types.js';
import type { PinnedManifest } from '../manifest/types.js';

/** Where a run stands. Only `delivered` is final. */
export type Status =
  'running' | 'delivered' | 'suspended' | 'cancelled' | 'timed_out' | 'failed' | 'crashed';

/** How far one phase of a long call has come. */
export interface ProgressEvent {
  phase: 'pin' | 'check' | 'stage' | 'store' | 'checkpoint' | 'restore';
  /** The input, while one is pinned or checked. */
  input?: string | undefined;
  bytes: number;
  /** Unknown for a stream. */
  totalBytes: number | undefined;
}

/** Ways to follow and to stop a long call. */
export interface Watch {
  /** Aborts this call, and not the run. */
  signal?: AbortSignal | undefined;
  onProgress?: ((event: ProgressEvent) => void) | undefined;
}

/** Options of `workspaces.resume`. */
export interface ResumeOptions extends Watch {
  /** Must return `true`, or the run is not resumed. */
  authorize: (manifest: PinnedManifest) => boolean | Promise<boolean>;
}

/** What the store knows of a run. Times are ISO 8601. */
export interface RunInfo {
  id: string;
  owner: string | undefined;
  status: Status;
  /** Why it failed or was stopped. */
  error: string | undefined;
  delivery: Delivery | undefined;
  checkpoint: Checkpoint | undefined;
  /** Unknown if its record is damaged. */
  createdAt: string | undefined;
  stoppedAt: string | undefined;
}

/** A run with what its directory, or else its checkpoint, says. */
export interface RunDetails extends RunInfo {
  /** Its directory, if the newest work is here. */
  path: string | undefined;
  manifest: PinnedManifest | undefined;
  progress: unknown;
}

/** Options of `workspaces.list`. */
export interface RunFilter {
  owner?: string | undefined;
  status?: Status | undefined;
  /** Only runs whose id sorts after this one, such as the last of the page before. */
  after?: string | undefined;
  /** The most runs to give. */
  limit?: number | undefined;
}
