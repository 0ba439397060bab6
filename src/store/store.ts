import type { Duration } from './duration.js';

/** The name of a run's record, beneath its id. */
export const RECORD = 'run.json';

/** What a store is told about an object that it is given. */
export interface PutOptions {
  /** The most bytes that will come. */
  size: number;
  /** The media type, where one is known. */
  type?: string | undefined;
  /** Whether a store of plain files should let it be run. */
  executable?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

/** Positions in an object. Both are included, as in Node and HTTP. */
export interface ByteRange {
  start: number;
  end: number;
}

/**
 * Where run records, deliveries and checkpoints live. A key is a relative path that starts with its
 * run's id. Records change, by conditional writes only; an object is written once.
 */
export interface Store {
  /** How long a silent owner keeps its run. Default: `'60s'`. */
  readonly lease?: Duration | undefined;
  /** The URL of an object. For `''`, that of the store. */
  url(key: string): string;
  /** Every id that anything is stored under. It may also give that of an empty folder. */
  ids(): AsyncIterable<string>;
  readRecord(id: string): Promise<{ text: string; version: string } | undefined>;
  /** Writes durably if the record has `ifVersion` (`null`: is absent). Gives the new version, if so. */
  writeRecord(id: string, text: string, ifVersion: string | null): Promise<string | undefined>;
  /** Deletes the record if it has `ifVersion`. Without a record, it clears what a crash left. */
  deleteRecord(id: string, ifVersion: string): Promise<void>;
  /** Stores an object durably, and wholly or not at all. A chunk's memory is reused for the next. */
  put(key: string, chunks: AsyncIterable<Uint8Array>, options: PutOptions): Promise<void>;
  /** An object's bytes, if it exists. The caller starts to read them. */
  get(key: string, signal?: AbortSignal): Promise<AsyncIterable<Uint8Array> | undefined>;
  /** As `get`, for a part of an object. Without it, a range is read from the object's start. */
  getRange?(
    key: string,
    range: ByteRange,
    signal?: AbortSignal,
  ): Promise<AsyncIterable<Uint8Array> | undefined>;
  /** The keys of a run's objects, unfinished ones included, without its record. */
  list(id: string): AsyncIterable<string>;
  /** Deletes objects of one run, finished or not. One that is absent is no error. */
  delete(keys: readonly string[]): Promise<void>;
}

export function idOf(key: string): string {
  return key.slice(0, key.indexOf('/'));
}
