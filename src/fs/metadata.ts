// stat, access, realpath and their kin, and the calls that change a mode, an owner or times.
import { type Failure, failed } from '../guard/failure.js';
import type { Flags } from '../guard/flags.js';
import type { Guard } from '../guard/guard.js';
import {
  type AnyStats,
  change,
  lookUp,
  reach,
  realpath,
  routeToStat,
  statfs,
  tryAccess,
  tryReadlink,
} from '../guard/metadata.js';
import { Route } from '../guard/route.js';
import type { Task } from '../native/task.js';
import { coded } from './argument-errors.js';
import {
  encode,
  isBytes,
  isUrl,
  type Options,
  toMode,
  toModeBits,
  toObject,
  toOptions,
  toOwner,
  toPath,
  toSignal,
  toTime,
  unlessAborted,
} from './arguments.js';
import type { Definition, Member, Members } from './forms.js';
import { NODE } from './node-version.js';

function* stat(
  guard: Guard,
  path: string,
  flags: Flags,
  bigint: boolean,
  mayBeMissing: boolean,
): Task<AnyStats | Failure | undefined> {
  if (mayBeMissing && path === '') return undefined;
  const found = yield* lookUp(routeToStat(guard, path, flags), flags, bigint);
  if (!mayBeMissing || !failed(found)) return found;
  // From Node 22, stat takes ENOTDIR for a missing entry too, but lstat does not.
  return (flags.noFollow || NODE < 22 ? found.code === 'ENOENT' : found.isMissing)
    ? undefined
    : found;
}

function statMember(flags: Flags): Member {
  const define = (form: 'sync' | 'callback' | 'promise'): Definition => {
    const takesMissing = form === 'sync' || (NODE >= 24 && !flags.noFollow);
    const takesSignal =
      form !== 'sync' && NODE >= (form === 'callback' && !flags.noFollow ? 24 : 26);
    return (guard, path, given) => {
      const options =
        takesSignal && form === 'promise' ? toObject(given) : (given as Options | null | undefined);
      const mayBeMissing = takesMissing && options?.throwIfNoEntry === false;
      const task = stat(guard, toPath(path), flags, options?.bigint === true, mayBeMissing);
      const signal = takesSignal ? toSignal(options?.signal) : undefined;
      return signal ? unlessAborted(signal, task) : task;
    };
  };
  return { required: 1, run: define('callback'), sync: define('sync'), promise: define('promise') };
}

class StatFs {}

function* describeVolume(guard: Guard, path: string, bigint: unknown): Task<StatFs> {
  const fields = Object.entries(yield* statfs(guard, path))
    .filter(([name]) => name !== 'frsize' || NODE >= 24)
    .map(([name, value]) => [name, bigint === true ? value : Number(value)]);
  return Object.assign(new StatFs(), Object.fromEntries(fields));
}

/** Never fails: a path that is refused, or is no path, does not exist. */
export function* exists(guard: Guard, path: unknown): Task<boolean> {
  try {
    return yield* reach(new Route(guard, 'read', 'access', toPath(path)));
  } catch {
    return false;
  }
}

function* encoded(task: Task<string | Failure>, options: Options): Task<string | Buffer | Failure> {
  const name = yield* task;
  return failed(name) ? name : encode(name, options.encoding);
}

function realpathAs(syscall: string): Member['run'] {
  return (guard, path, given) => {
    const options = toOptions(given);
    // Node's JavaScript realpath, which reports lstat, takes any value and "" as a path.
    const isLoose = syscall === 'lstat' && !isBytes(path) && !isUrl(path);
    return encoded(
      realpath(guard, isLoose ? toPath(`${path}`) || '.' : toPath(path), syscall),
      options,
    );
  };
}

export const nativeRealpath: Member = { required: 1, run: realpathAs('realpath') };

function changeMembers(prefix: '' | 'l', flags: Flags): Members {
  return {
    [`${prefix}chmod`]: {
      required: 2,
      run(guard, path, mode) {
        if (flags.noFollow && process.platform !== 'darwin') {
          throw coded(
            Error,
            'ERR_METHOD_NOT_IMPLEMENTED',
            'The lchmod() method is not implemented',
          );
        }
        return change(guard, 'chmod', toPath(path), { mode: toMode(mode) }, flags);
      },
    },
    [`${prefix}chown`]: {
      required: 3,
      run: (guard, path, uid, gid) =>
        change(guard, `${prefix}chown`, toPath(path), toOwner(uid, gid), flags),
    },
    [`${prefix}utimes`]: {
      required: 3,
      run: (guard, path, atime, mtime) =>
        change(
          guard,
          `${prefix}utime`,
          toPath(path),
          { atime: toTime(atime), mtime: toTime(mtime) },
          flags,
        ),
    },
  };
}

export const metadata: Members = {
  stat: statMember({}),
  lstat: statMember({ noFollow: true }),
  statfs: {
    required: 1,
    run: (guard, path, options) =>
      describeVolume(guard, toPath(path), (options as Options | undefined)?.bigint),
  },
  access: {
    required: 1,
    run: (guard, path, mode) => tryAccess(guard, toPath(path), toModeBits(mode)),
  },
  readlink: {
    required: 1,
    run(guard, path, given) {
      const options = toOptions(given);
      return encoded(tryReadlink(guard, toPath(path, 'oldPath')), options);
    },
  },
  realpath: { required: 1, run: realpathAs('lstat'), promise: nativeRealpath.run },
  ...changeMembers('', {}),
  ...changeMembers('l', { noFollow: true }),
};
