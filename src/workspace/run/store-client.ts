// A Store as runs use it: its failures become `store_unavailable`, and its records are parsed.
import { hasCode, RootguardError } from '../../errors.js';
import type { Store } from '../../store/store.js';
import { newRecord, parseRecord, type RunRecord } from './record.js';

export interface VersionedRecord {
  record: RunRecord;
  version: string;
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A refused connection to a name with several addresses has a code and no message.
  return error.message || ((error as { code?: string }).code ?? error.name);
}

export class StoreClient {
  constructor(readonly raw: Store) {}

  url(key: string): string {
    return this.raw.url(key);
  }

  /** The error for a failure of the store, unless it is ours or an abort. */
  toError(cause: unknown, signal?: AbortSignal): unknown {
    if (signal?.aborted) return signal.reason;
    if (cause instanceof RootguardError) return cause;
    const message = `The store at ${this.url('')} failed: ${messageOf(cause)}.`;
    return new RootguardError('store_unavailable', message, { cause });
  }

  async call<T>(work: (store: Store) => Promise<T>, signal?: AbortSignal): Promise<T> {
    try {
      return await work(this.raw);
    } catch (error) {
      throw this.toError(error, signal);
    }
  }

  collect(listing: (store: Store) => AsyncIterable<string>): Promise<string[]> {
    return this.call(async (store) => {
      const all: string[] = [];
      for await (const item of listing(store)) all.push(item);
      return all;
    });
  }

  /** With `damagedToo`, a record that is `corrupt` is read as a blank one. */
  async readRecord(id: string, damagedToo = false): Promise<VersionedRecord | undefined> {
    const found = await this.call((store) => store.readRecord(id));
    if (!found) return undefined;
    try {
      return { record: parseRecord(found.text, id), version: found.version };
    } catch (error) {
      if (!damagedToo || !hasCode(error, 'corrupt')) throw error;
      return { record: newRecord(id), version: found.version };
    }
  }
}
