import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  PutObjectCommand,
  type S3Client,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import { deadline } from './s3-timeouts.js';
import type { PutOptions } from './store.js';

const SMALLEST_PART = 8 * 1024 * 1024;
const MOST_PARTS = 10_000;
const PARTS_AT_ONCE = 3;
const LONG_REQUEST = 15 * 60_000;

/** Regroups chunks into parts of `size`. A part is good until `PARTS_AT_ONCE` more are asked for. */
async function* partsOf(chunks: AsyncIterable<Uint8Array>, size: number): AsyncGenerator<Buffer> {
  const buffers: Buffer[] = [Buffer.allocUnsafe(size)];
  let part = buffers[0] as Buffer;
  let count = 0;
  let filled = 0;
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; ) {
      if (filled === size) {
        yield part;
        const turn = ++count % PARTS_AT_ONCE;
        part = buffers[turn] ?? Buffer.allocUnsafe(size);
        buffers[turn] = part;
        filled = 0;
      }
      const piece = chunk.subarray(at, at + size - filled);
      part.set(piece, filled);
      filled += piece.length;
      at += piece.length;
    }
  }
  yield part.subarray(0, filled);
}

/** Stores an object in one request, or in parts if it is large. */
export async function upload(
  client: S3Client,
  object: { Bucket: string; Key: string },
  chunks: AsyncIterable<Uint8Array>,
  { size, type: ContentType, signal }: PutOptions,
): Promise<void> {
  const longDeadline = () => deadline(signal, LONG_REQUEST);
  if (size <= SMALLEST_PART) {
    const copies: Buffer[] = [];
    for await (const chunk of chunks) copies.push(Buffer.from(chunk));
    const Body = Buffer.concat(copies);
    await client.send(new PutObjectCommand({ ...object, ContentType, Body }), longDeadline());
    return;
  }

  const start = new CreateMultipartUploadCommand({ ...object, ContentType });
  const { UploadId } = await client.send(start, deadline(signal));
  const sent: Promise<CompletedPart>[] = [];
  try {
    const partSize = Math.max(SMALLEST_PART, Math.ceil(size / MOST_PARTS));
    for await (const Body of partsOf(chunks, partSize)) {
      const PartNumber = sent.length + 1;
      const sending = client
        .send(new UploadPartCommand({ ...object, UploadId, PartNumber, Body }), longDeadline())
        .then(({ ETag }) => ({ ETag, PartNumber }));
      // A failure is thrown when its turn to be awaited comes.
      sending.catch(() => {});
      sent.push(sending);
      await sent.at(-PARTS_AT_ONCE);
    }
    const MultipartUpload = { Parts: await Promise.all(sent) };
    const finish = new CompleteMultipartUploadCommand({ ...object, UploadId, MultipartUpload });
    await client.send(finish, longDeadline());
  } catch (error) {
    await Promise.allSettled(sent);
    // If this fails too, the upload is listed with the run's objects and goes with the next sweep.
    const abort = new AbortMultipartUploadCommand({ ...object, UploadId });
    await client.send(abort, deadline()).catch(() => {});
    throw error;
  }
}
