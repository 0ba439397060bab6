// Streams that are given as inputs wait, unread, for their turn to be pinned.
import type { Readable } from 'node:stream';

function streamsOf(sources: readonly unknown[]): Partial<Readable>[] {
  return sources.map((source) => Object(Object(source).data));
}

/** An HTTP request, an HTTP/2 stream or a socket. Destroying it would cut off its owner's answer. */
function isConnection(stream: object): boolean {
  return ['httpVersion', 'session', 'remoteAddress'].some((key) => key in stream);
}

/** A Node stream that fails before it is read would end the process. Reading reports it later. */
export function deferStreamErrors(sources: readonly unknown[]): void {
  for (const stream of streamsOf(sources)) stream.on?.('error', () => {});
}

/** Frees what the streams of a call that failed hold open. */
export function destroyStreams(sources: readonly unknown[]): void {
  for (const stream of streamsOf(sources)) if (!isConnection(stream)) stream.destroy?.();
}

/** An iterator whose early return ends the stream, unless that is a connection. */
export function readerOf(stream: AsyncIterable<unknown>): AsyncIterator<unknown> {
  const { iterator } = stream as Partial<Readable>;
  return iterator && isConnection(stream)
    ? iterator.call(stream, { destroyOnReturn: false })
    : stream[Symbol.asyncIterator]();
}
