// A zip's bytes as yauzl reads them, without whatever stands before or after the zip in its file.
import yauzl from 'yauzl';
import { OpenFile } from '../guard/open-file.js';
import { runAsync } from '../native/task.js';
import { corrupt } from './entry.js';
import { CHUNK } from './input.js';

const FILE_HEADER = 'PK\x03\x04';
const DIRECTORY_HEADER = 'PK\x01\x02';
const END = 'PK\x05\x06';
const END_SIZE = 22;
const END_64 = 'PK\x06\x06';
const END_64_SIZE = 56;
const LOCATOR = 'PK\x06\x07';
const LOCATOR_SIZE = 20;

function hasAt(bytes: Buffer, at: number, signature: string): boolean {
  return at >= 0 && bytes.toString('latin1', at, at + 4) === signature;
}

/** Two windows serve the reads, which alternate between the directory and the data. */
export class ZipBytes extends yauzl.RandomAccessReader {
  #windows: { start: number; bytes: Buffer }[] = [];
  /** Where in the file the zip's own offsets count from. */
  #origin = 0;

  private constructor(
    private readonly source: Buffer | OpenFile,
    public size: number,
  ) {
    super();
  }

  static async of(source: Buffer | OpenFile): Promise<ZipBytes> {
    const size = source instanceof OpenFile ? (await runAsync(source.stat())).size : source.length;
    const bytes = new ZipBytes(source, size);
    await bytes.#trim();
    return bytes;
  }

  /** Finds the zip by its end record, which says how far before it the zip must start. */
  async #trim(): Promise<void> {
    const startsAsZip = hasAt(await this.at(0, 4), 0, FILE_HEADER);
    const tailStart = Math.max(0, this.size - CHUNK);
    const tail = await this.at(tailStart, this.size - tailStart);
    const at = tail.length < END_SIZE ? -1 : tail.lastIndexOf(END, tail.length - END_SIZE);
    const end = at < 0 ? Infinity : at + END_SIZE + tail.readUInt16LE(at + 20);
    if (end > tail.length) throw corrupt('it is cut short, or is no zip');

    const locator = at - LOCATOR_SIZE;
    let origin = tailStart + at - tail.readUInt32LE(at + 12) - tail.readUInt32LE(at + 16);
    if (hasAt(tail, locator, LOCATOR)) {
      const record = locator - END_64_SIZE;
      const stated = Number(tail.readBigUInt64LE(locator + 8));
      origin = hasAt(tail, record, END_64) ? tailStart + record - stated : 0;
    }
    // If a zip is cut short, the last end record may be that of another zip stored inside it.
    const goesOn = [FILE_HEADER, DIRECTORY_HEADER].some((header) => tail.includes(header, end));
    if (goesOn || (origin > 0 && startsAsZip))
      throw corrupt('it is cut short, or is several zips end to end');
    this.#origin = Math.max(origin, 0);
    this.size = tailStart + end - this.#origin;
  }

  /** At most CHUNK bytes. */
  async at(offset: number, length: number): Promise<Buffer> {
    if (offset + length > this.size) throw corrupt('it is cut short');
    const start = this.#origin + offset;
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
