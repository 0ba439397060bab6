// A layer: what one checkpoint changed, as it is stored. The first layer of a run changes an empty
// tree, and a checkpoint of format 1 is one such layer.
import { hash } from 'node:crypto';
import { toBytes } from '../../native/names.js';
import { EMPTY_TREE, type TreeNode } from '../../tree/snapshot.js';
import type { Context } from '../run/context.js';
import { FORMAT, parseStored } from '../run/format.js';
import { decodeLines, encodeLines } from '../run/lines.js';
import { type Fingerprint, readAll, readObject } from '../run/objects.js';
import { checkpointedAt, type StoredLayer } from '../run/record.js';
import type { Pack } from './packs.js';

export interface Layer {
  /** The text of manifest.json, if that changed. */
  manifest?: string | undefined;
  /** The saved progress, if that changed. */
  progress?: { value: unknown } | undefined;
  packs: Pack[];
  /** Parents come before their children. An entry without a node was deleted. */
  entries: Map<string, TreeNode | undefined>;
}

interface Header {
  manifest?: string | undefined;
  progress?: unknown;
  noProgress?: boolean | undefined;
}

type Row =
  | [kind: 'pack', key: string, blobs: [sha256: string, size: number][]]
  | [type: 'x', path: string]
  | [type: 'd', path: string, mode: number]
  | [type: 'l', path: string, mode: number, target: string]
  | [type: 'f', path: string, mode: number, blob: number | [string, number], mtimeMs?: number];

function* rowsOf({ manifest, progress, packs, entries }: Layer): Generator<object | Row> {
  const noProgress = (progress && progress.value === undefined) || undefined;
  yield { format: FORMAT, manifest, progress: progress?.value, noProgress };
  const numbers = new Map<string, number>();
  let count = 0;
  for (const { key, blobs } of packs) {
    for (const { sha256 } of blobs) numbers.set(sha256, count++);
    yield ['pack', key, blobs.map(({ sha256, size }) => [sha256, size])];
  }
  for (const [path, node] of entries) {
    if (!node) yield ['x', path];
    else if (node.type === 'd') yield ['d', path, node.mode];
    else if (node.type === 'l') yield ['l', path, node.mode, node.target];
    else {
      const blob = numbers.get(node.sha256) ?? [node.sha256, node.size];
      yield ['f', path, node.mode, blob, ...(node.mtimeMs === undefined ? [] : [node.mtimeMs])];
    }
  }
}

export function encodeLayer(layer: Layer): Promise<Buffer> {
  return encodeLines(rowsOf(layer));
}

function nodeOf(row: Row, blobs: readonly Fingerprint[]): TreeNode | undefined {
  if (row[0] === 'd') return { ...EMPTY_TREE, mode: row[2] };
  if (row[0] === 'l') {
    const [, , mode, target] = row;
    return { type: 'l', mode, size: 0, sha256: hash('sha256', toBytes(target)), target };
  }
  if (row[0] !== 'f') return undefined;
  const [, , mode, blob, mtimeMs] = row;
  const { sha256, size } =
    typeof blob === 'number' ? (blobs[blob] as Fingerprint) : { sha256: blob[0], size: blob[1] };
  return { type: 'f', mode, size, sha256, mtimeMs };
}

export async function readLayer(
  context: Context,
  id: string,
  stored: StoredLayer,
  signal?: AbortSignal,
): Promise<Layer> {
  const chunks = readObject(context, checkpointedAt(id, stored.key), stored, signal);
  const layer: Layer = { packs: [], entries: new Map() };
  const numbered: Fingerprint[] = [];
  let header: Header | undefined;
  await decodeLines(await readAll(chunks, stored.size), (line) => {
    if (!header) {
      header = parseStored<Header>(line, `A checkpoint of run "${id}"`, () => true);
      layer.manifest = header.manifest;
      if ('progress' in header || header.noProgress) layer.progress = { value: header.progress };
      return;
    }
    const row: Row = JSON.parse(line);
    if (row[0] !== 'pack') return void layer.entries.set(row[1], nodeOf(row, numbered));
    const blobs = row[2].map(([sha256, size]) => ({ sha256, size }));
    layer.packs.push({ key: row[1], blobs });
    for (const blob of blobs) numbered.push(blob);
  });
  return layer;
}
