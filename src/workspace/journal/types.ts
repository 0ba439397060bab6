// The public types of a run's journal.
import type { RefusalReason } from '../../guard/refusal.js';
import type { SandboxEvent } from '../../sandbox/sandbox.js';
import type { Status } from '../run/types.js';

/** What happened. Paths are relative to the run's directory, except as a refused call spelt them. */
export type Happening =
  | { type: 'status'; status: Status; forkOf?: string | undefined }
  | { type: 'pin'; input: string; version: string; sha256: string }
  | { type: 'checkpoint'; ref: string; label?: string | undefined; restored?: string | undefined }
  | { type: 'apply'; input: string; files: number; branch?: string | undefined }
  | { type: 'deliver'; files: number }
  | { type: 'write' | 'read'; path: string }
  | {
      type: 'refusal';
      path: string;
      dest?: string | undefined;
      reason: RefusalReason;
      rule?: string | undefined;
    }
  | SandboxEvent;

/** One entry of a run's journal. */
export type RunEvent = Happening & {
  /** An ISO 8601 time. */
  at: string;
  /** How many events of this type were left out just before this one, to bound the journal. */
  dropped?: number;
};
