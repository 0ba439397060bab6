// The public types of changes to an editable input.

/** One file or link that differs from the baseline. */
export interface Change {
  /** Relative to the input; for an input that is one file, the input's name. */
  path: string;
  status: 'added' | 'modified' | 'deleted';
}

/** What has been done to an editable input and not yet applied. */
export interface Changes {
  files: Change[];
  /** A unified diff. */
  diff: string;
}

/** Options of `ws.apply`. */
export interface ApplyOptions {
  /** Only the changes at or beneath these paths or globs. */
  only?: readonly string[] | undefined;
  /** Looks for conflicts and writes nothing. */
  dryRun?: boolean | undefined;
}

/** The result of `ws.apply`. */
export interface Applied {
  files: Change[];
  /** Changes that are never written, such as a link that leads out. */
  skipped: string[];
}
