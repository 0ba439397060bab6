// Putting a run's objects into the store, and deleting those that its record no longer needs.
import type { Store } from '../../store/store.js';
import { isOurs, objectsOf, type RunRecord } from './record.js';
import type { RecordChange, RecordWriter } from './record-writer.js';

export type Put = Store['put'];

/** Stores objects and then the change that needs them. After a failure it deletes them again. */
export async function publish(
  writer: RecordWriter,
  upload: (put: Put) => Promise<RecordChange>,
): Promise<RunRecord> {
  const { store } = writer.context;
  const keys: string[] = [];
  let change: RecordChange | undefined;
  try {
    change = await upload((key, chunks, options) => {
      keys.push(key);
      return store.call((raw) => raw.put(key, chunks, options), options.signal);
    });
    return await writer.update(change);
  } catch (error) {
    // What cannot be deleted now goes with a later sweep.
    await rollBack(writer, keys, change !== undefined).catch(() => {});
    throw error;
  }
}

async function rollBack(writer: RecordWriter, keys: string[], mayHaveLanded: boolean) {
  const { store, lease } = writer.context;
  // A write that went unanswered could still land, until another has taken its place.
  if (mayHaveLanded && lease !== undefined && !writer.isLost) await writer.update();
  const found = mayHaveLanded ? await store.readRecord(writer.id) : undefined;
  const needed = found && objectsOf(found.record);
  await store.raw.delete(keys.filter((key) => !needed?.has(key)));
}

export async function listObjects({
  context,
  id,
}: Pick<RecordWriter, 'context' | 'id'>): Promise<string[]> {
  return (await context.store.collect((raw) => raw.list(id))).filter(isOurs);
}

function unneeded({ record }: RecordWriter, listed: readonly string[]): string[] {
  const needed = record && objectsOf(record);
  return listed.filter((key) => !needed?.has(key));
}

/** The caller writes the record after listing, which proves that no later holder stored any of these. */
export async function deleteUnneeded(
  writer: RecordWriter,
  listed: readonly string[],
): Promise<void> {
  const keys = unneeded(writer, listed);
  if (keys.length > 0) await writer.context.store.call((raw) => raw.delete(keys));
}

/** Deletes the objects that the record does not need. No upload may be running meanwhile. */
export async function sweep(writer: RecordWriter): Promise<void> {
  const listed = await listObjects(writer);
  if (unneeded(writer, listed).length === 0) return;
  await writer.update();
  await deleteUnneeded(writer, listed);
}
