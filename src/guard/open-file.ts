import type { BigIntStats, Stats } from 'node:fs';
import type { Call } from '../errors.js';
import { addon } from '../native/addon.js';
import { toNative } from '../native/names.js';
import { latest } from '../native/stats.js';
import { Flag, type Handle, isFailure, Op, type Request, type Result } from '../native/table.js';
import { runAsync, type Task } from '../native/task.js';
import { type Change, operationOf } from './change.js';
import { bitsOf, type Flags } from './flags.js';
import { failure } from './refusal.js';

const CHUNK = 1024 * 1024;

/** A file or directory that a guard has opened and checked. Whoever opened it closes it. */
export class OpenFile {
  /** `path` is for errors. `stats` are from the moment of opening. */
  constructor(
    readonly handle: Handle,
    readonly path: string,
    readonly stats: Stats,
  ) {}

  *#run(syscall: string, request: Request): Task<number> {
    const result: Result = yield request;
    if (isFailure(result)) throw failure(result, { syscall, path: this.path });
    return Number(result);
  }

  /** Fills `buffer`; the count is short only at the end of the file. */
  read(buffer: Uint8Array, position: number): Task<number> {
    return this.#run('read', [Op.read, this.handle, '', 0, position, 0, buffer]);
  }

  /** Passes the whole file to `take`, a chunk at a time in one reused buffer. Returns its size. */
  *readThrough(take: (chunk: Buffer) => Task<unknown> | undefined): Task<number> {
    const buffer = Buffer.allocUnsafe(this.#chunkSize());
    for (let size = 0; ; ) {
      const count = yield* this.read(buffer, size);
      size += count;
      const taking = count > 0 ? take(buffer.subarray(0, count)) : undefined;
      if (taking) yield* taking;
      if (count < buffer.length) return size;
    }
  }

  /**
   * Reads from `start` to before `end`, or to the end of the file. With `reuse`, a chunk is good
   * only until the next is asked for.
   */
  async *chunks({ start = 0, end = Infinity, reuse = false } = {}): AsyncGenerator<Buffer, void> {
    const size = this.#chunkSize(start, end);
    const reused = reuse ? Buffer.allocUnsafe(size) : undefined;
    for (let at = start; at < end; at += size) {
      const buffer = (reused ?? Buffer.allocUnsafe(size)).subarray(0, Math.min(size, end - at));
      const count = await runAsync(this.read(buffer, at));
      if (count > 0) yield buffer.subarray(0, count);
      if (count < buffer.length) return;
    }
  }

  // One byte more than the file had lets a single short read find its end.
  #chunkSize(start = 0, end = Infinity): number {
    return Math.max(0, Math.min(CHUNK, end - start, Math.max(this.stats.size + 1 - start, 4096)));
  }

  /** Writes all of `data`, by default after what was last written. */
  write(data: string | Uint8Array, position = -1): Task<number> {
    return this.#run('write', [Op.write, this.handle, '', 0, position, 0, data]);
  }

  *stat(): Task<Stats> {
    yield* this.#run('fstat', [Op.stat, this.handle]);
    return latest().stats();
  }

  *bigStat(): Task<BigIntStats> {
    yield* this.#run('fstat', [Op.stat, this.handle]);
    return latest().bigStats();
  }

  /** The descriptor, as Node's own calls and a child's `stdio` take it. It stays this file's. */
  get fd(): number {
    const result = addon.run(Op.descriptor, this.handle) as number;
    if (result < 0) throw failure(result, { syscall: 'open', path: this.path });
    return result;
  }

  *change(to: Change, call: Call): Task<void> {
    const [operation, x, y] = operationOf(to);
    const result: Result = yield [operation, this.handle, '', 0, x, y];
    if (isFailure(result)) throw failure(result, call);
  }

  chmod(mode: number): Task<void> {
    return this.change({ mode }, { syscall: 'fchmod', path: this.path });
  }

  chown(uid: number, gid: number): Task<void> {
    return this.change({ uid, gid }, { syscall: 'fchown', path: this.path });
  }

  /** Takes the access control list of an entry, which says more than its mode of who may read it. */
  *takeAccessOf({ handle }: { readonly handle: Handle }, name: string): Task<void> {
    yield* this.#run('chmod', [Op.copyAccess, handle, toNative(name), 0, 0, 0, this.handle]);
  }

  /** On Linux, `sameMount` flushes the whole volume. */
  sync(flags?: Flags): Task<number> {
    return this.#run('fsync', [Op.sync, this.handle, '', bitsOf(flags)]);
  }

  /** Takes the kernel's lock if nobody holds it. Closing, or the process's end, releases it. */
  *tryLock({ shared = false } = {}): Task<boolean> {
    const flags = shared ? Flag.Shared : 0;
    return (yield* this.#run('flock', [Op.lock, this.handle, '', flags])) === 1;
  }

  *close(call: Call = { syscall: 'close', path: this.path }): Task<void> {
    const result: Result = yield [Op.close, this.handle];
    if (isFailure(result)) throw failure(result, call);
  }

  /** Closes at once and reports no error: for a file that was only read or locked, or is given up. */
  release(): void {
    addon.run(Op.close, this.handle);
  }

  /** Forgets the descriptor without closing it. */
  disown(): void {
    addon.run(Op.disown, this.handle);
  }

  /** Runs `task` and closes the file. The task's error wins over an error in closing. */
  *closeAfter<T>(task: Task<T>): Task<T> {
    let value: T;
    try {
      value = yield* task;
    } catch (error) {
      yield [Op.close, this.handle];
      throw error;
    }
    yield* this.close();
    return value;
  }
}
