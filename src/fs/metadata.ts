// stat, access, realpath and their kin, and the calls that change a mode, an owner or times.
import type { BigIntStats, Stats } from 'node:fs';
import type { Guard } from '../guard/guard.js';
import { access, change, isMissing, readlink, realpath, routeToStat } from '../guard/metadata.js';
import { Route } from '../guard/route.js';
import { latest } from '../native/stats.js';
import { Flag, isFailure, Op } from '../native/table.js';
import type { Task } from '../native/task.js';
import { coded } from './argument-errors.js';
import {
  encode,
  type Options,
  toMode,
  toModeBits,
  toOptions,
  toOwner,
  toPath,
  toSignal,
  toTime,
  unlessAborted,
} from './arguments.js';
import type { Member, Members } from './forms.js';
import { NODE } from './node-version.js';

export function* stat(
  guard: Guard,
  path: string,
  flags: number,
  bigint: unknown,
  mayBeMissing: boolean,
): Task<Stats | BigIntStats | undefined> {
  const route = routeToStat(guard, path, flags);
  const result = yield* route.attempt(Op.stat, flags);
  if (mayBeMissing && isMissing(result)) return undefined;
  route.check(result);
  return bigint ? latest().bigStats() : latest().stats();
}

function statMember(flags: number): Member {
  const define = (isSync: boolean) => (guard: Guard, path: unknown, given: unknown) => {
    const options = given as Options | null | undefined;
    const mayBeMissing = options?.throwIfNoEntry === false && (isSync || (NODE >= 26 && !flags));
    const task = stat(guard, toPath(path), flags, options?.bigint, mayBeMissing);
    const signal = isSync ? undefined : toSignal(options?.signal);
    return signal ? unlessAborted(signal, task) : task;
  };
  return { required: 1, run: define(false), sync: define(true) };
}

const VOLUME_FIELDS = [
  'type',
  'bsize',
  'blocks',
  'bfree',
  'bavail',
  'files',
  'ffree',
  ...(NODE >= 24 ? ['frsize'] : []),
];

class StatFs {}

function* statfs(guard: Guard, path: string, bigint: unknown): Task<StatFs> {
  const route = new Route(guard, 'read', 'statfs', path);
  route.check(yield* route.attempt(Op.statfs));
  const fields = latest()
    .bigFields()
    .map((field) => (bigint ? field : Number(field)));
  return Object.assign(
    new StatFs(),
    Object.fromEntries(VOLUME_FIELDS.map((name, i) => [name, fields[i]])),
  );
}

/** Never fails: a path that is refused, or is no path, does not exist. */
export function* exists(guard: Guard, path: unknown): Task<boolean> {
  try {
    return !isFailure(yield* new Route(guard, 'read', 'access', toPath(path)).attempt(Op.access));
  } catch {
    return false;
  }
}

function* encoded(task: Task<string>, options: Options): Task<string | Buffer> {
  return encode(yield* task, options.encoding);
}

function realpathAs(syscall: string): Member['run'] {
  return (guard, path, given) => {
    const options = toOptions(given);
    // Node's JavaScript realpath, which reports lstat, takes any value and "" as a path.
    const isLoose = syscall === 'lstat' && typeof path !== 'object';
    return encoded(
      realpath(guard, isLoose ? toPath(`${path}`) || '.' : toPath(path), syscall),
      options,
    );
  };
}

export const nativeRealpath: Member = { required: 1, run: realpathAs('realpath') };

function changeMembers(prefix: '' | 'l', flags: number): Members {
  return {
    [`${prefix}chmod`]: {
      required: 2,
      run(guard, path, mode) {
        if (flags && process.platform !== 'darwin') {
          throw coded(
            Error,
            'ERR_METHOD_NOT_IMPLEMENTED',
            'The lchmod() method is not implemented',
          );
        }
        return change(guard, Op.chmod, 'chmod', toPath(path), flags, toMode(mode));
      },
    },
    [`${prefix}chown`]: {
      required: 3,
      run: (guard, path, uid, gid) =>
        change(guard, Op.chown, `${prefix}chown`, toPath(path), flags, ...toOwner(uid, gid)),
    },
    [`${prefix}utimes`]: {
      required: 3,
      run: (guard, path, atime, mtime) =>
        change(
          guard,
          Op.utimes,
          `${prefix}utime`,
          toPath(path),
          flags,
          toTime(atime),
          toTime(mtime),
        ),
    },
  };
}

export const metadata: Members = {
  stat: statMember(0),
  lstat: statMember(Flag.Itself),
  statfs: {
    required: 1,
    run: (guard, path, options) =>
      statfs(guard, toPath(path), (options as Options | undefined)?.bigint),
  },
  access: {
    required: 1,
    run: (guard, path, mode) => access(guard, toPath(path), toModeBits(mode)),
  },
  readlink: {
    required: 1,
    run(guard, path, given) {
      const options = toOptions(given);
      return encoded(readlink(guard, toPath(path, 'oldPath')), options);
    },
  },
  realpath: { required: 1, run: realpathAs('lstat'), promise: nativeRealpath.run },
  ...changeMembers('', 0),
  ...changeMembers('l', Flag.Itself),
};
