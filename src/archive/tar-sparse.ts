// Files with holes, which GNU tar (with -S) and bsdtar store as a map and the stretches of data.
import type { Task } from '../native/task.js';
import { corrupt, type Take, tooLarge, unsupported } from './entry.js';
import { CHUNK, type Input } from './input.js';
import { BLOCK, numberAt, toSize } from './tar-header.js';

const MOST_NUMBERS = 2_000_000;

export interface Sparse {
  /** Offset and length of each stretch of data, in turn. */
  map: number[];
  /** With the holes. */
  size: number;
  /** How many bytes of data follow. */
  stored: number;
}

function add(map: number[], value: number | string): void {
  if (map.push(toSize(value)) > MOST_NUMBERS) throw tooLarge('a million holes in one file');
}

/** The map of a GNU header, which goes on in further blocks. */
export function* gnuSparse(input: Input, header: Buffer, stored: number): Task<Sparse> {
  const map: number[] = [];
  const size = toSize(numberAt(header, 483, 12));
  for (let block = header, start = 386, end = 482; ; start = 0, end = 504) {
    if (block !== header && block[0] === 0) throw corrupt('the map of a sparse file is malformed');
    for (let at = start; at < end && block[at] !== 0; at += 12) add(map, numberAt(block, at, 12));
    if (block[end] === 0) return { map, size, stored };
    block = yield* input.exactly(BLOCK);
  }
}

/** The map in a pax record or, from version 1.0, in lines of digits before the data. */
export function* paxSparse(input: Input, pax: Map<string, string>, size: number): Task<Sparse> {
  const map: number[] = [];
  const listed = pax.get('GNU.sparse.map');
  let stored = size;
  if (listed !== undefined) for (const value of listed.split(',')) add(map, value);
  else if (pax.get('GNU.sparse.major') !== '1')
    throw unsupported('The archive holds a sparse file in an unknown format');
  else {
    const wanted = (): boolean => map.length <= 2 * (map[0] ?? 0);
    for (let rest = ''; wanted(); stored -= BLOCK) {
      if (rest.length > BLOCK) throw corrupt('the map of a sparse file is malformed');
      const lines = (rest + (yield* input.exactly(BLOCK)).toString('latin1')).split('\n');
      rest = lines.pop() as string;
      for (const line of lines) if (wanted()) add(map, line);
    }
    map.shift();
  }
  return {
    map,
    stored,
    size: toSize(pax.get('GNU.sparse.realsize') ?? pax.get('GNU.sparse.size')),
  };
}

/** Passes on the whole file, with zeros for its holes. */
export function* expand(input: Input, { map, size, stored }: Sparse, take: Take): Task<void> {
  const zeros = Buffer.alloc(Math.min(size, CHUNK));
  let position = 0;
  let left = stored;
  for (let i = 0; i <= map.length; i += 2) {
    const offset = map[i] ?? size;
    const length = map[i + 1] ?? 0;
    left -= length;
    if (offset < position || offset + length > size || left < 0) break;
    for (; position < offset; position += zeros.length)
      yield* take(zeros.subarray(0, offset - position)) ?? [];
    yield* input.pass(length, take);
    position = offset + length;
  }
  if (position !== size || left !== 0) throw corrupt('the map of a sparse file is malformed');
}
