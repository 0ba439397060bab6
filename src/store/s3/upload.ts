import { crc32 } from 'node:zlib';
import {
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  PutObjectCommand,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import type { PutOptions } from '../store.js';
import type { Bucket } from './bucket.js';
import { deadline } from './timeouts.js';
import { abort, mark, unmark } from './unfinished.js';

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

function checksumOf(part: Buffer): { ChecksumCRC32: string } {
  const sum = Buffer.alloc(4);
  sum.writeUInt32BE(crc32(part));
  return { ChecksumCRC32: sum.toString('base64') };
}

async function uploadInParts(
  bucket: Bucket,
  key: string,
  chunks: AsyncIterable<Uint8Array>,
  { size, type: ContentType, signal }: PutOptions,
): Promise<void> {
  const { client } = bucket;
  // Unless it is told not to, the SDK gives each part a checksum. S3 then wants the algorithm
  // declared at the start, and the parts' checksums repeated at the end.
  const hasChecksums = (await client.config?.requestChecksumCalculation?.()) === 'WHEN_SUPPORTED';
  const ChecksumAlgorithm = hasChecksums ? 'CRC32' : undefined;
  await mark(bucket, key);
  const start = new CreateMultipartUploadCommand({
    ...bucket.at(key),
    ContentType,
    ChecksumAlgorithm,
  });
  const { UploadId } = await client.send(start, deadline(signal));
  const target = { ...bucket.at(key), UploadId };
  const sent: Promise<CompletedPart>[] = [];
  try {
    const partSize = Math.max(SMALLEST_PART, Math.ceil(size / MOST_PARTS));
    for await (const Body of partsOf(chunks, partSize)) {
      const part = { PartNumber: sent.length + 1, ...(hasChecksums && checksumOf(Body)) };
      const sending = client
        .send(new UploadPartCommand({ ...target, ...part, Body }), deadline(signal, LONG_REQUEST))
        .then(({ ETag }) => ({ ...part, ETag }));
      // A failure is thrown when its turn to be awaited comes.
      sending.catch(() => {});
      sent.push(sending);
      await sent.at(-PARTS_AT_ONCE);
    }
    const MultipartUpload = { Parts: await Promise.all(sent) };
    const finish = new CompleteMultipartUploadCommand({ ...target, MultipartUpload });
    await client.send(finish, deadline(signal, LONG_REQUEST));
  } catch (error) {
    await Promise.allSettled(sent);
    // If this fails too, the upload is listed with the run's objects and goes with the next sweep.
    await abort(bucket, key, UploadId)
      .then(() => unmark(bucket, key))
      .catch(() => {});
    throw error;
  }
  await unmark(bucket, key);
}

/** Stores an object in one request, or in parts if it is large. */
export async function upload(
  bucket: Bucket,
  key: string,
  chunks: AsyncIterable<Uint8Array>,
  options: PutOptions,
): Promise<void> {
  if (options.size > SMALLEST_PART) return uploadInParts(bucket, key, chunks, options);
  const copies: Buffer[] = [];
  for await (const chunk of chunks) copies.push(Buffer.from(chunk));
  const input = { ...bucket.at(key), ContentType: options.type, Body: Buffer.concat(copies) };
  await bucket.client.send(new PutObjectCommand(input), deadline(options.signal, LONG_REQUEST));
}
