// rootguard/s3: a store in a bucket, for any number of machines.

import { DeleteObjectsCommand, GetObjectCommand, type S3Client } from '@aws-sdk/client-s3';
import { lazily } from '../concurrency.js';
import { RootguardError } from '../errors.js';
import { ANYTHING, kind, readOptions, required } from '../options.js';
import { type Duration, leaseOf } from './duration.js';
import { ABSENT, Bucket, ignoring } from './s3/bucket.js';
import { probe } from './s3/probe.js';
import { deadline, withIdleTimeout, withTimeout } from './s3/timeouts.js';
import { abortAll, markersOf, unfinishedKeys } from './s3/unfinished.js';
import { upload } from './s3/upload.js';
import { type ByteRange, idOf, type PutOptions, RECORD, type Store } from './store.js';

/** Options of `s3Store`. */
export interface S3StoreOptions {
  /** An `S3Client`, for a server that honours `If-Match` and `If-None-Match` on writes. */
  client: S3Client;
  bucket: string;
  /** The folder of the bucket that runs are stored in. Default: its top. */
  prefix?: string | undefined;
  /** How long a silent owner keeps its run. Default: `'60s'`. */
  lease?: Duration | undefined;
}

const LONGEST_KEY = 1024;
// This leaves room for every key that rootguard itself makes up.
const LONGEST_PREFIX = 512;
const KINDS = {
  client: required(
    kind(
      'an S3Client from @aws-sdk/client-s3',
      (client) => typeof Object(client).send === 'function',
    ),
  ),
  bucket: required(kind('a bucket name', (name) => typeof name === 'string' && name !== '')),
  prefix: kind(
    `a string of at most ${LONGEST_PREFIX} bytes with no "." or ".." folder, such as "agents/"`,
    (prefix) =>
      typeof prefix === 'string' &&
      Buffer.byteLength(prefix) <= LONGEST_PREFIX &&
      !/(?:^|\/)\.\.?(?:\/|$)/.test(prefix),
  ),
  lease: ANYTHING,
};
const KEYS_PER_DELETE = 1000;

class S3Store implements Store {
  readonly #bucket: Bucket;
  /** Only writers probe, so that reading needs no right to write. */
  readonly #probed = lazily(() => probe(this.#bucket));

  constructor(
    bucket: Bucket,
    readonly lease: Duration,
  ) {
    this.#bucket = bucket;
  }

  #excessOf(key: string): number {
    return Buffer.byteLength(this.#bucket.at(key).Key) - LONGEST_KEY;
  }

  url(key: string): string {
    return this.#bucket.url(key);
  }

  async *ids(): AsyncIterable<string> {
    for await (const page of this.#bucket.pages('', '/'))
      for (const { Prefix = '' } of page.CommonPrefixes ?? [])
        yield Prefix.slice(this.#bucket.prefix.length, -1);
  }

  readRecord(id: string): Promise<{ text: string; version: string } | undefined> {
    return this.#bucket.readText(`${id}/${RECORD}`);
  }

  async writeRecord(
    id: string,
    text: string,
    ifVersion: string | null,
  ): Promise<string | undefined> {
    const { matchNeedsObject } = await this.#probed();
    if (ifVersion !== null && !matchNeedsObject && !(await this.readRecord(id))) return undefined;
    const condition = ifVersion === null ? { IfNoneMatch: '*' } : { IfMatch: ifVersion };
    return this.#bucket.writeText(`${id}/${RECORD}`, text, condition);
  }

  async deleteRecord(id: string, ifVersion: string): Promise<void> {
    // Not every server honours a condition on a delete.
    if ((await this.readRecord(id))?.version !== ifVersion) return;
    await this.#bucket.deleteText(`${id}/${RECORD}`, ifVersion);
  }

  async put(key: string, chunks: AsyncIterable<Uint8Array>, options: PutOptions): Promise<void> {
    const excess = this.#excessOf(key);
    if (excess > 0) {
      const message = `The key of ${this.url(key)} is longer than the 1,024 bytes that S3 allows. Shorten the file's path by ${excess} bytes.`;
      throw new RootguardError('limit_exceeded', message, { url: this.url(key) });
    }
    await upload(this.#bucket, key, chunks, options);
  }

  async #download(
    key: string,
    Range: string | undefined,
    signal: AbortSignal | undefined,
  ): Promise<AsyncIterable<Uint8Array> | undefined> {
    const timeout = new AbortController();
    const abortSignal = signal ? AbortSignal.any([signal, timeout.signal]) : timeout.signal;
    const command = new GetObjectCommand({ ...this.#bucket.at(key), Range });
    const request = this.#bucket.client.send(command, { abortSignal });
    // An object that ends before the range starts is not the one that was stored.
    const body = (await withTimeout(timeout, ignoring([...ABSENT, 'InvalidRange'], request)))?.Body;
    return body && withIdleTimeout(timeout, body as AsyncIterable<Uint8Array>);
  }

  get(key: string, signal?: AbortSignal): Promise<AsyncIterable<Uint8Array> | undefined> {
    return this.#download(key, undefined, signal);
  }

  getRange(
    key: string,
    { start, end }: ByteRange,
    signal?: AbortSignal,
  ): Promise<AsyncIterable<Uint8Array> | undefined> {
    return this.#download(key, `bytes=${start}-${end}`, signal);
  }

  async *list(id: string): AsyncIterable<string> {
    const unfinished = await unfinishedKeys(this.#bucket, id);
    yield* unfinished;
    for await (const key of this.#bucket.keys(`${id}/`))
      if (key !== `${id}/${RECORD}` && !key.startsWith(markersOf(id)) && !unfinished.has(key))
        yield key;
  }

  async delete(all: readonly string[]): Promise<void> {
    // A key that is too long was never stored, and would fail the whole request.
    const keys = all.filter((key) => this.#excessOf(key) <= 0);
    if (keys.length === 0) return;
    const bucket = this.#bucket;
    const unfinished = await unfinishedKeys(bucket, idOf(keys[0] as string));
    for (const key of keys) if (unfinished.has(key)) await abortAll(bucket, key);
    for (let start = 0; start < keys.length; start += KEYS_PER_DELETE) {
      const some = keys.slice(start, start + KEYS_PER_DELETE);
      const Delete = { Objects: some.map((key) => ({ Key: bucket.at(key).Key })), Quiet: true };
      const command = new DeleteObjectsCommand({ Bucket: bucket.name, Delete });
      const [failed] = (await bucket.client.send(command, deadline())).Errors ?? [];
      if (failed) throw new Error(`${failed.Key} was not deleted: ${failed.Message}`);
    }
  }
}

/** A store in an S3 bucket, which any number of machines can share. */
export function s3Store(options: S3StoreOptions): Store {
  const { client, bucket, prefix = '', lease } = readOptions(options, KINDS, 's3Store');
  const folders = prefix.split('/').filter(Boolean);
  return new S3Store(
    new Bucket(client, bucket, folders.map((name) => `${name}/`).join('')),
    leaseOf(lease),
  );
}
