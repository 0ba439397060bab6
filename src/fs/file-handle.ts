import type { ReadStream, WriteStream } from 'node:fs';
import type { DescriptorCall } from '../native/node-fs.js';
import { runAsync, type Task } from '../native/task.js';
import { coded, wrongType } from './argument-errors.js';
import {
  type Options,
  toBoolean,
  toInteger,
  toMode,
  toObject,
  toOwner,
  toTimes,
} from './arguments.js';
import { contents, toLength } from './contents.js';
import { type Descriptor, handleDescriptor, handles, viaNode } from './descriptors.js';
import { NODE, warnOnce } from './node-version.js';
import { streamClass } from './streams.js';

const { EventEmitter } = process.getBuiltinModule('node:events');

const forgotten = new FinalizationRegistry<Descriptor>((descriptor) => {
  process.emitWarning(`Closing file descriptor ${descriptor.fd} on garbage collection`);
  warnOnce(
    'Closing a FileHandle object on garbage collection is deprecated. Please close FileHandle objects explicitly using FileHandle.prototype.close(). In the future, an error will be thrown if a file descriptor is closed during garbage collection.',
    'DEP0137',
  );
  runAsync(descriptor.close()).catch(() => {});
});

/** From Node 22 a wrong position is an error, which the call on the descriptor raises. */
function toPosition(position: unknown): unknown {
  return NODE >= 22 || Number.isSafeInteger(position) ? (position ?? null) : null;
}

function result<T extends object>(fields: T): T {
  return Object.assign(Object.create(null), fields);
}

/** Node's FileHandle, with the rights of the path that it was opened on. */
export class FileHandle extends EventEmitter {
  readonly #descriptor: Descriptor;
  #closing: Promise<void> | undefined;
  #isStreamed = false;

  constructor(descriptor: Descriptor) {
    super();
    this.#descriptor = descriptor;
    handles.set(this, descriptor);
    forgotten.register(this, descriptor, this);
    // Node's is bound, and callers pass it about.
    this.close = this.close.bind(this);
  }

  get fd(): number {
    return this.#closing ? -1 : this.#descriptor.fd;
  }

