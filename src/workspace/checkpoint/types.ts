// The public types of checkpoints.
import type { Watch } from '../run/types.js';

/** A checkpoint that a run keeps. */
export interface CheckpointInfo {
  /** For `ws.restore`, `ws.fork` and `since`. To `workspaces.resume` it names only the run. */
  ref: string;
  label: string | undefined;
  /** An ISO 8601 time. */
  storedAt: string;
}

/** A stored copy of a run. */
export interface Checkpoint extends CheckpointInfo {
  /** The denied names, special files and mounts that it leaves out. */
  omitted: string[];
}

/** Options of `ws.checkpoint`. */
export interface CheckpointOptions extends Watch {
  /** Your own name for it, of at most 200 characters. */
  label?: string | undefined;
}

/** The result of `ws.restore` and `ws.undo`: the checkpoint that it took first, which undoes it. */
export interface Restored extends Checkpoint {
  /** The ref of the checkpoint that the run is now at. */
  restored: string;
  /** Where in the run it put what stood in its way and is in no checkpoint, if anything did. */
  displaced?: string;
}

/** Options of `ws.fork`. */
export interface ForkOptions extends Watch {
  /** The new run's id. Default: a random one. */
  id?: string | undefined;
  /** The ref of the checkpoint to start from. Default: the run as it is now. */
  from?: string | undefined;
}
