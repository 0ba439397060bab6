// A journal in the store: segments of gzipped JSON lines, and the newest few events in the record
// itself, so that most checkpoints need no further object for them.
import { hash } from 'node:crypto';
import { Readable } from 'node:stream';
import { newKey } from '../manifest/manifest.js';
import type { Context } from '../run/context.js';
import { foldFrom } from '../run/folding.js';
import { decodeLines, encodeLines } from '../run/lines.js';
import { readAll, readObject } from '../run/objects.js';
import type { Put } from '../run/publish.js';
import { journaledAt, type StoredJournal, type StoredLayer } from '../run/record.js';
import { bounded } from './bounds.js';
import type { RunEvent } from './types.js';

const LARGEST_TAIL = 4096;
const MOST_IN_TAIL = 64;

export async function readSegments(
  context: Context,
  id: string,
  segments: readonly StoredLayer[],
): Promise<RunEvent[]> {
  const events: RunEvent[] = [];
  for (const segment of segments) {
    const chunks = readObject(context, journaledAt(id, segment.key), segment);
    await decodeLines(await readAll(chunks, segment.size), (line) => events.push(JSON.parse(line)));
  }
  return events;
}

/** Uploads what does not fit in the record, and gives the segments and the tail that follow. */
export async function appendStored(
  context: Context,
  id: string,
  stored: StoredJournal | undefined,
  added: readonly RunEvent[],
  put: Put,
): Promise<Pick<StoredJournal, 'segments' | 'tail'>> {
  const { segments = [], tail: old = [] } = stored ?? {};
  const tail = [...old, ...added];
  if (tail.length <= MOST_IN_TAIL && JSON.stringify(tail).length <= LARGEST_TAIL)
    return { segments, tail };
  let from = foldFrom(segments);
  // A damaged segment stays as it is, for `events` to report, and must not stop a checkpoint.
  const folded = await readSegments(context, id, segments.slice(from)).catch(() => undefined);
  if (!folded) from = segments.length;
  const bytes = await encodeLines(bounded([...(folded ?? []), ...tail]));
  const segment = { key: newKey(), size: bytes.length, sha256: hash('sha256', bytes) };
  await put(journaledAt(id, segment.key), Readable.from([bytes]), { size: bytes.length });
  return { segments: [...segments.slice(0, from), segment], tail: [] };
}
