import { totalSize } from '../../tree/hash.js';

const MOST_UNFOLDED = 4;
// An object is rewritten only once those after it have grown to this share of its size.
const FOLDING_SHARE = 1 / 4;

/**
 * For objects that pile up, oldest first: from which of them on to join them into one, or their
 * count if they are still few. Each byte is then rewritten only a logarithmic number of times.
 */
export function foldFrom(objects: readonly { size: number }[]): number {
  if (objects.length <= MOST_UNFOLDED) return objects.length;
  let from = objects.length - 2;
  const sizeBefore = (): number => objects[from - 1]?.size ?? Infinity;
  while (totalSize(objects.slice(from)) >= FOLDING_SHARE * sizeBefore()) from--;
  return from;
}
