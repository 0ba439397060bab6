// A delivered file of more than one block has a hash for each block in its record, so that a range
// can be checked without reading the rest. The sizes here are part of the stored format.
import { createHash } from 'node:crypto';
import type { ByteRange } from '../../store/store.js';

const SMALLEST_BLOCK = 1024 * 1024;
// This keeps the record small whatever the size of the file.
const MOST_BLOCKS = 4096;
const HASH_BYTES = 16;

function blockSizeOf(fileSize: number): number {
  return SMALLEST_BLOCK * Math.max(1, Math.ceil(fileSize / (SMALLEST_BLOCK * MOST_BLOCKS)));
}

/** Passes a file's chunks on, and at its end sets its `blocks`. */
export async function* hashingBlocks(
  chunks: AsyncIterable<Buffer>,
  file: { size: number; blocks?: string },
): AsyncGenerator<Buffer> {
  const blockSize = blockSizeOf(file.size);
  if (file.size <= blockSize) return yield* chunks;
  const hashes: Buffer[] = [];
  let hash = createHash('sha256');
  let position = 0;
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; ) {
      const piece = chunk.subarray(at, at + blockSize - (position % blockSize));
      hash.update(piece);
      at += piece.length;
      position += piece.length;
      if (position % blockSize !== 0 && position < file.size) continue;
      hashes.push(hash.digest().subarray(0, HASH_BYTES));
      hash = createHash('sha256');
    }
    if (position === file.size) file.blocks = Buffer.concat(hashes).toString('base64');
    yield chunk;
  }
}

/** The smallest run of whole blocks that holds `range`. */
export function blocksAround({ start, end }: ByteRange, fileSize: number): ByteRange {
  const blockSize = blockSizeOf(fileSize);
  return {
    start: start - (start % blockSize),
    end: Math.min(end - (end % blockSize) + blockSize, fileSize) - 1,
  };
}

/** Regroups `chunks`, which are to be the blocks in `span`, and gives each once it is known to be sound. */
export async function* verifiedBlocks(
  chunks: AsyncIterable<Uint8Array>,
  span: ByteRange,
  file: { size: number; blocks: string },
  mismatch: () => Error,
): AsyncGenerator<Uint8Array> {
  const blockSize = blockSizeOf(file.size);
  const hashes = Buffer.from(String(file.blocks), 'base64');
  let block: Uint8Array = Buffer.alloc(0);
  let position = span.start;
  for await (const chunk of chunks) {
    if (position + chunk.length > span.end + 1) throw mismatch();
    for (let at = 0; at < chunk.length; ) {
      const filled = position % blockSize;
      const length = Math.min(blockSize, file.size - (position - filled));
      const piece = chunk.subarray(at, at + length - filled);
      // The local store's chunks are whole blocks, which need no copy.
      if (piece.length === length) block = piece;
      else {
        if (filled === 0) block = Buffer.allocUnsafeSlow(length);
        block.set(piece, filled);
      }
      at += piece.length;
      position += piece.length;
      if (filled + piece.length < block.length) continue;
      const index = (Math.ceil(position / blockSize) - 1) * HASH_BYTES;
      const hash = createHash('sha256').update(block).digest();
      if (!hash.subarray(0, HASH_BYTES).equals(hashes.subarray(index, index + HASH_BYTES)))
        throw mismatch();
      if (position <= span.end) yield block;
    }
  }
  // The last block waits for the end of the object, which may turn out longer than it should be.
  if (position <= span.end) throw mismatch();
  yield block;
}
