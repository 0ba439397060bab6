// The descriptors that roots have handed out. Calls that take one accept only their own root's.

import { systemError } from '../errors.js';
import type { Change } from '../guard/change.js';
import { openRoute, routeToOpen } from '../guard/contents.js';
import * as direct from '../guard/direct.js';
import { failed, hardLinked } from '../guard/failure.js';
import type { Flags } from '../guard/flags.js';
import type { Guard } from '../guard/guard.js';
import type { OpenFile } from '../guard/open-file.js';
import { refusal, ruleRefusal } from '../guard/refusal.js';
import type { Route } from '../guard/route.js';
import { type DescriptorCall, nodeCall } from '../native/node-fs.js';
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
    readonly flags: Flags,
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
    return sealed ? refusal('read_only', { syscall, origin: this.guard }, sealed) : undefined;
  }

  demandUnsealed(syscall: string): void {
    const refused = this.sealedRefusal(syscall);
    if (refused) throw refused;
  }

  /** chmod, chown or utimes, with the rights of the path that it was opened on. */
  *change(syscall: string, to: Change): Task<void> {
    if (!this.route.scope.isWritable)
      throw ruleRefusal(this.route.scope, { syscall, origin: this.guard });
    this.demandUnsealed(syscall);
    this.retain();
    try {
      const mayChange =
        this.flags.write || this.guard.hardLinks === 'allow' || (yield* this.#hasNoOtherName());
      if (!mayChange) throw hardLinked({ syscall, origin: this.guard });
      yield* this.file.change(to, { syscall });
      this.route.report('changed');
    } finally {
      this.release();
    }
  }

  /** Opening for writing checks this. A count of one may be the name outside, once ours is gone. */
  *#hasNoOtherName(): Task<boolean> {
    const now = yield* this.file.stat();
    if (now.isDirectory() || now.nlink === 0) return true;
    const found = yield* direct.stat(this.guard, this.route.clean, { singleLink: true }).attempt();
    return !failed(found) && found.ino === now.ino;
  }

  *close(): Task<void> {
    if (table.get(this.fd) !== this) throw systemError('EBADF', { syscall: 'close' });
    table.delete(this.fd);
    if (this.#users > 0) {
      const mayClose = yield* either<boolean>(
        () => {
          this.#whenIdle = () => this.file.release();
          return false;
        },
        (resolve) => {
          this.#whenIdle = () => resolve(true);
        },
      );
      if (!mayClose) return;
    }
    yield* this.file.close({ syscall: 'close' });
  }
}

export function* openDescriptor(
  guard: Guard,
  path: string,
  flags: Flags,
  mode: number,
): Task<Descriptor> {
  const route = routeToOpen(guard, path, flags);
  const file = yield* openRoute(guard, route, flags, mode);
  const { fd } = file;
  // The number is ours again only if unguarded code closed it, so the old handle must not.
  table.get(fd)?.file.disown();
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
  flags: Flags,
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