  async #run<T>(syscall: string, task: (descriptor: Descriptor) => Task<T>): Promise<T> {
    return runAsync(task(handleDescriptor(this.#descriptor.guard, this, syscall)));
  }

  #viaNode<T>(name: DescriptorCall, ...args: unknown[]): Promise<T> {
    return this.#run(name, (descriptor) => viaNode<T>(descriptor, name, ...args));
  }

  #change<T>(name: DescriptorCall, ...args: unknown[]): Promise<T> {
    return this.#run(name, (descriptor) => {
      descriptor.demandUnsealed(name);
      return viaNode<T>(descriptor, name, ...args);
    });
  }

  #whole(name: 'readFile' | 'writeFile', a: unknown, b?: unknown): Promise<unknown> {
    const define = contents[name].promise;
    return this.#run(name, ({ guard }) => define(guard, this, a, b));
  }

  readFile(options?: unknown): Promise<unknown> {
    return this.#whole('readFile', options);
  }

  writeFile(data: unknown, options?: unknown): Promise<unknown> {
    return this.#whole('writeFile', data, options);
  }

  appendFile(data: unknown, options?: unknown): Promise<unknown> {
    return this.#whole('writeFile', data, options);
  }

  async read(
    first?: unknown,
    second?: unknown,
    length?: unknown,
    position?: unknown,
  ): Promise<object> {
    const isView = ArrayBuffer.isView(first);
    const named = isView ? second : toObject(first ?? undefined);
    const options = (
      typeof named === 'object' && named ? named : { offset: second, length, position }
    ) as Options;
    const { buffer = Buffer.alloc(16384) } = (isView ? { buffer: first } : options) as {
      buffer?: ArrayBufferView;
    };
    if (!ArrayBuffer.isView(buffer))
      throw wrongType('buffer', 'an instance of Buffer, TypedArray, or DataView', buffer);
    const offset = toInteger(options.offset ?? 0, 'offset', 0, Number.MAX_SAFE_INTEGER);
    const size = options.length ?? buffer.byteLength - offset;
    const bytesRead = await this.#viaNode(
      'read',
      buffer,
      offset,
      size,
      toPosition(options.position),
    );
    return result({ bytesRead, buffer });
  }

  async readv(buffers: unknown, position?: unknown): Promise<object> {
    return result({ bytesRead: await this.#viaNode('readv', buffers, position), buffers });
  }

  async write(buffer: unknown, a?: unknown, b?: unknown, c?: unknown): Promise<object> {
    const isEmpty = (buffer as ArrayBufferView | undefined)?.byteLength === 0;
    const rest = ArrayBuffer.isView(buffer) ? [a, b, c] : [a, b];
    return result({
      bytesWritten: isEmpty ? 0 : await this.#change('write', buffer, ...rest),
      buffer,
    });
  }

  async writev(buffers: unknown, position?: unknown): Promise<object> {
    return result({ bytesWritten: await this.#change('writev', buffers, position), buffers });
  }

  async truncate(length?: unknown): Promise<void> {
    await this.#change('ftruncate', toLength(length));
  }

  async stat(options?: unknown): Promise<unknown> {
    return this.#viaNode('fstat', NODE >= 26 ? toObject(options) : options);
  }

  sync(): Promise<void> {
    return this.#viaNode('fsync');
  }

  datasync(): Promise<void> {
    return this.#viaNode('fdatasync');
  }

  chmod(mode: unknown): Promise<void> {
    return this.#run('fchmod', (descriptor) => descriptor.change('fchmod', { mode: toMode(mode) }));
  }

  chown(uid: unknown, gid: unknown): Promise<void> {
    return this.#run('fchown', (descriptor) => descriptor.change('fchown', toOwner(uid, gid)));
  }

  utimes(atime: unknown, mtime: unknown): Promise<void> {
    return this.#run('futimes', (descriptor) => descriptor.change('futime', toTimes(atime, mtime)));
  }

  #stream(name: 'ReadStream' | 'WriteStream', options: object | undefined): unknown {
    return Reflect.construct(streamClass(name, this.#descriptor.guard, {}), [
      undefined,
      { ...options, fd: this },
    ]);
  }

  createReadStream(options?: object): ReadStream {
    return this.#stream('ReadStream', options) as ReadStream;
  }

  createWriteStream(options?: object): WriteStream {
    return this.#stream('WriteStream', options) as WriteStream;
  }

  readLines(options?: object): AsyncIterable<string> {
    const input = this.createReadStream(options);
    return process
      .getBuiltinModule('node:readline')
      .createInterface({ input, crlfDelay: Number.POSITIVE_INFINITY });
  }

  readableWebStream(options?: unknown): ReadableStream {
    if (this.#closing || this.#isStreamed) {
      throw coded(
        Error,
        'ERR_INVALID_STATE',
        `Invalid state: The FileHandle is ${this.#closing ? 'closed' : 'locked'}`,
      );
    }
    const autoClose = toBoolean(toObject(options).autoClose, 'options.autoClose');
    this.#isStreamed = true;
    const finish = (): Promise<void> | undefined => (autoClose ? this.close() : undefined);
    return new ReadableStream({
      type: 'bytes',
      autoAllocateChunkSize: 16384,
      cancel: finish,
      pull: async (controller) => {
        const request = controller.byobRequest as unknown as {
          view: Uint8Array;
          respond(count: number): void;
        };
        const count = this.#closing
          ? 0
          : await this.#viaNode<number>('read', request.view, 0, request.view.byteLength, null);
        if (count === 0) {
          await finish();
          controller.close();
        }
        request.respond(count);
      },
    });
  }

  /** Node gives each handle an id for async_hooks. This one has no such resource. */
  getAsyncId(): number {
    return -1;
  }

  close(): Promise<void> {
    if (this.#closing) return this.#closing.catch(() => {});
    forgotten.unregister(this);
    this.#closing = runAsync(this.#descriptor.close());
    this.emit('close');
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
