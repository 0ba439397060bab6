// The public types of the reaper.

/** Options of `workspaces.reap`. */
export interface ReapOptions {
  /** Says what would be done, and changes nothing. */
  dryRun?: boolean | undefined;
  /** Stands for the present. */
  now?: Date | undefined;
}

/** What the reaper did with one run. */
export interface Reaped {
  id: string;
  /** `removed`: its directory. `expired`: something stored. `failed`: it needs a look. */
  action: 'kept' | 'removed' | 'expired' | 'failed';
  reason: string;
}
