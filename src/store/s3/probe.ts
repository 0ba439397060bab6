// Some servers accept a conditional write and ignore its condition. On such a server two machines
// could both own a run, so the store tries the conditions before it writes its first record.
import { randomUUID } from 'node:crypto';
import { RootguardError } from '../../errors.js';
import type { Bucket } from './bucket.js';
import { statusOf } from './pacer.js';

const WRONG_ETAG = `"${'0'.repeat(32)}"`;

interface Server {
  /** Whether `If-Match` fails for an object that does not exist. MinIO creates the object instead. */
  matchNeedsObject: boolean;
}

function refusal(bucket: Bucket, what: string, cause?: unknown): RootguardError {
  const message = `The server of ${bucket.url('')} ${what}, so two machines could both own a run. Use a server that honours conditional writes, or localStore().`;
  return new RootguardError('store_unavailable', message, { cause });
}

async function tryConditions(bucket: Bucket, key: string): Promise<Server> {
  const matchNeedsObject = !(await bucket.writeText(key, '1', { IfMatch: WRONG_ETAG }));
  if (matchNeedsObject) await bucket.writeText(key, '1');
  if (await bucket.writeText(key, '2', { IfMatch: WRONG_ETAG }))
    throw refusal(bucket, 'ignores If-Match on PutObject');
  if (await bucket.writeText(key, '3', { IfNoneMatch: '*' }))
    throw refusal(bucket, 'ignores If-None-Match on PutObject');
  return { matchNeedsObject };
}

/** Throws `store_unavailable` unless the server honours conditional writes. */
export async function probe(bucket: Bucket): Promise<Server> {
  const key = `.rootguard-probe-${randomUUID()}`;
  try {
    return await tryConditions(bucket, key);
  } catch (error) {
    if (statusOf(error) !== 501) throw error;
    throw refusal(bucket, 'does not implement If-Match and If-None-Match on PutObject', error);
  } finally {
    // An object that stays is in no run's folder, so it is never taken for a run.
    await bucket.deleteText(key).catch(() => {});
  }
}
