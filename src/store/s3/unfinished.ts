// Finding the multipart uploads that a crash left. MinIO lists uploads only by their exact key, so
// for as long as one lasts, a marker in the run's folder holds that key.
import { hash } from 'node:crypto';
import { AbortMultipartUploadCommand, ListMultipartUploadsCommand } from '@aws-sdk/client-s3';
import { idOf } from '../store.js';
import { type Bucket, ignoring } from './bucket.js';
import { deadline } from './timeouts.js';

export function markersOf(id: string): string {
  return `${id}/uploads/`;
}

function markerOf(key: string): string {
  return markersOf(idOf(key)) + hash('sha256', key);
}

export async function mark(bucket: Bucket, key: string): Promise<void> {
  await bucket.writeText(markerOf(key), JSON.stringify(key));
}

export function unmark(bucket: Bucket, key: string): Promise<void> {
  return bucket.deleteText(markerOf(key));
}

async function* uploadsAt(bucket: Bucket, prefix: string): AsyncGenerator<[string, string]> {
  const query = { Bucket: bucket.name, Prefix: bucket.prefix + prefix };
  for (let after = {}; ; ) {
    const command = new ListMultipartUploadsCommand({ ...query, ...after });
    const page = await bucket.client.send(command, deadline());
    for (const { Key = '', UploadId = '' } of page.Uploads ?? [])
      yield [Key.slice(bucket.prefix.length), UploadId];
    if (!page.IsTruncated) return;
    after = { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker };
  }
}

/** The keys of a run that have a marker or an upload. */
export async function unfinishedKeys(bucket: Bucket, id: string): Promise<Set<string>> {
  const keys = new Set<string>();
  for await (const marker of bucket.keys(markersOf(id))) {
    const found = await bucket.readText(marker);
    if (found) keys.add(JSON.parse(found.text));
  }
  // An upload that has no marker can be found only in this way.
  for await (const [key] of uploadsAt(bucket, `${id}/`)) keys.add(key);
  return keys;
}

export async function abort(bucket: Bucket, key: string, UploadId?: string): Promise<void> {
  const command = new AbortMultipartUploadCommand({ ...bucket.at(key), UploadId });
  await ignoring(['NoSuchUpload'], bucket.client.send(command, deadline()));
}

/** Aborts every upload to `key`, and then removes its marker. */
export async function abortAll(bucket: Bucket, key: string): Promise<void> {
  for await (const [found, uploadId] of uploadsAt(bucket, key))
    if (found === key) await abort(bucket, key, uploadId);
  await unmark(bucket, key);
}
