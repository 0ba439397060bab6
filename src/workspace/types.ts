// The public types of workspaces.
import type { Readable } from 'node:stream';
import type { Duration } from '../store/duration.js';

/** Where an input comes from: `data` or `from`. */
export interface InputSource {
  /** Text, bytes or a stream. */
  data?: string | Uint8Array | AsyncIterable<string | Uint8Array> | undefined;
  /** The path of a file or a directory. */
  from?: string | undefined;
  /** Your own name for this state of the source. Default: its SHA-256. */
  version?: string | number | undefined;
}

/** An input to pin at `inputs/NAME`. */
export interface Input extends InputSource {
  /** `'latest'` refuses to deliver once the source has moved on. Default: `'snapshot'`. */
  freshness?: 'snapshot' | 'latest' | undefined;
  /** The source is a tar, tar.gz or zip archive, to be pinned as a directory. */
  extract?: boolean | undefined;
  /** Also copy it to `work/NAME`, for `changes` and `apply`. */
  editable?: boolean | undefined;
  /** Left out of the pin: globs, or `'git'` for what the source's ignore files name. */
  ignore?: 'git' | readonly string[] | undefined;
}

/** What the files that match one entry of `outputs` must be. */
export interface Output {
  /** A media type. JSON must parse, and common binary types must carry their signature. */
  type?: string | undefined;
  /** The most bytes of each file. */
  maxBytes?: number | undefined;
  /** Whether at least one file must match. Default: true. */
  required?: boolean | undefined;
}

/** What a run is given, what it may do and what it must deliver. */
export interface Manifest {
  /** A portable file name. Default: a random one. */
  id?: string | undefined;
  /** Whose run it is, for `list` and `authorize`. */
  owner?: string | undefined;
  inputs?: Record<string, Input> | undefined;
  /** The allow-list: names or globs relative to `outputs/`. */
  outputs?: Record<string, Output> | undefined;
  /** Narrows what can be changed. Default: `['work', 'outputs']`. */
  writable?: readonly string[] | undefined;
  readOnly?: readonly string[] | undefined;
  /** Never pinned, seen, delivered, applied or checkpointed. */
  deny?: readonly string[] | undefined;
  /** Lets `.git` be changed and applied, although its hooks and config can run code. */
  allowGitWrites?: boolean | undefined;
  /** How long the run may last after each create or resume. Default: no limit. */
  timeout?: Duration | undefined;
  /** How long the directory of a stopped run stays. Default: `'1d'`. */
  keep?: Duration | undefined;
  /** How long stored things stay. Default: 30 days for a delivery, for ever for a checkpoint. */
  retain?: Duration | undefined;
  /** The most bytes in one pin, delivery or checkpoint. Default: 32 GiB. */
  maxBytes?: number | undefined;
  /** The most entries in one pin, delivery or checkpoint. Default: 2,000,000. */
  maxEntries?: number | undefined;
}

/** The state of an input that a run worked from. */
export interface Pin {
  sha256: string;
  size: number;
  version: string;
  /** An ISO 8601 time. */
  pinnedAt: string;
  freshness: 'snapshot' | 'latest';
}

/** An input as `manifest.json` records it. */
export interface PinnedInput extends Pin {
  type: 'file' | 'directory';
  editable: boolean;
  /** The absolute path of its source, unless it was given as data. */
  from?: string;
  /** The SHA-256 of the archive that it was extracted from. */
  archive?: string;
  ignore?: 'git' | readonly string[];
  /** For `ignore: 'git'`: the lines of all the source's ignore files, as one file at its top. */
  gitignore?: readonly string[];
  /** For `ignore: 'git'`: the files that git tracks although those lines name them. */
  tracked?: readonly string[];
}

/** The contents of `manifest.json`. Durations are milliseconds. */
export interface PinnedManifest {
  format: 1;
  id: string;
  owner: string | null;
  inputs: Record<string, PinnedInput>;
  outputs: Record<string, Output>;
  writable: readonly string[];
  readOnly: readonly string[];
  deny: readonly string[];
  allowGitWrites: boolean;
  timeout: number | null;
  keep: number;
  retain: number | null;
  maxBytes: number;
  maxEntries: number;
}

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

/** A copy of an output that the agent cannot reach. It exists until `deliver` settles. */
export interface StagedFile {
  /** Its path relative to `outputs/`. */
  name: string;
  size: number;
  sha256: string;
  type: string;
  executable: boolean;
  /** Where the copy lies, for an outside program to read. */
  path: string;
  read(): Promise<Buffer>;
  read(encoding: BufferEncoding): Promise<string>;
  stream(): Readable;
}

/** What `verify` is told besides the files. */
export interface Staging {
  /** The directory that holds the copies, each under its name. */
  directory: string;
  /** Aborts when the delivery or the run is stopped. */
  signal: AbortSignal;
}

/** Options of `ws.deliver`. */
export interface DeliverOptions extends Watch {
  /** Judges the copies, in order of name. Throwing or returning `false` refuses the delivery. */
  verify?: ((files: StagedFile[], staging: Staging) => unknown) | undefined;
  /** The present version of each `data` input whose freshness is `'latest'`. */
  currentVersions?: Record<string, string | number> | undefined;
}

/** A delivered file. */
export interface Artifact {
  name: string;
  /** For `workspaces.read`, `stream` and `stat`, in any process that has the store. */
  ref: string;
  /** A `file:` or `s3:` URL. */
  url: string;
  sha256: string;
  size: number;
  type: string;
  executable: boolean;
  /** An ISO 8601 time. */
  expiresAt: string;
}

/** The result of a run. */
export interface Delivery {
  artifacts: Artifact[];
  /** The state of each input that it was made from. */
  inputs: Record<string, Pin>;
  /** What lay in `outputs/` without being allowed. */
  skipped: string[];
}

/** A stored copy of a run. */
export interface Checkpoint {
  /** For `workspaces.resume`. */
  ref: string;
  /** The denied names, special files and mounts that it leaves out. */
  omitted: string[];
}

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
}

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
