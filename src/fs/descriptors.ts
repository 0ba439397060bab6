// The descriptors that roots have handed out. Calls that take one accept only their own root's.

import { systemError } from '../errors.js';
import { openRoute, routeToOpen } from '../guard/contents.js';
import type { Guard } from '../guard/guard.js';
import type { OpenFile } from '../guard/open-file.js';
import { failure, refusal, ruleRefusal } from '../guard/refusal.js';
import type { Route } from '../guard/route.js';
import { addon } from '../native/addon.js';
import { toNative } from '../native/names.js';
import { type DescriptorCall, nodeCall } from '../native/node-fs.js';
import { latest } from '../native/stats.js';
import { Flag, Op, type Operation, type Result, Stop } from '../native/table.js';
import { either, type Task } from '../native/task.js';
import { INT32_MAX, toInteger } from './arguments.js';

const table = new Map<number, Descriptor>();

export class Descriptor {
  #users = 0;
  #whenIdle: (() => void) | undefined;

  constructor(
    readonly fd: number,
    readonly guard: Guard,
    readonly file: OpenFile,
    readonly route: Route,
    readonly flags: number,
  ) {}

  /**
   * Node's own calls take the bare number. If it were closed while one of them waits for the pool,
   * the number could be given to a file outside the root, so closing waits for every user.
   */
  retain(): void {
    this.#users++;
  }

  release(): void {
    if (--this.#users === 0) this.#whenIdle?.();
  }

  /** Once the root is sealed, the refusal to change any bytes. */
  sealedRefusal(syscall: string): Error | undefined {
    const { sealed } = this.guard;
    return sealed ? refusal('read_only', { syscall }, sealed) : undefined;
  }

  demandUnsealed(syscall: string): void {
    const refused = this.sealedRefusal(syscall);
    if (refused) throw refused;
  }

  /** chmod, chown or utimes, with the rights of the path that it was opened on. */
  *change(operation: Operation, syscall: string, x: number, y = 0): Task<void> {
    if (!this.route.scope.isWritable) throw ruleRefusal(this.route.scope, { syscall });
    this.demandUnsealed(syscall);
    this.retain();
    try {
      const mayChange =
        this.flags & Flag.Write || !this.guard.inPlace || (yield* this.#hasNoOtherName());
      const result: number = mayChange
        ? yield [operation, this.file.handle, '', 0, x, y]
        : Stop.HardLink;
      if (result < 0) throw failure(result, { syscall });
    } finally {
      this.release();
    }
  }

  /** Opening for writing checks this. A count of one may be the name outside, once ours is gone. */
  *#hasNoOtherName(): Task<boolean> {
    const now = yield* this.file.stat();
    if (now.isDirectory() || now.nlink === 0) return true;
    const path = toNative(this.route.clean);
    const found: Result = yield [Op.stat, this.guard.handle, path, Flag.SingleLink];
    return found === 0 && latest().stats().ino === now.ino;
  }

  *close(): Task<void> {
    if (table.get(this.fd) !== this) throw systemError('EBADF', { syscall: 'close' });
    table.delete(this.fd);
    if (this.#users > 0) {
      const mayClose = yield* either<boolean>(
        () => {
          this.#whenIdle = () => addon.run(Op.close, this.file.handle);
          return false;
        },
        (resolve) => {
          this.#whenIdle = () => resolve(true);
        },
      );
      if (!mayClose) return;
    }
    const result: number = yield [Op.close, this.file.handle];
    if (result < 0) throw systemError(result, { syscall: 'close' });
  }
}

export function* openDescriptor(
  guard: Guard,
  path: string,
  flags: number,
  mode: number,
): Task<Descriptor> {
  const route = routeToOpen(guard, path, flags);
  const file = yield* openRoute(guard, route, flags, mode);
  const fd = route.check(addon.run(Op.descriptor, file.handle));
  // The number is ours again only if unguarded code closed it, so the old handle must not.
  const stale = table.get(fd);
  if (stale) addon.run(Op.disown, stale.file.handle);
  const descriptor = new Descriptor(fd, guard, file, route, flags);
  table.set(fd, descriptor);
  return descriptor;
}

export function isFd(value: unknown): value is number {
  return typeof value === 'number' && value === (value | 0);
}

export function toFd(value: unknown): number {
  return toInteger(value, 'fd', 0, INT32_MAX);
}

export function findDescriptor(guard: Guard, fd: unknown): Descriptor | undefined {
  const descriptor = table.get(fd as number);
  return descriptor?.guard === guard ? descriptor : undefined;
}

export function ownDescriptor(guard: Guard, fd: number, syscall: string): Descriptor {
  const descriptor = findDescriptor(guard, fd);
  if (!descriptor) throw systemError('EBADF', { syscall });
  return descriptor;
}

/** The descriptor behind each FileHandle. */
export const handles = new WeakMap<object, Descriptor>();

export function handleDescriptor(guard: Guard, handle: object, syscall: string): Descriptor {
  const descriptor = handles.get(handle);
  if (descriptor && descriptor === findDescriptor(guard, descriptor.fd)) return descriptor;
  throw Object.assign(new Error('file closed'), { code: 'EBADF', syscall });
}

/** Runs Node's own call, such as `read` or `ftruncate`, on the descriptor. */
export function* viaNode<T>(
  descriptor: Descriptor,
  name: DescriptorCall,
  ...args: unknown[]
): Task<T> {
  descriptor.retain();
  try {
    return yield* either<T>(
      () => nodeCall(name, true)(descriptor.fd, ...args) as T,
      (resolve, reject) =>
        nodeCall(name, false)(descriptor.fd, ...args, (error: unknown, value: T) =>
          error ? reject(error) : resolve(value),
        ),
    );
  } finally {
    descriptor.release();
  }
}

/** Opens `path` for as long as `use` runs. */
export function* withOpen<T>(
  guard: Guard,
  path: string,
  flags: number,
  mode: number,
  use: (descriptor: Descriptor) => Task<T>,
): Task<T> {
  const descriptor = yield* openDescriptor(guard, path, flags, mode);
  try {
    return yield* use(descriptor);
  } finally {
    yield* descriptor.close();
  }
}
