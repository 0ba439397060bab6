// Refs, and finding what they name.
import { RootguardError } from '../../errors.js';
import { isId } from '../manifest/manifest.js';
import type { Context } from '../run/context.js';
import { isoTime } from '../run/format.js';
import { deliveredAt, type StoredDelivery, type StoredFile } from '../run/record.js';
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
  const { name, blocks: _, ...facts } = file;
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

/** An artifact, with what its record says of it and the key of its object. */
export interface Located {
  artifact: Artifact;
  file: StoredFile;
  key: string;
}

/** Unless `fresh` is set, the record that was read last is used again. */
export async function locate(
  context: Context,
  ref: string,
  { fresh }: { fresh: boolean },
): Promise<Located> {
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
  const artifact = artifactOf(context, id, last.delivery, file);
  return { artifact, file, key: deliveredAt(id, key, name) };
}

export async function stat(context: Context, ref: string): Promise<Artifact> {
  return (await locate(context, ref, { fresh: true })).artifact;
}
