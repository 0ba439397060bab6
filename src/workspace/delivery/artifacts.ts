// Refs, and reading what they name.
import { hasCode, RootguardError } from '../../errors.js';
import { LARGEST_READ } from '../../guard/contents.js';
import type { Checkpoint } from '../checkpoint/types.js';
import { isId } from '../manifest/manifest.js';
import type { Context } from '../run/context.js';
import { isoTime } from '../run/format.js';
import { readAll, readObject } from '../run/objects.js';
import {
  deliveredAt,
  type StoredCheckpoint,
  type StoredDelivery,
  type StoredFile,
} from '../run/record.js';
import type { Artifact, Delivery } from './types.js';

// An artifact's ref carries its expiry, so that it can say so when nothing of its run is left.
const REF = /^rootguard:\/\/([^/]+)\/(?:checkpoint-[\da-f]+|([\da-f]+)-([\da-z]{1,9})\/(.+))$/;

function refOf(id: string, path: string): string {
  return `rootguard://${`${id}/${path}`.split('/').map(encodeURIComponent).join('/')}`;
}

function parseRef(
  ref: unknown,
): { id: string; key?: string; expires: number; name: string } | undefined {
  const [, id, key, expires = '', name = ''] = (typeof ref === 'string' && REF.exec(ref)) || [];
  if (id === undefined) return undefined;
  try {
    const parts = { id: decodeURIComponent(id), name: decodeURIComponent(name) };
    return isId(parts.id) ? { ...parts, key, expires: Number.parseInt(expires, 36) } : undefined;
  } catch {
    return undefined;
  }
}

/** The run that a ref belongs to. Anything else is taken to be an id. */
export function idOfRef(idOrRef: string): string {
  return parseRef(idOrRef)?.id ?? idOrRef;
}

function artifactOf(
  context: Context,
  id: string,
  delivery: StoredDelivery,
  file: StoredFile,
): Artifact {
  const { key, expiresAt } = delivery;
  const { name, ...facts } = file;
  const ref = refOf(id, `${key}-${Date.parse(expiresAt).toString(36)}/${name}`);
  return { name, ref, url: context.store.url(deliveredAt(id, key, name)), ...facts, expiresAt };
}

export function deliveryOf(context: Context, id: string, delivery: StoredDelivery): Delivery {
  return {
    artifacts: delivery.files.map((file) => artifactOf(context, id, delivery, file)),
    inputs: structuredClone(delivery.inputs),
    skipped: [...delivery.skipped],
  };
}

export function checkpointOf(id: string, { key, omitted }: StoredCheckpoint): Checkpoint {
  return { ref: refOf(id, `checkpoint-${key}`), omitted: [...omitted] };
}

async function find(
  context: Context,
  ref: string,
  fresh: boolean,
): Promise<Artifact & { key: string }> {
  const notFound = (why: string): RootguardError =>
    new RootguardError('not_found', `${JSON.stringify(ref)} ${why}.`, { ref });
  const { id = '', key, expires = 0, name = '' } = parseRef(ref) ?? {};
  if (key === undefined) throw notFound('is not the ref of an artifact, as deliver returns them');
  let last = context.lastRead;
  if (fresh || last?.id !== id || last.delivery.key !== key) {
    const delivery = (await context.store.readRecord(id))?.record.delivery;
    const files = new Map(delivery?.files.map((file) => [file.name, file]));
    last = delivery?.key === key ? { id, delivery, files } : undefined;
    context.lastRead = last;
  }
  const expiresAt = last?.delivery.expiresAt ?? isoTime(expires);
  if (last?.delivery.expired || Date.parse(expiresAt) <= Date.now()) {
    const message = `${ref} was kept until ${expiresAt}, and has expired.`;
    throw new RootguardError('expired', message, { ref, expiresAt });
  }
  const file = last?.files.get(name);
  if (!last || !file) throw notFound(`is not in the store at ${context.store.url('')}`);
  return { ...artifactOf(context, id, last.delivery, file), key: deliveredAt(id, key, name) };
}

export async function stat(context: Context, ref: string): Promise<Artifact> {
  const { key: _, ...artifact } = await find(context, ref, true);
  return artifact;
}

export async function* chunks(context: Context, ref: string): AsyncGenerator<Uint8Array> {
  const artifact = await find(context, ref, false);
  try {
    yield* readObject(context, artifact.key, artifact);
  } catch (error) {
    // It is no damage if the run has expired or been removed since its record was read.
    if (hasCode(error, 'corrupt')) await find(context, ref, true);
    throw error;
  }
}

export async function read(context: Context, ref: string): Promise<Buffer> {
  const { size } = await find(context, ref, false);
  if (size <= LARGEST_READ) return readAll(chunks(context, ref), size);
  const message = `${ref} has ${size} bytes, too many for one Buffer. Use workspaces.stream(ref).`;
  throw new RootguardError('limit_exceeded', message, { ref, size });
}
