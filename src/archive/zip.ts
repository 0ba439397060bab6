// Zip. yauzl reads the directory and the headers; zlib inflates.
import { isUtf8 } from 'node:buffer';
import { crc32, createInflateRaw, inflateRawSync } from 'node:zlib';
import yauzl from 'yauzl';
import { hasCode, RootguardError } from '../errors.js';
import { eachChunk } from '../files/content.js';
import { OpenFile } from '../guard/open-file.js';
import { fromBytes } from '../native/names.js';
import { breathe, runAsync, settled, type Task } from '../native/task.js';
import {
  corrupt,
  type Entry,
  LONGEST_TARGET,
  shown,
  type Take,
  unsafe,
  unsupported,
  type Visit,
} from './entry.js';
import { CHUNK, decompressed } from './input.js';

const UTF8_FLAG = 0x800;
const UNIX_HOSTS = [3, 19];
const ENTRIES_PER_BREATH = 256;
/** By the top four bits of a Unix mode. */
const TYPES: Record<number, Entry['type']> = {
  1: 'special',
  2: 'special',
  4: 'directory',
  6: 'special',
  10: 'symlink',
  12: 'special',
};

/** The archive's bytes. Two windows serve reads, which alternate between directory and data. */
class Bytes extends yauzl.RandomAccessReader {
  #windows: { start: number; bytes: Buffer }[] = [];

  constructor(
    readonly source: Buffer | OpenFile,
    readonly size: number,
  ) {
    super();
  }

  /** At most CHUNK bytes. */
  async at(start: number, length: number): Promise<Buffer> {
    if (start + length > this.size) throw corrupt('it is cut short');
    if (!(this.source instanceof OpenFile)) return this.source.subarray(start, start + length);
    let window = this.#windows.find(
      (held) => start >= held.start && start + length <= held.start + held.bytes.length,
    );
    if (!window) {
      const spare = this.#windows.splice(1)[0]?.bytes;
      const room = spare?.length === CHUNK ? spare : Buffer.allocUnsafe(CHUNK);
      const count = await runAsync(this.source.read(room, start));
      if (count < length) throw corrupt('it is cut short');
      window = { start, bytes: room.subarray(0, count) };
    }
    if (window !== this.#windows[0]) this.#windows = [window, ...this.#windows.slice(0, 1)];
    return window.bytes.subarray(start - window.start, start - window.start + length);
  }

  async *between(start: number, end: number): AsyncGenerator<Buffer, void> {
    for (let at = start; at < end; at += CHUNK) yield this.at(at, Math.min(CHUNK, end - at));
  }

  override read(
    buffer: Buffer,
    offset: number,
    length: number,
    position: number,
    done: (error: Error | null, count?: number) => void,
  ): void {
    this.at(position, length)
      .then((bytes) => done(null, bytes.copy(buffer, offset)))
      .catch(done);
  }
}

/** yauzl's own errors have no code, and all mean damage. */
function parsed<T>(promise: Promise<T>): Task<T> {
  return settled(
    promise.catch((cause) => {
      if (cause instanceof RootguardError || cause.syscall) throw cause;
      if (/encryption|multi-disk/.test(cause.message))
        throw unsupported('The zip is encrypted or split into parts');
      throw corrupt(cause.message.replace(/\.$/, ''), { cause });
    }),
  );
}

function nameOf({ fileNameRaw, extraFields }: yauzl.Entry): string {
  // Many programs write UTF-8 without saying so, and hardly any CP437 text is valid UTF-8.
  const flags = isUtf8(fileNameRaw) ? UTF8_FLAG : 0;
  return yauzl.getFileNameLowLevel(flags, fileNameRaw, extraFields, false);
}

/** Gives nothing if the result would be large. */
function inflateSmall(packed: Buffer, size: number): Buffer | undefined {
  try {
    return inflateRawSync(packed, { maxOutputLength: CHUNK, chunkSize: Math.max(size + 1, 64) });
  } catch (cause) {
    if (hasCode(cause, 'ERR_BUFFER_TOO_LARGE')) return undefined;
    throw corrupt((cause as Error).message, { cause });
  }
}

