// Making, moving and removing entries.
import { hasCode } from '../errors.js';
import { mkdir, mkdirs, unlink } from '../guard/entries.js';
import type { Guard } from '../guard/guard.js';
import type { LinkType } from '../guard/link-type.js';
import { stat } from '../guard/metadata.js';
import { link, rename, symlink } from '../guard/naming.js';
import { isWindows, under } from '../guard/spelling.js';
import { sleep, type Task } from '../native/task.js';
import { removeDirectory, removeTree } from '../tree/remove.js';
import { coded, fsError, wrongValue } from './argument-errors.js';
import {
  INT32_MAX,
  type Options,
  toBoolean,
  toInteger,
  toMode,
  toObject,
  toPath,
  UINT32_MAX,
} from './arguments.js';
import type { Definition, Members } from './forms.js';
import { NODE, warnOnce } from './node-version.js';

const { toNamespacedPath } = process.getBuiltinModule('node:path');

/** Returns the first directory that it made, spelt as Node does: on POSIX, as the caller did. */
function* makeParents(guard: Guard, path: string, mode: number): Task<string | undefined> {
  const made = yield* mkdirs(guard, path, mode);
  if (made === 0) return undefined;
  if (isWindows) return toNamespacedPath(under(under(guard.path, path), '../'.repeat(made - 1)));
  const names = [...path.matchAll(/[^/]+/g)].filter(([name]) => name !== '.');
  const first = names.at(-made);
  return (made > 1 && first ? path.slice(0, first.index + first[0].length) : path).toWellFormed();
}

interface Removal {
  recursive: boolean;
  force: boolean;
  maxRetries: number;
  retryDelay: number;
}

function toRemoval(given: unknown): Removal {
  const options: Options = {
    recursive: false,
    force: false,
    retryDelay: 100,
    maxRetries: 0,
    ...toObject(given),
  };
  return {
    recursive: toBoolean(options.recursive ?? null, 'options.recursive'),
    retryDelay: toInteger(options.retryDelay, 'options.retryDelay', 0, INT32_MAX),
    maxRetries: toInteger(options.maxRetries, 'options.maxRetries', 0, UINT32_MAX),
    force: toBoolean(options.force ?? null, 'options.force'),
  };
}

function* removeWithRetries(guard: Guard, path: string, removal: Removal): Task<void> {
  for (let tries = 1; ; tries++) {
    try {
      return yield* removeTree(guard, path);
    } catch (error) {
      if (hasCode(error, 'ENOENT')) return;
      if (
        tries > removal.maxRetries ||
        !hasCode(error, 'EBUSY', 'EMFILE', 'ENFILE', 'ENOTEMPTY', 'EPERM')
      )
        throw error;
    }
    yield* sleep(tries * removal.retryDelay);
  }
}

function* rm(guard: Guard, path: string, removal: Removal): Task<void> {
  try {
    if ((yield* stat(guard, path, { noFollow: true })).isDirectory() && !removal.recursive) {
      throw fsError('ERR_FS_EISDIR', 'Path is a directory', {
        code: 'EISDIR',
        message: 'is a directory',
        path,
        syscall: 'rm',
      });
    }
  } catch (error) {
    if (removal.force && hasCode(error, 'ENOENT')) return;
    throw error;
  }
  yield* removeWithRetries(guard, path, removal);
}

function* rmdirRecursive(guard: Guard, path: string, removal: Removal): Task<void> {
  warnOnce(
    'In future versions of Node.js, fs.rmdir(path, { recursive: true }) will be removed. Use fs.rm(path, { recursive: true }) instead',
    'DEP0147',
  );
  const isDirectory = (yield* stat(guard, path, { noFollow: true })).isDirectory();
  yield* isDirectory ? removeWithRetries(guard, path, removal) : removeDirectory(guard, path);
}

function defineMkdir(takesNull: boolean): Definition {
  return (guard, given, how) => {
    const isMode = typeof how === 'number' || typeof how === 'string';
    const options = (isMode ? { mode: how } : how) as Options | null | undefined;
    const path = toPath(given);
    const recursive = toBoolean(options?.recursive, 'options.recursive');
    const mode = toMode(options?.mode, options?.mode === null && !takesNull ? undefined : 0o777);
    return (recursive ? makeParents : mkdir)(guard, path, mode);
  };
}

const LINK_TYPES: unknown[] = [undefined, null, 'dir', 'file', 'junction'];

export const entries: Members = {
  mkdir: { required: 1, run: defineMkdir(false), promise: defineMkdir(true) },
  rmdir: {
    required: 1,
    run(guard, given, options) {
      const path = toPath(given);
      const recursive = (options as Options | null | undefined)?.recursive;
      if (NODE >= 25) {
        if (recursive !== undefined)
          throw wrongValue('options.recursive', recursive, 'is no longer supported');
        toObject(options);
        return removeDirectory(guard, path);
      }
      const removal = toRemoval(options);
      return removal.recursive
        ? rmdirRecursive(guard, path, removal)
        : removeDirectory(guard, path);
    },
  },
  rm: { required: 1, run: (guard, path, options) => rm(guard, toPath(path), toRemoval(options)) },
  unlink: { required: 1, run: (guard, path) => unlink(guard, toPath(path)) },
  rename: {
    required: 2,
    run: (guard, from, to) => rename(guard, toPath(from, 'oldPath'), toPath(to, 'newPath')),
  },
  link: {
    required: 2,
    run: (guard, from, to) => link(guard, toPath(from, 'existingPath'), toPath(to, 'newPath')),
  },
  symlink: {
    required: 2,
    run(guard, target, path, type) {
      const kind = typeof type === 'string' ? (type as LinkType) : undefined;
      const task = symlink(guard, toPath(target, 'target'), toPath(path), kind);
      if (NODE >= 23 && !LINK_TYPES.includes(type)) {
        throw wrongValue(
          'type',
          type,
          "must be one of: 'dir', 'file', 'junction', null, undefined",
        );
      }
      if (typeof type === 'string' && !LINK_TYPES.includes(type)) {
        const message = `Symlink type must be one of "dir", "file", or "junction". Received "${type}"`;
        throw coded(Error, 'ERR_FS_INVALID_SYMLINK_TYPE', message);
      }
      return task;
    },
  },
};
