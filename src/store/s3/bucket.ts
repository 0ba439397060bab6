// The requests that the store makes, on keys relative to its prefix.
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  type ListObjectsV2CommandOutput,
  PutObjectCommand,
  type PutObjectCommandInput,
  type S3Client,
} from '@aws-sdk/client-s3';
import { Pacer } from './pacer.js';
import { deadline } from './timeouts.js';

/** The names of the errors that say that there is no such object, or that a condition failed. */
export const ABSENT = ['NoSuchKey'];
const CONFLICT = [...ABSENT, 'PreconditionFailed', 'ConditionalRequestConflict'];

/** Gives undefined if `request` fails with an error of one of these names. */
export async function ignoring<T>(names: string[], request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (names.includes((error as Error).name)) return undefined;
    throw error;
  }
}

type Condition = Pick<PutObjectCommandInput, 'IfMatch' | 'IfNoneMatch'>;

export class Bucket {
  readonly #pacer = new Pacer();

  constructor(
    readonly client: S3Client,
    readonly name: string,
    readonly prefix: string,
  ) {}

  at(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.name, Key: this.prefix + key };
  }

  url(key: string): string {
    return `s3://${this.name}/${this.prefix}${key}`;
  }

  async *pages(folder: string, Delimiter?: string): AsyncGenerator<ListObjectsV2CommandOutput> {
    const query = { Bucket: this.name, Prefix: this.prefix + folder, Delimiter };
    let ContinuationToken: string | undefined;
    do {
      const command = new ListObjectsV2Command({ ...query, ContinuationToken });
      const page = await this.client.send(command, deadline());
      yield page;
      ContinuationToken = page.NextContinuationToken;
    } while (ContinuationToken);
  }

  async *keys(folder: string): AsyncGenerator<string> {
    for await (const page of this.pages(folder))
      for (const { Key = '' } of page.Contents ?? []) yield Key.slice(this.prefix.length);
  }

  async readText(key: string): Promise<{ text: string; version: string } | undefined> {
    const command = new GetObjectCommand(this.at(key));
    const found = await ignoring(ABSENT, this.client.send(command, deadline()));
    if (!found?.Body) return undefined;
    return { text: await found.Body.transformToString(), version: found.ETag as string };
  }

  /** The pacer sits beneath the SDK's retries, which would hide a 429 from it and send too soon. */
  #sendPaced(
    key: string,
    command: PutObjectCommand | DeleteObjectCommand,
  ): Promise<{ ETag?: string | undefined } | undefined> {
    const put = command as PutObjectCommand;
    put.middlewareStack.add((next) => (args) => this.#pacer.write(key, () => next(args)), {
      step: 'deserialize',
      priority: 'high',
    });
    return ignoring(CONFLICT, this.client.send(put, deadline()));
  }

  /** Gives the new ETag, unless the condition fails. */
  async writeText(key: string, Body: string, condition?: Condition): Promise<string | undefined> {
    const input = { ...this.at(key), ...condition, ContentType: 'application/json', Body };
    return (await this.#sendPaced(key, new PutObjectCommand(input)))?.ETag;
  }

  async deleteText(key: string, IfMatch?: string): Promise<void> {
    await this.#sendPaced(key, new DeleteObjectCommand({ ...this.at(key), IfMatch }));
  }
}
