// Node's own file streams, made to do their work through a root's calls.

import type { Guard } from '../guard/guard.js';
import { nodeFs } from '../native/node-fs.js';
import { coded } from './argument-errors.js';
import { type Options, toOptions } from './arguments.js';
import { handleDescriptor, handles } from './descriptors.js';
import type { FileHandle } from './file-handle.js';
import type { AnyFunction } from './forms.js';

type Stream = { close(): void; path?: unknown };
type Maker = (this: Stream | undefined, path: unknown, options?: unknown) => Stream;

/**
 * Node's own class. graceful-fs may have replaced the export with a subclass that opens its path
 * by the unguarded `fs.open`, whatever the `fs` option says.
 */
function original(name: 'ReadStream' | 'WriteStream'): Maker {
  const { Readable, Writable } = process.getBuiltinModule('node:stream');
  const base = name === 'ReadStream' ? Readable : Writable;
  let prototype: object = nodeFs[name].prototype;
  while (Object.getPrototypeOf(prototype) !== base.prototype)
    prototype = Object.getPrototypeOf(prototype);
  return prototype.constructor as Maker;
}

/** Has the stream call the handle's own methods, and close it. */
function callsOn(handle: FileHandle): Record<string, AnyFunction> {
  const through =
    (method: 'read' | 'write' | 'writev' | 'sync' | 'close'): AnyFunction =>
    (_fd, ...args) => {
      const done = args.pop() as AnyFunction;
      const promised = (handle[method] as AnyFunction)(...args) as Promise<
        Record<string, unknown> | undefined
      >;
      promised.then(
        (result) => done(null, result?.bytesRead ?? result?.bytesWritten, args[0]),
        done,
      );
    };
  return {
    read: through('read'),
    write: through('write'),
    writev: through('writev'),
    fsync: through('sync'),
    close: through('close'),
  };
}

/** A plain function and not a class, because graceful-fs calls it on objects of its own. */
export function streamClass(name: 'ReadStream' | 'WriteStream', guard: Guard, fs: object): Maker {
  const Base = original(name);
  function Guarded(this: Stream | undefined, path: unknown, given?: unknown): Stream {
    if (!(this instanceof Guarded)) return Reflect.construct(Guarded, [path, given]);
    const stream = this as Stream;
    const options: Options = {};
    const source = toOptions(given);
    // Inherited options count too, as in Node.
    for (const key in source) options[key] = source[key];
    const handle = handles.has(options.fd as object) ? (options.fd as FileHandle) : undefined;
    if (handle && options.fs) {
      throw coded(
        Error,
        'ERR_METHOD_NOT_IMPLEMENTED',
        'The FileHandle with fs method is not implemented',
      );
    }
    if (handle) options.fd = handle.fd < 0 ? handle.fd : handleDescriptor(guard, handle, 'read').fd;
    options.fs ||= handle ? callsOn(handle) : fs;
    Base.call(stream, path, options);
    handle?.on('close', () => stream.close());
    // Bun has resolved it against the working directory.
    if (typeof path === 'string' && stream.path !== undefined) stream.path = path;
    return stream;
  }
  Object.setPrototypeOf(Guarded.prototype, Base.prototype);
  return Object.defineProperty(Object.setPrototypeOf(Guarded, Base), 'name', { value: name });
}

export function utf8StreamClass(fs: object): unknown {
  return class Utf8Stream extends nodeFs.Utf8Stream {
    constructor(options: Options = {}) {
      const isObject = typeof options === 'object' && options !== null;
      // Node fills in whatever the option lacks from the real module, so it must lack nothing.
      super(
        (isObject ? { ...options, fs: { ...fs, ...(options.fs as object) } } : options) as never,
      );
    }
  };
}
