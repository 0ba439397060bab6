// Zip. yauzl reads the directory and the headers; zlib inflates.

import { isUtf8 } from 'node:buffer';
import { crc32, createInflateRaw, inflateRawSync } from 'node:zlib';
import yauzl from 'yauzl';
import { hasCode, RootguardError } from '../errors.js';
import { eachChunk } from '../files/content.js';
import type { OpenFile } from '../guard/open-file.js';
import { fromBytes } from '../native/names.js';
import { breathe, settled, type Task } from '../native/task.js';
import { decompressed } from './decompress.js';
import {
  corrupt,
  type Entry,
  LONGEST_TARGET,
  type NameEncoding,
  shown,
  type Take,
  unsupported,
  type Visit,
} from './entry.js';
import { CHUNK } from './input.js';
import { ZipBytes } from './zip-bytes.js';

const UTF8_FLAG = 0x800;
const UNICODE_PATH = 0x7075;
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

/** The name in Info-ZIP's extra field, unless a program that ignores it has renamed the entry. */
function unicodeNameOf({ fileNameRaw, extraFields }: yauzl.Entry): Buffer | undefined {
  const data = extraFields.find(({ id }) => id === UNICODE_PATH)?.data;
  const isCurrent = data && data.length > 5 && data.readUInt32LE(1) === crc32(fileNameRaw);
  return isCurrent && isUtf8(data.subarray(5)) ? data.subarray(5) : undefined;
}

/** A name or a link's target as text, if it is valid in the encoding that applies to it. */
function textOf(bytes: Buffer, record: yauzl.Entry, encoding?: NameEncoding): string | undefined {
  // Many programs write UTF-8 without marking it, so that is the default for unmarked names too.
  const mayBeUtf8 = !encoding || record.generalPurposeBitFlag & UTF8_FLAG;
  if (mayBeUtf8 && isUtf8(bytes)) return bytes.toString();
  return encoding?.decode(bytes);
}

function nameOf(record: yauzl.Entry, encoding?: NameEncoding): string {
  const name = unicodeNameOf(record)?.toString() ?? textOf(record.fileNameRaw, record, encoding);
  // Only now is a backslash known to be one. In CP932 its byte is also half of other characters.
  if (name !== undefined) return name.replaceAll('\\', '/');
  const entry = record.fileNameRaw.toString();
  const message = `The name ${shown(entry)} in the zip is not valid ${encoding?.name ?? 'UTF-8'}. Nothing was extracted. Pass the encoding of its names as the option "encoding", such as 'cp437', 'cp932' or 'gbk'.`;
  throw new RootguardError('unsupported_format', message, { entry });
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
    readonly bytes: ZipBytes,
    readonly file: yauzl.ZipFile,
    readonly encoding: NameEncoding | undefined,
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

  /** A target that is too long for any link is not read. The empty one is refused in its place. */
  *#targetOf(record: yauzl.Entry, name: string): Task<string> {
    if (record.uncompressedSize > LONGEST_TARGET) return '';
    let bytes = Buffer.alloc(0);
    yield* this.#read(record, name, (chunk): undefined => {
      bytes = Buffer.concat([bytes, chunk]);
      if (bytes.length > LONGEST_TARGET) throw corrupt(`${shown(name)} is longer than it states`);
    });
    return textOf(bytes, record, this.encoding) ?? fromBytes(bytes);
  }

  *entryOf(record: yauzl.Entry): Task<Entry> {
    const name = nameOf(record, this.encoding);
    const unix = UNIX_HOSTS.includes(record.versionMadeBy >> 8)
      ? record.externalFileAttributes >>> 16
      : 0;
    // What zip read from a pipe has the pipe's type, and content.
    const wasPiped = unix >> 12 === 1 && record.uncompressedSize > 0;
    const stated = (!wasPiped && TYPES[unix >> 12]) || 'file';
    const type = stated === 'file' && name.endsWith('/') ? 'directory' : stated;
    const read = (take: Take): Task<void> => this.#read(record, name, take);
    const target = type === 'symlink' ? yield* this.#targetOf(record, name) : '';
    const mode = unix & 0o777 || (type === 'directory' ? 0o777 : 0o666);
    const mtime = record.getLastModDate().getTime() / 1000;
    return { name, type, size: record.uncompressedSize, mode, mtime, target, read };
  }
}

export function* readZip(
  source: Buffer | OpenFile,
  visit: Visit,
  encoding?: NameEncoding,
): Task<void> {
  const bytes = yield* settled(ZipBytes.of(source));
  const options = { decodeStrings: false, validateEntrySizes: false, autoClose: false };
  const file = yield* parsed(yauzl.fromRandomAccessReaderPromise(bytes, bytes.size, options));
  const zip = new Zip(bytes, file, encoding);
  const records = file.eachEntry();
  for (let count = 1; ; count++) {
    const next = yield* parsed(records.next());
    if (next.done) return;
    yield* visit(yield* zip.entryOf(next.value));
    if (count % ENTRIES_PER_BREATH === 0) yield* breathe();
  }
}
