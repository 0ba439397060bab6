// The public types of deliveries.
import type { Readable } from 'node:stream';
import type { ExecOptions, ExecResult, Sandbox, SandboxOptions } from '../../sandbox/types.js';
import type { Pin } from '../manifest/types.js';
import type { Watch } from '../run/types.js';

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
  /** As `ws.exec`, with the copies as `outputs/` and a throw-away copy of `work/`. */
  exec(script: string, options?: ExecOptions): Promise<ExecResult>;
  /** As `ws.sandbox`, on what `exec` sees. It closes when `verify` settles. */
  sandbox(options?: SandboxOptions): Promise<Sandbox>;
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
  /** For `workspaces.read`, `stream`, `serve` and `stat`, in any process that has the store. */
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

/** A part of an artifact, for `workspaces.read` and `stream`. Both ends are included, as in Node. */
export interface ReadRange {
  /** Default: 0. */
  start?: number | undefined;
  /** Default: the last byte. */
  end?: number | undefined;
}

/** Options of `workspaces.serve`. */
export interface ServeOptions {
  /** The name that the download is saved under. Default: the last part of the artifact's name. */
  filename?: string | undefined;
}
