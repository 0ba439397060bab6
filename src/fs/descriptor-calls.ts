// open, close, and the calls that take a descriptor.

import type { Change } from '../guard/change.js';
import type { Flags } from '../guard/flags.js';
import type { Guard } from '../guard/guard.js';
import { type DescriptorCall, nodeCall } from '../native/node-fs.js';
import type { Task } from '../native/task.js';
import { INT32_MAX, toMode, toOwner, toPath, toTimes } from './arguments.js';
import {
  type Descriptor,
  findDescriptor,
  isFd,
  openDescriptor,
  ownDescriptor,
  toFd,
} from './descriptors.js';
import { FileHandle } from './file-handle.js';
import type { AnyFunction, Definition, Members } from './forms.js';
import { toFlags } from './open-flags.js';

function defineOpen(present: (descriptor: Descriptor) => unknown): Definition {
  function* open(guard: Guard, path: string, flags: Flags, mode: number): Task<unknown> {
    return present(yield* openDescriptor(guard, path, flags, mode));
  }
  return (guard, path, flags, mode) =>
    open(guard, toPath(path), toFlags(flags), toMode(mode, 0o666));
}

function* close(guard: Guard, fd: number): Task<void> {
  yield* ownDescriptor(guard, fd, 'close').close();
}

function* change(guard: Guard, syscall: string, to: Change, fd: number): Task<void> {
  yield* ownDescriptor(guard, fd, syscall).change(syscall, to);
}

const onDescriptor = { promise: false, onDescriptor: true } as const;

export const descriptorCalls: Members = {
  open: {
    required: 1,
    run: defineOpen(({ fd }) => fd),
    promise: defineOpen((descriptor) => new FileHandle(descriptor)),
  },
  close: {
    ...onDescriptor,
    required: 1,
    callbackIsOptional: true,
    run: (guard, fd) => close(guard, toFd(fd)),
  },
  fchmod: {
    ...onDescriptor,
    required: 2,
    run: (guard, fd, mode) => change(guard, 'fchmod', { mode: toMode(mode) }, toFd(fd)),
  },
  fchown: {
    ...onDescriptor,
    required: 3,
    run: (guard, fd, uid, gid) => change(guard, 'fchown', toOwner(uid, gid), toFd(fd)),
  },
  futimes: {
    ...onDescriptor,
    required: 3,
    run: (guard, fd, atime, mtime) => change(guard, 'futime', toTimes(atime, mtime), toFd(fd)),
  },
};

const CHANGES_BYTES: DescriptorCall[] = ['write', 'writev', 'ftruncate'];
const LEAVES_BYTES: DescriptorCall[] = ['read', 'readv', 'fstat', 'fsync', 'fdatasync'];
// No process can have this descriptor, so Node checks the other arguments and then says EBADF.
const NOBODYS = INT32_MAX;

function forward(guard: Guard, name: DescriptorCall, isSync: boolean): AnyFunction {
  const changes = CHANGES_BYTES.includes(name);
  const forwarded = (fd: unknown, ...args: unknown[]): unknown => {
    const real = nodeCall(name, isSync);
    const descriptor = findDescriptor(guard, fd);
    if (!descriptor) return real(isFd(fd) && fd >= 0 ? NOBODYS : toFd(fd), ...args);
    const refusal = changes ? descriptor.sealedRefusal(name) : undefined;
    if (refusal && isSync) throw refusal;
    const at = isSync ? -1 : args.findLastIndex((arg) => typeof arg === 'function');
    const callback = args[at] as AnyFunction | undefined;
    if (refusal && callback) return process.nextTick(callback, refusal);
    if (!callback) return real(descriptor.fd, ...args);
    args[at] = (...results: unknown[]) => {
      descriptor.release();
      callback(...results);
    };
    real(descriptor.fd, ...args);
    descriptor.retain();
    return undefined;
  };
  // util.promisify learns from a symbol that read and write give more than one value.
  for (const symbol of Object.getOwnPropertySymbols(nodeCall(name, isSync))) {
    const value = Reflect.get(nodeCall(name, isSync), symbol);
    if (Array.isArray(value)) Object.defineProperty(forwarded, symbol, { value });
  }
  return forwarded;
}

/** Node's own calls on a descriptor's bytes, for the descriptors of this root. */
export function forwardedCalls(guard: Guard): Record<string, AnyFunction> {
  const calls: Record<string, AnyFunction> = {};
  for (const name of [...CHANGES_BYTES, ...LEAVES_BYTES]) {
    calls[name] = forward(guard, name, false);
    calls[`${name}Sync`] = forward(guard, name, true);
  }
  return calls;
}
