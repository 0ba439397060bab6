// The stored form of a checkpoint: packs, which are files' bytes end to end, and one index.
import { hash } from 'node:crypto';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { breathe, runAsync } from '../../native/task.js';
import { totalSize } from '../../tree/hash.js';
import type { Context } from '../run/context.js';
import { FORMAT, type Format, parseStored } from '../run/format.js';
import { damaged, type Fingerprint, objectChunks, readAll, readObject } from '../run/objects.js';
import { checkpointedAt, type StoredCheckpoint } from '../run/record.js';

const LINES_AT_A_STRETCH = 4096;

export interface Pack {
  key: string;
  /** The contents that it holds, in order. A large file has a pack to itself. */
  blobs: Fingerprint[];
}

export interface Entry {
  path: string;
  type: string;
  mode: number;
  /** A file's. */
  sha256?: string | undefined;
  /** A link's. */
  target?: string | undefined;
}

export interface Index {
  /** The text of manifest.json. */
  manifest: string;
  progress: unknown;
  packs: Pack[];
  /** Parents come before their children. */
  entries: Entry[];
}

type Header = Pick<Index, 'manifest' | 'progress'> & { format: Format };
type Row =
  | [kind: 'pack', key: string, blobs: [sha256: string, size: number][]]
  | [type: 'd' | 'f' | 'l', path: string, mode: number, blobOrTarget?: number | string];

/** JSON lines, gzipped: a header, the packs, and the entries, whose files name blobs by number. */
export async function encodeIndex({ manifest, progress, packs, entries }: Index): Promise<Buffer> {
  const numbers = new Map(packs.flatMap(({ blobs }) => blobs).map(({ sha256 }, i) => [sha256, i]));
  const rows = [
    { format: FORMAT, manifest, progress },
    ...packs.map(({ key, blobs }) => ['pack', key, blobs.map((blob) => [blob.sha256, blob.size])]),
    ...entries.map(({ type, path, mode, sha256, target }) =>
      type === 'd'
        ? [type, path, mode]
        : [type, path, mode, target ?? numbers.get(sha256 as string)],
    ),
  ];
  const pieces: Buffer[] = [];
  for (let start = 0; start < rows.length; start += LINES_AT_A_STRETCH) {
    const some = rows.slice(start, start + LINES_AT_A_STRETCH);
    pieces.push(Buffer.from(some.map((row) => `${JSON.stringify(row)}\n`).join('')));
    await runAsync(breathe());
  }
  return promisify(gzip)(Buffer.concat(pieces));
}

export async function readIndex(
  context: Context,
  id: string,
  checkpoint: StoredCheckpoint,
  signal?: AbortSignal,
): Promise<Index> {
  const stored = readObject(context, checkpointedAt(id, checkpoint.key), checkpoint, signal);
  const lines = await promisify(gunzip)(await readAll(stored, checkpoint.size));
  let at = 0;
  const nextLine = (): string => {
    const start = at;
    at = lines.indexOf('\n', start) + 1 || lines.length;
    return lines.toString('utf8', start, at);
  };
  const what = `The checkpoint of run "${id}"`;
  const { manifest, progress } = parseStored<Header>(
    nextLine(),
    what,
    (header) => !!header.manifest,
  );
  const index: Index = { manifest, progress, packs: [], entries: [] };
  const hashes: string[] = [];
  for (let count = 1; at < lines.length; count++) {
    const row: Row = JSON.parse(nextLine());
    if (row[0] === 'pack') {
      index.packs.push({ key: row[1], blobs: row[2].map(([sha256, size]) => ({ sha256, size })) });
      for (const [sha256] of row[2]) hashes.push(sha256);
    } else {
      const [type, path, mode, more] = row;
      const rest = typeof more === 'number' ? { sha256: hashes[more] } : { target: more };
      index.entries.push({ type, path, mode, ...rest });
    }
    if (count % LINES_AT_A_STRETCH === 0) await runAsync(breathe());
  }
  return index;
}

/** Reads a pack of several blobs, and checks each. */
export async function readBlobs(
  context: Context,
  id: string,
  pack: Pack,
  signal?: AbortSignal,
): Promise<[sha256: string, bytes: Buffer][]> {
  const key = checkpointedAt(id, pack.key);
  const all = await readAll(objectChunks(context, key, signal), totalSize(pack.blobs));
  let end = 0;
  return pack.blobs.map(({ sha256, size }) => {
    end += size;
    const bytes = all.subarray(end - size, end);
    if (hash('sha256', bytes) !== sha256) throw damaged(context, key);
    return [sha256, bytes];
  });
}

/** The one blob of a pack that has no other, which may be too large to hold in memory. */
export function soleBlob({ blobs }: Pack): Fingerprint | undefined {
  return blobs.length === 1 ? blobs[0] : undefined;
}
