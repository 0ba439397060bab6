// The public types of checkpoints.

/** A stored copy of a run. */
export interface Checkpoint {
  /** For `workspaces.resume`. */
  ref: string;
  /** The denied names, special files and mounts that it leaves out. */
  omitted: string[];
}
