// Tar in its ustar, GNU and pax dialects.
//
// It is parsed here because the `tar` package would misread ordinary archives. It decodes each name
// as UTF-8, which changes those in other encodings, and it passes over sparse files. Nor can its
// caller bound the bytes that headers and padding take.
import type { Task } from '../native/task.js';
import { corrupt, type Entry, shown, tooLarge, unsupported, type Visit } from './entry.js';
import { CHUNK, type Input } from './input.js';
import {
  BLOCK,
  isBlank,
  isHeader,
  nameIn,
  numberAt,
  readRecords,
  textAt,
  toSize,
} from './tar-header.js';
import { expand, gnuSparse, paxSparse } from './tar-sparse.js';

// Headers and padding do not count as content but can make a bomb too, so they have their own limits.
const LARGEST_METADATA = 8 * 1024 * 1024;
const OVERHEAD = 64 * 1024 * 1024;
const OVERHEAD_PER_ENTRY = 4096;

const TYPES: Record<string, Entry['type']> = {
  '\0': 'file',
  0: 'file',
  1: 'hardlink',
  2: 'symlink',
  3: 'special',
  4: 'special',
  5: 'directory',
  6: 'special',
  7: 'file',
  D: 'directory',
  S: 'file',
};
/** Headers that describe the next entry or the archive: pax, GNU long names, a volume's label. */
const METADATA_TYPES = 'xXgLKV';

function paddingOf(size: number): number {
  return (BLOCK - (size % BLOCK)) % BLOCK;
}

export class Tar {
  /** What the metadata headers so far say of the next entry. */
  readonly #next = new Map<string, string>();
  #overheadLeft = OVERHEAD;

  constructor(
    readonly input: Input,
    readonly visit: Visit,
    readonly options: { isCompressed: boolean },
  ) {}

  *read(): Task<void> {
    for (let last: string | undefined; ; ) {
      const header = yield* this.input.upTo(BLOCK);
      if (header.length < BLOCK) {
        // Some programs write no end blocks. Only a compressed stream can show that it is whole.
        if (this.options.isCompressed && isBlank(header)) return yield* this.#end();
        throw corrupt('it is cut short');
      }
      if (!isHeader(header)) {
        if (isBlank(header)) return yield* this.#end();
        const which = last === undefined ? 'a header' : `the header after ${shown(last)}`;
        throw corrupt(`${which} fails its checksum`);
      }
      const flag = String.fromCharCode(header[156] as number);
      if (METADATA_TYPES.includes(flag))
        yield* this.#metadata(flag, toSize(numberAt(header, 124, 12)));
      else last = yield* this.#entry(flag, header);
    }
  }

  #countOverhead(bytes: number): void {
    this.#overheadLeft -= bytes;
    if (this.#overheadLeft < 0) throw tooLarge('64 MiB that belongs to no file');
  }

  *#metadata(flag: string, size: number): Task<void> {
    if (size > LARGEST_METADATA) throw tooLarge('8 MiB in one header');
    this.#countOverhead(BLOCK + size);
    const bytes = yield* this.input.exactly(size);
    if (flag === 'x' || flag === 'X') readRecords(bytes, this.#next);
    if (flag === 'L') this.#next.set('path', textAt(bytes));
    if (flag === 'K') this.#next.set('linkpath', textAt(bytes));
    yield* this.input.pass(paddingOf(size));
  }

  *#entry(flag: string, header: Buffer): Task<string> {
    const { input } = this;
    const pax = this.#next;
    const name = pax.get('GNU.sparse.name') || pax.get('path') || nameIn(header);
    const known = TYPES[flag];
    if (!known) throw unsupported(`The entry ${shown(name)} has the tar type ${shown(flag)}`);
    // Before ustar, only a final slash marked a directory.
    const type = known === 'file' && name.endsWith('/') ? 'directory' : known;
    // As in GNU tar, these two have no content, whatever size they state.
    const size =
      flag === '1' || flag === '5' ? 0 : toSize(pax.get('size') || numberAt(header, 124, 12));
    const entry: Entry = {
      name,
      type,
      size,
      mode: numberAt(header, 100, 8),
      mtime: Number(pax.get('mtime') || numberAt(header, 136, 12)),
      target: pax.get('linkpath') || textAt(header, 157, 100),
      read: (take) => input.pass(size, take),
    };
    this.#overheadLeft += OVERHEAD_PER_ENTRY;
    const isSparse = flag === 'S' || pax.has('GNU.sparse.size') || pax.has('GNU.sparse.major');
    if (type !== 'file') {
      this.#countOverhead(size);
      yield* input.pass(size);
    } else if (isSparse) {
      const sparse = yield* flag === 'S'
        ? gnuSparse(input, header, size)
        : paxSparse(input, pax, size);
      this.#countOverhead(8 * sparse.map.length);
      entry.size = sparse.size;
      entry.read = (take) => expand(input, sparse, take);
    }
    if (pax.size > 0) pax.clear();
    yield* this.visit(entry);
    yield* input.pass(paddingOf(size));
    return name;
  }

  *#end(): Task<void> {
    if (this.#next.size > 0) throw corrupt('it ends between a long name and its entry');
    if (!isBlank(yield* this.input.peek(BLOCK))) throw corrupt('a header has been wiped');
    // A compressed stream's checksum comes only at the very end.
    for (let piece = yield* this.input.some(CHUNK); piece.length > 0; ) {
      this.#countOverhead(piece.length);
      piece = yield* this.input.some(CHUNK);
    }
  }
}