class Zip {
  /** Entries that share their data could have it read again and again for no output. */
  #unread: number;

  constructor(
    readonly bytes: Bytes,
    readonly file: yauzl.ZipFile,
  ) {
    this.#unread = bytes.size;
  }

  *#unpack(record: yauzl.Entry, take: Take): Task<void> {
    const { compressedSize, uncompressedSize, compressionMethod } = record;
    const header = yield* parsed(this.file.readLocalFileHeaderPromise(record, { minimal: true }));
    const start = header.fileDataStart;
    const isPacked = compressionMethod !== 0 && compressedSize > 0;
    // A stream costs far more to set up than a small entry does to inflate.
    if (compressedSize <= CHUNK && uncompressedSize <= CHUNK) {
      const packed = yield* settled(this.bytes.at(start, compressedSize));
      const whole = isPacked ? inflateSmall(packed, uncompressedSize) : packed;
      if (whole) {
        yield* take(whole) ?? [];
        return;
      }
    }
    const chunks = this.bytes.between(start, start + compressedSize);
    yield* eachChunk(
      isPacked ? decompressed(chunks, createInflateRaw({ chunkSize: CHUNK })) : chunks,
      take,
    );
  }

  *#read(record: yauzl.Entry, name: string, take: Take): Task<void> {
    if (record.isEncrypted()) throw unsupported(`The entry ${shown(name)} is encrypted`);
    if (!record.canDecodeFileData())
      throw unsupported(
        `The entry ${shown(name)} has compression method ${record.compressionMethod}`,
      );
    let size = 0;
    let sum = 0;
    yield* this.#unpack(record, (chunk) => {
      size += chunk.length;
      if (chunk.length > 0) sum = crc32(chunk, sum);
      return take(chunk);
    });
    if (size !== record.uncompressedSize || sum !== record.crc32)
      throw corrupt(`${shown(name)} fails its checksum`, { entry: name });
    this.#unread += size - record.compressedSize;
    if (this.#unread < 0) throw corrupt('its entries overlap');
  }

  *entryOf(record: yauzl.Entry): Task<Entry> {
    const name = nameOf(record);
    const unix = UNIX_HOSTS.includes(record.versionMadeBy >> 8)
      ? record.externalFileAttributes >>> 16
      : 0;
    // What zip read from a pipe has the pipe's type, and content.
    const wasPiped = unix >> 12 === 1 && record.uncompressedSize > 0;
    const stated = (!wasPiped && TYPES[unix >> 12]) || 'file';
    const type = stated === 'file' && name.endsWith('/') ? 'directory' : stated;
    const read = (take: Take): Task<void> => this.#read(record, name, take);
    let target = Buffer.alloc(0);
    if (type === 'symlink') {
      yield* read((chunk): undefined => {
        target = Buffer.concat([target, chunk]);
        if (target.length > LONGEST_TARGET) throw unsafe(name, 'is a link with an overlong target');
      });
    }
    const mode = unix & 0o777 || (type === 'directory' ? 0o777 : 0o666);
    const mtime = record.getLastModDate().getTime() / 1000;
    return { name, type, mode, mtime, target: fromBytes(target), read };
  }
}

export function* readZip(source: Buffer | OpenFile, size: number, visit: Visit): Task<void> {
  const bytes = new Bytes(source, size);
  const options = { decodeStrings: false, validateEntrySizes: false, autoClose: false };
  const file = yield* parsed(yauzl.fromRandomAccessReaderPromise(bytes, size, options));
  const zip = new Zip(bytes, file);
  const records = file.eachEntry();
  for (let count = 1; ; count++) {
    const next = yield* parsed(records.next());
    if (next.done) return;
    yield* visit(yield* zip.entryOf(next.value));
    if (count % ENTRIES_PER_BREATH === 0) yield* breathe();
  }
}
