// A store as plain data, so that a test can hand it to another process.
import { localStore } from 'rootguard/local-store';

export async function s3Client(endpoint, options) {
  const { S3Client } = await import('@aws-sdk/client-s3');
  return new S3Client({
    endpoint,
    region: 'us-east-1',
    forcePathStyle: true,
    credentials: { accessKeyId: 'test', secretAccessKey: 'test-secret' },
    ...options,
  });
}

/** `{ dir, lease }`, `{ endpoint, bucket, prefix, lease }`, or nothing for the default store. */
export async function storeFrom(description) {
  if (!description) return undefined;
  const { endpoint, ...options } = description;
  if (!endpoint) return localStore(options);
  const { s3Store } = await import('rootguard/s3');
  return s3Store({ client: await s3Client(endpoint), ...options });
}

/** The key of every record and object. */
export async function everythingIn(store) {
  const keys = [];
  for await (const id of store.ids()) {
    if (await store.readRecord(id)) keys.push(`${id}/run.json`);
    keys.push(...(await all(store.list(id))));
  }
  return keys;
}

export async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}
