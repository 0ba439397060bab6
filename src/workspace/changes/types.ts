// The public types of changes to an editable input.

/** One file or link that differs from the baseline. */
export interface Change {
  /** Relative to the input; for an input that is one file, the input's name. */
  path: string;
  status: 'added' | 'modified' | 'deleted';
  /** It runs by itself, as a hook or an editor's task does. */
  sensitive?: true;
}

/** Options of `ws.changes`. */
export interface ChangesOptions {
  /** Also looks beneath ignored paths, which takes longer. */
  ignored?: boolean | undefined;
  /** The ref of a checkpoint to compare with, in place of the baseline. */
  since?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** What has been done to an editable input and not yet applied. */
export interface Changes {
  files: Change[];
  /** A patch that `git apply` takes. */
  diff: string;
  /** Stands for exactly these changes, for `ifDigest`. */
  digest: string;
  /** If asked for: the topmost ignored paths that are new or changed. */
  ignored?: string[];
}

/** Options that `ws.apply` and `ws.commit` share. */
export interface ReviewOptions {
  /** `version_conflict` unless the changes are still those that had this digest. */
  ifDigest?: string | undefined;
  /** Also writes the changes that are `sensitive`. */
  sensitive?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

/** Options of `ws.apply`. */
export interface ApplyOptions extends ReviewOptions {
  /** Only the changes at or beneath these paths or globs. An ignored path that is named is applied. */
  only?: readonly string[] | undefined;
  /** Looks for conflicts and writes nothing. */
  dryRun?: boolean | undefined;
}

/** The result of `ws.apply`. */
export interface Applied {
  files: Change[];
  /** Changes that were not written: sensitive ones, repositories, and links that lead out. */
  skipped: string[];
  /** The topmost ignored paths that are new or changed, and were not applied. */
  ignored: string[];
  /** The changes that `only` left out. */
  remaining: Change[];
}

/** The result of `ws.merge`. */
export interface Merged {
  /** The changes against the new pin. */
  files: Change[];
  /** The paths that both sides changed in ways that do not go together. */
  conflicts: string[];
}

/** Options of `ws.commit`. */
export interface CommitOptions extends ReviewOptions {
  /** The name of a new branch in the source's repository. */
  branch: string;
  /** For the changes that the agent has not committed itself. Default: one that names the run. */
  message?: string | undefined;
}

/** The result of `ws.commit`. */
export interface Committed {
  branch: string;
  /** The id of the branch's last commit. */
  commit: string;
  /** Changes that are not on the branch. */
  skipped: string[];
}
