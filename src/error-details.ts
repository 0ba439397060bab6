/** A file that changed in an input's source as well as in its copy. */
export interface Conflict {
  path: string;
  /** The version that was pinned, or null if there was no file. */
  expected: string | null;
  actual: string | null;
}

/** One way in which the outputs break their contract. */
export interface Violation {
  /** A file, or an entry of `outputs` that no file matched. */
  name: string;
  problem: string;
}

/** The details that a RootguardError has beside its message, by its `code`. */
export interface ErrorDetails {
  addon_unavailable: { platform: string; reason: string };
  ambiguous_match: { path: string; index: number; count: number; lines: number[] };
  contract_violation: { violations: Violation[] };
  corrupt: { id?: string; input?: string; entry?: string; url?: string };
  expired: { ref: string; expiresAt: string };
  invalid_manifest: { key?: string; suggestion?: string; path?: string; line?: number };
  invalid_option: { key?: string; suggestion?: string; path?: string; rule?: string };
  invalid_state: { status?: string; input?: string; path?: string };
  limit_exceeded: {
    path?: string;
    index?: number;
    input?: string;
    ref?: string;
    url?: string;
    size?: number;
    maxBytes?: number;
    maxEntries?: number;
  };
  lock_timeout: { path: string };
  no_match: { path: string; index: number; closest: string; line?: number };
  not_found: { id?: string; input?: string; ref?: string };
  sandbox_unavailable: { reason: string; fix: string };
  stale_input: { input: string; expected?: string; actual?: string | null };
  store_unavailable: object;
  unauthorized: object;
  unsafe_archive: { entry: string; rule?: string };
  unsupported_format: { path?: string; entry?: string; format?: number };
  verification_failed: object;
  version_conflict: {
    path: string;
    expected?: string | null;
    actual?: string | null;
    paths?: string[];
    conflicts?: Conflict[];
  };
  workspace_busy: { id: string };
  workspace_exists: { id: string };
}
