import type { BigIntStats, Stats } from 'node:fs';
import { addon } from './addon.js';
import { nodeFs } from './node-fs.js';

const FIELDS = 18;
const HIGH = 2 ** 32;

type Maker<T, Field> = new (...fields: Field[]) => T;

// `fs.Stats` itself is a wrapper that warns when it is called.
const NodeStats = nodeFs.Stats.prototype.constructor as Maker<Stats, number>;
const takesTimespecs = NodeStats.length === FIELDS;
// Node exports no name for this class.
let NodeBigIntStats: Maker<BigIntStats, bigint> | undefined;

/** Stat records as the addon writes them: 18 little-endian 64-bit fields each. */
export class Records {
  readonly bytes: Uint8Array;
  readonly #halves: Int32Array;

  constructor(memory: ArrayBuffer) {
    this.bytes = new Uint8Array(memory);
    this.#halves = new Int32Array(memory);
  }

  /** Room for the records of a batch. */
  static sized(count: number): Records {
    return new Records(new ArrayBuffer(count * FIELDS * 8));
  }

  /** Makes the first record a copy of one of `other`'s. */
  copy(other: Records, index: number): void {
    const to = this.#halves;
    const from = other.#halves;
    for (let i = 0; i < 2 * FIELDS; i++) to[i] = from[2 * FIELDS * index + i] as number;
  }

  /** A signed field, counting through all the records. */
  field(at: number): number {
    return ((this.#halves[2 * at] as number) >>> 0) + (this.#halves[2 * at + 1] as number) * HIGH;
  }

  bigFields(index = 0): bigint[] {
    return [...new BigInt64Array(this.bytes.buffer, index * FIELDS * 8, FIELDS)];
  }

  size(index = 0): number {
    return this.field(index * FIELDS + 8);
  }

  stats(index = 0): Stats {
    const at = index * FIELDS;
    const dev = this.#unsigned(at);
    const mode = this.field(at + 1);
    const nlink = this.field(at + 2);
    const uid = this.field(at + 3);
    const gid = this.field(at + 4);
    const rdev = this.#unsigned(at + 5);
    const blksize = this.field(at + 6);
    const ino = this.#unsigned(at + 7);
    const size = this.field(at + 8);
    const blocks = this.field(at + 9);
    // biome-ignore format: one line for each group of fields
    return takesTimespecs
      ? new NodeStats(dev, mode, nlink, uid, gid, rdev, blksize, ino, size, blocks,
          this.field(at + 10), this.field(at + 11), this.field(at + 12), this.field(at + 13),
          this.field(at + 14), this.field(at + 15), this.field(at + 16), this.field(at + 17))
      : new NodeStats(dev, mode, nlink, uid, gid, rdev, blksize, ino, size, blocks,
          this.#ms(at + 10), this.#ms(at + 12), this.#ms(at + 14), this.#ms(at + 16));
  }

  bigStats(index = 0): BigIntStats {
    NodeBigIntStats ??= nodeFs.fstatSync(2, { bigint: true }).constructor as Maker<
      BigIntStats,
      bigint
    >;
    const fields = this.bigFields(index);
    const ns = (at: number): bigint =>
      (fields[at] as bigint) * 10n ** 9n + (fields[at + 1] as bigint);
    return new NodeBigIntStats(...fields.slice(0, 10), ns(10), ns(12), ns(14), ns(16));
  }

  #unsigned(at: number): number {
    const high = (this.#halves[2 * at + 1] as number) >>> 0;
    return ((this.#halves[2 * at] as number) >>> 0) + high * HIGH;
  }

  #ms(at: number): number {
    return this.field(at) * 1e3 + this.field(at + 1) / 1e6;
  }
}

let shared: Records | undefined;

/** The record of the single request that has just returned. The next request overwrites it. */
export function latest(): Records {
  shared ??= new Records(addon.record);
  return shared;
}
