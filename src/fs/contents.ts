// readFile, writeFile, appendFile, truncate and copyFile.

import { copyFile, tryReadFile, writeFile } from '../guard/contents.js';
import type { Flags } from '../guard/flags.js';
import type { Guard } from '../guard/guard.js';
import { nodeFs } from '../native/node-fs.js';
import { runAsync, settled, type Task } from '../native/task.js';
import { abortError, wrongType } from './argument-errors.js';
import {
  checkAbort,
  type Options,
  toBoolean,
  toInteger,
  toMode,
  toModeBits,
  toOptions,
  toPath,
} from './arguments.js';
import {
  type Descriptor,
  handleDescriptor,
  handles,
  isFd,
  ownDescriptor,
  toFd,
  viaNode,
  withOpen,
} from './descriptors.js';
import type { Definition, Members } from './forms.js';
import { warnOnce } from './node-version.js';
import { READ, toFlags } from './open-flags.js';
import { PIECE, readRest } from './read-rest.js';

const { constants } = nodeFs;

/** A path, a descriptor's number, or a FileHandle. */
type FileArgument = string | number | object;

function toFileArgument(value: unknown, takes: 'fd' | 'handle'): FileArgument {
  if (takes === 'fd' && isFd(value)) return toFd(value);
  return takes === 'handle' && typeof value === 'object' && handles.has(value as object)
    ? (value as object)
    : toPath(value);
}

/** Runs `use` on the caller's descriptor, or on the path, opened for as long as that takes. */
function* withDescriptor<T>(
  guard: Guard,
  source: FileArgument,
  syscall: string,
  flags: Flags,
  mode: number,
  options: Options,
  use: (descriptor: Descriptor) => Task<T>,
): Task<T> {
  if (typeof source === 'string') {
    if (options.signal) yield* checkAbort(options.signal);
    return yield* withOpen(guard, source, flags, mode, use);
  }
  const descriptor =
    typeof source === 'number'
      ? ownDescriptor(guard, source, syscall)
      : handleDescriptor(guard, source, syscall);
  descriptor.retain();
  try {
    if (options.signal) yield* checkAbort(options.signal);
    return yield* use(descriptor);
  } finally {
    descriptor.release();
  }
}

function defineRead(takes: 'fd' | 'handle'): Definition {
  return (guard, file, given) => {
    const options = toOptions(given);
    const source = toFileArgument(file, takes);
    const flags = toFlags(takes === 'handle' ? options.flag || 'r' : options.flag);
    if (
      typeof source === 'string' &&
      flags === READ &&
      !options.signal &&
      options.buffer === undefined
    ) {
      return tryReadFile(
        guard,
        source,
        undefined,
        (options.encoding || undefined) as BufferEncoding | undefined,
      );
    }
    return withDescriptor(guard, source, 'fstat', flags, 0o666, options, (descriptor) =>
      readRest(descriptor, options),
    );
  };
}

type Chunks = Iterable<unknown> | AsyncIterable<unknown>;

function isChunks(data: unknown): data is Chunks {
  return (
    typeof data === 'object' &&
    data !== null &&
    !ArrayBuffer.isView(data) &&
    (Symbol.asyncIterator in data || Symbol.iterator in data)
  );
}

function toData(data: unknown, encoding: Options['encoding']): string | Uint8Array {
  if (ArrayBuffer.isView(data))
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (typeof data !== 'string')
    throw wrongType(
      'data',
      'of type string or an instance of Buffer, TypedArray, or DataView',
      data,
    );
  return !encoding || encoding === 'utf8' ? data : Buffer.from(data, encoding as BufferEncoding);
}

function* writeAll(
  descriptor: Descriptor,
  data: string | Uint8Array,
  signal: AbortSignal | undefined,
): Task<void> {
  const bytes = typeof data === 'string' ? Buffer.from(data) : data;
  for (let at = 0; at < bytes.length; ) {
    if (signal) yield* checkAbort(signal);
    descriptor.demandUnsealed('write');
    at += yield* viaNode<number>(
      descriptor,
      'write',
      bytes,
      at,
      Math.min(PIECE, bytes.length - at),
      null,
    );
  }
}

function* writeChunks(descriptor: Descriptor, chunks: Chunks, options: Options): Task<void> {
  const consume = async (): Promise<void> => {
    for await (const chunk of chunks) {
      if (options.signal?.aborted) throw abortError(options.signal);
      const bytes = ArrayBuffer.isView(chunk)
        ? chunk
        : Buffer.from(chunk as string, (options.encoding || 'utf8') as BufferEncoding);
      await runAsync(writeAll(descriptor, toData(bytes, null), options.signal));
    }
  };
  yield* settled(consume());
}

function defineWrite(defaultFlag: string, takes: 'fd' | 'handle'): Definition {
  return (guard, file, given, givenOptions) => {
    const options = toOptions(givenOptions);
    const flush = toBoolean(options.flush ?? undefined, 'options.flush');
    const data = takes === 'handle' && isChunks(given) ? given : toData(given, options.encoding);
    const source = toFileArgument(file, takes);
    const flags = toFlags(options.flag || defaultFlag);
    const mode = toMode(options.mode, 0o666);
    if (typeof source === 'string' && flags.write && !options.signal && !isChunks(data)) {
      return writeFile(guard, source, data, flush ? { ...flags, durable: true } : flags, mode);
    }
    return withDescriptor(guard, source, 'write', flags, mode, options, function* (descriptor) {
      yield* isChunks(data)
        ? writeChunks(descriptor, data, options)
        : writeAll(descriptor, data, options.signal);
      if (flush) yield* viaNode(descriptor, 'fsync');
    });
  };
}

export function toLength(value: unknown = 0): number {
  return Math.max(0, toInteger(value, 'len', Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER));
}

export function toCopyFlags(mode: unknown): Flags {
  const bits = toModeBits(mode);
  return {
    exclusive: Boolean(bits & constants.COPYFILE_EXCL),
    clone: Boolean(bits & constants.COPYFILE_FICLONE_FORCE),
  };
}

function* discard(task: Task<unknown>): Task<void> {
  yield* task;
}

export const contents = {
  readFile: { required: 1, run: defineRead('fd'), promise: defineRead('handle') },
  writeFile: { required: 2, run: defineWrite('w', 'fd'), promise: defineWrite('w', 'handle') },
  appendFile: { required: 2, run: defineWrite('a', 'fd'), promise: defineWrite('a', 'handle') },
  truncate: {
    required: 1,
    run(guard, file, given) {
      const length = toLength(given);
      if (isFd(file))
        warnOnce(
          'Using fs.truncate with a file descriptor is deprecated. Please use fs.ftruncate with a file descriptor instead.',
          'DEP0081',
        );
      return withDescriptor(
        guard,
        toFileArgument(file, 'fd'),
        'ftruncate',
        { read: true, write: true },
        0o666,
        {},
        (descriptor) => {
          descriptor.demandUnsealed('ftruncate');
          return viaNode(descriptor, 'ftruncate', length);
        },
      );
    },
  },
  copyFile: {
    required: 2,
    run: (guard, source, dest, mode) =>
      discard(copyFile(guard, toPath(source, 'src'), toPath(dest, 'dest'), toCopyFlags(mode))),
  },
} satisfies Members;
