// The public types of manifests and pins.
import type { ExtractOptions } from '../../archive/extract.js';
import type { Limits } from '../../sandbox/limits/options.js';
import type { Duration } from '../../store/duration.js';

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
  /** The source is an archive, to be pinned as a directory. An object holds options of `root.extract`. */
  extract?: boolean | Pick<ExtractOptions, 'unsafe' | 'encoding'> | undefined;
  /** Also copy it to `work/NAME`, for `changes` and `apply`. */
  editable?: boolean | undefined;
  /** Left out of the pin: globs, or `'git'` for what git ignores in the source. */
  ignore?: 'git' | readonly string[] | undefined;
  /** Copies ignored files called `.env` or `.env.*` too. */
  secrets?: boolean | undefined;
  /** Whether its repository keeps its history. Default: unless that holds a denied name. */
  gitHistory?: boolean | undefined;
  /** Directories outside the source that its `.git` may lead to, as a shared clone's does. */
  gitDirs?: readonly string[] | undefined;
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
  /** Lets the agent use the repositories of editable inputs freely. None is ever applied. */
  allowGitWrites?: boolean | undefined;
  /** How long the run may last after each create or resume. Default: no limit. */
  timeout?: Duration | undefined;
  /** How long the directory of a stopped run stays. Default: `'1d'`. */
  keep?: Duration | undefined;
  /** How long stored things stay. Default: 30 days for a delivery, for ever for a checkpoint. */
  retain?: Duration | undefined;
  /** Bounds the run's commands together. Passing one ends them. */
  limits?: Limits | undefined;
  /** `'reads'` also records each file that is read through the root. */
  journal?: 'reads' | undefined;
  /** The most bytes in one pin, delivery or checkpoint. Default: 32 GiB. */
  maxBytes?: number | undefined;
  /** The most entries in one pin, delivery or checkpoint. Default: 2,000,000. */
  maxEntries?: number | undefined;
  /** How many checkpoints the run keeps. Default: 100. */
  maxCheckpoints?: number | undefined;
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
export interface PinnedInput
  extends Pin,
    Pick<Input, 'extract' | 'ignore' | 'secrets' | 'gitHistory' | 'gitDirs'> {
  type: 'file' | 'directory';
  editable: boolean;
  /** The absolute path of its source, unless it was given as data. */
  from?: string;
  /** The SHA-256 of the archive that it was extracted from. */
  archive?: string;
  /** The archive's entries that `unsafe: 'skip'` left out. */
  skipped?: string[];
  /** Which directory `from` led to. Changes are written to no other. */
  origin?: { path: string; host: string; inode: string };
  /** The directories in it that were given a repository; "" is its top. Absent in format 1. */
  repositories?: readonly string[];
  /** The SHA-256 of the record of its ignore rules and repositories, if it has one. */
  record?: string;
  /** In format 1: the lines of all the source's ignore files, as one file at its top. */
  gitignore?: readonly string[];
  /** In format 1: the files that git tracks although those lines name them. */
  tracked?: readonly string[];
}

/** The contents of `manifest.json`. Durations are milliseconds. */
export interface PinnedManifest {
  format: 1 | 2;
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
  limits?: Limits;
  journal?: 'reads';
  maxBytes: number;
  maxEntries: number;
  /** Absent in format 1. */
  maxCheckpoints?: number;
}
