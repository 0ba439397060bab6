// rootguard/s3: a store in a bucket, for any number of machines.
import {
  AbortMultipartUploadCommand,
  DeleteObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  ListMultipartUploadsCommand,
  ListObjectsV2Command,
  type ListObjectsV2CommandOutput,
  PutObjectCommand,
  type S3Client,
} from '@aws-sdk/client-s3';
import { ANYTHING, kind, readOptions, required, STRING } from '../options.js';
import { DEFAULT_LEASE, type Duration, leaseOf } from './duration.js';
import { deadline, withIdleTimeout, withTimeout } from './s3-timeouts.js';
import { upload } from './s3-upload.js';
import { idOf, type PutOptions, RECORD, type Store } from './store.js';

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

const KINDS = {
  client: required(
    kind(
      'an S3Client from @aws-sdk/client-s3',
      (client) => typeof Object(client).send === 'function',
    ),
  ),
  bucket: required(kind('a bucket name', (name) => typeof name === 'string' && name !== '')),
  prefix: STRING,
  lease: ANYTHING,
};
const KEYS_PER_DELETE = 1000;
const ABSENT = ['NoSuchKey'];
const CONFLICT = [...ABSENT, 'PreconditionFailed', 'ConditionalRequestConflict'];

async function ignoring<T>(names: string[], request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (names.includes((error as Error).name)) return undefined;
    throw error;
  }
}

class S3Store implements Store {
  constructor(
    private readonly client: S3Client,
    private readonly bucket: string,
    private readonly prefix: string,
    readonly lease: Duration,
  ) {}

  #at(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: this.prefix + key };
  }

  async *#pages(folder: string, Delimiter?: string): AsyncGenerator<ListObjectsV2CommandOutput> {
    const query = { Bucket: this.bucket, Prefix: this.prefix + folder, Delimiter };
    let ContinuationToken: string | undefined;
    do {
      const command = new ListObjectsV2Command({ ...query, ContinuationToken });
      const page = await this.client.send(command, deadline());
      yield page;
      ContinuationToken = page.NextContinuationToken;
    } while (ContinuationToken);
  }

  async *#unfinished(id: string): AsyncGenerator<{ key: string; UploadId: string | undefined }> {
    const query = { Bucket: this.bucket, Prefix: `${this.prefix}${id}/` };
    for (let after = {}; ; ) {
      const command = new ListMultipartUploadsCommand({ ...query, ...after });
      const page = await this.client.send(command, deadline());
      for (const { Key = '', UploadId } of page.Uploads ?? [])
        yield { key: Key.slice(this.prefix.length), UploadId };
      if (!page.IsTruncated) return;
      after = { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker };
    }
  }

  url(key: string): string {
    return `s3://${this.bucket}/${this.prefix}${key}`;
  }

  async *ids(): AsyncIterable<string> {
    for await (const page of this.#pages('', '/'))
      for (const { Prefix = '' } of page.CommonPrefixes ?? [])
        yield Prefix.slice(this.prefix.length, -1);
  }

  async readRecord(id: string): Promise<{ text: string; version: string } | undefined> {
    const command = new GetObjectCommand(this.#at(`${id}/${RECORD}`));
    const found = await ignoring(ABSENT, this.client.send(command, deadline()));
    if (!found?.Body) return undefined;
    return { text: await found.Body.transformToString(), version: found.ETag as string };
  }

  async writeRecord(
    id: string,
    text: string,
    ifVersion: string | null,
  ): Promise<string | undefined> {
    const command = new PutObjectCommand({
      ...this.#at(`${id}/${RECORD}`),
      ...(ifVersion === null ? { IfNoneMatch: '*' } : { IfMatch: ifVersion }),
      ContentType: 'application/json',
      Body: text,
    });
    return (await ignoring(CONFLICT, this.client.send(command, deadline())))?.ETag;
  }

  async deleteRecord(id: string, ifVersion: string): Promise<void> {
    // Not every server honours a condition on a delete.
    if ((await this.readRecord(id))?.version !== ifVersion) return;
    const command = new DeleteObjectCommand({ ...this.#at(`${id}/${RECORD}`), IfMatch: ifVersion });
    await ignoring(CONFLICT, this.client.send(command, deadline()));
  }

  put(key: string, chunks: AsyncIterable<Uint8Array>, options: PutOptions): Promise<void> {
    return upload(this.client, this.#at(key), chunks, options);
  }

  async get(key: string, signal?: AbortSignal): Promise<AsyncIterable<Uint8Array> | undefined> {
    const timeout = new AbortController();
    const abortSignal = signal ? AbortSignal.any([signal, timeout.signal]) : timeout.signal;
    const request = this.client.send(new GetObjectCommand(this.#at(key)), { abortSignal });
    const body = (await withTimeout(timeout, ignoring(ABSENT, request)))?.Body;
    return body && withIdleTimeout(timeout, body as AsyncIterable<Uint8Array>);
  }

  async *list(id: string): AsyncIterable<string> {
    for await (const page of this.#pages(`${id}/`)) {
      const keys = (page.Contents ?? []).map(({ Key = '' }) => Key.slice(this.prefix.length));
      yield* keys.filter((key) => key !== `${id}/${RECORD}`);
    }
    for await (const { key } of this.#unfinished(id)) yield key;
  }

  async delete(keys: readonly string[]): Promise<void> {
    if (keys.length === 0) return;
    const unwanted = new Set(keys);
    for await (const { key, UploadId } of this.#unfinished(idOf(keys[0] as string))) {
      if (!unwanted.has(key)) continue;
      const abort = new AbortMultipartUploadCommand({ ...this.#at(key), UploadId });
      await ignoring(['NoSuchUpload'], this.client.send(abort, deadline()));
    }
    for (let start = 0; start < keys.length; start += KEYS_PER_DELETE) {
      const some = keys.slice(start, start + KEYS_PER_DELETE);
      const Delete = { Objects: some.map((key) => ({ Key: this.prefix + key })), Quiet: true };
      const command = new DeleteObjectsCommand({ Bucket: this.bucket, Delete });
      const [failed] = (await this.client.send(command, deadline())).Errors ?? [];
      if (failed) throw new Error(`${failed.Key} was not deleted: ${failed.Message}`);
    }
  }
}

/** A store in an S3 bucket, which any number of machines can share. */
export function s3Store(options: S3StoreOptions): Store {
  const {
    client,
    bucket,
    prefix = '',
    lease = DEFAULT_LEASE,
  } = readOptions(options, KINDS, 's3Store');
  const folders = prefix.split('/').filter(Boolean);
  return new S3Store(client, bucket, folders.map((name) => `${name}/`).join(''), leaseOf(lease));
}
