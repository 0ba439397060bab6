// Streams that are given as inputs wait, unread, for their turn to be pinned.
import type { Readable } from 'node:stream';

function streamsOf(sources: readonly unknown[]): Partial<Readable>[] {
  return sources.map((source) => Object(Object(source).data));
}

/** A Node stream that fails before it is read would end the process. Reading reports it later. */
export function deferStreamErrors(sources: readonly unknown[]): void {
  for (const stream of streamsOf(sources)) stream.on?.('error', () => {});
}

/** Frees what the streams of a call that failed hold open. */
export function destroyStreams(sources: readonly unknown[]): void {
  for (const stream of streamsOf(sources)) stream.destroy?.();
}
