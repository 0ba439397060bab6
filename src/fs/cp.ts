import type { BigIntStats } from 'node:fs';
import { copyFile } from '../guard/contents.js';
import { mkdir, mkdirs, unlink } from '../guard/entries.js';
import { type Failure, failed, orThrow } from '../guard/failure.js';
import type { Flags } from '../guard/flags.js';
import type { Guard } from '../guard/guard.js';
import { change, lookUp, reach, readlink, routeToStat, statIfPresent } from '../guard/metadata.js';
import { symlink } from '../guard/naming.js';
import { isRefusal } from '../guard/refusal.js';
import { Route } from '../guard/route.js';
import { isWithin, under } from '../guard/spelling.js';
import { within } from '../guard/within.js';
import { either, type Task } from '../native/task.js';
import { copyEntries } from '../tree/copy.js';
import { listTree } from '../tree/list.js';
import { coded, fsError } from './argument-errors.js';
import { toBoolean, toFunction, toInteger, toObject, toPath } from './arguments.js';
import { toCopyFlags } from './contents.js';
import type { Definition, Members } from './forms.js';
import { hasChangeFrom, NODE } from './node-version.js';

const { dirname, isAbsolute, join, resolve } = process.getBuiltinModule('node:path');

const SWITCHES = [
  'dereference',
  'errorOnExist',
  'force',
  'preserveTimestamps',
  'recursive',
  'verbatimSymlinks',
] as const;

type Settings = Record<(typeof SWITCHES)[number], boolean> & {
  flags: Flags;
  /** A directory that exists is an error, as a file is. */
  refusesMerging: boolean;
  filter: ((source: string, dest: string) => unknown) | undefined;
};

const FAILURES = {
  ERR_FS_CP_DIR_TO_NON_DIR: ['Cannot overwrite non-directory with directory', 'EISDIR'],
  ERR_FS_CP_EEXIST: ['Target already exists', 'EEXIST'],
  ERR_FS_CP_EINVAL: ['Invalid src or dest', 'EINVAL'],
  ERR_FS_CP_FIFO_PIPE: ['Cannot copy a FIFO pipe', 'EINVAL'],
  ERR_FS_CP_NON_DIR_TO_DIR: ['Cannot overwrite directory with non-directory', 'ENOTDIR'],
  ERR_FS_CP_SOCKET: ['Cannot copy a socket file', 'EINVAL'],
  ERR_FS_CP_SYMLINK_TO_SUBDIRECTORY: ['Cannot overwrite symlink in subdirectory of self', 'EINVAL'],
  ERR_FS_EISDIR: ['Path is a directory', 'EISDIR'],
} as const;

function cpError(name: keyof typeof FAILURES, path: string, message: string): Error {
  const [title, code] = FAILURES[name];
  return fsError(name, title, { code, message, path, syscall: 'cp' });
}

function toSettings(given: unknown, isSync: boolean): Settings {
  const options = toObject(given);
  const switches = SWITCHES.map((name) => [
    name,
    name in options ? toBoolean(options[name] ?? null, `options.${name}`) : name === 'force',
  ]);
  if (typeof options.mode === 'number') toInteger(options.mode, 'mode', 0, 7);
  const settings: Settings = Object.fromEntries(switches);
  settings.flags = { ...toCopyFlags(options.mode), keepTimes: settings.preserveTimestamps };
  const canRefuse = isSync ? hasChangeFrom({ 24: 22, 26: 10 }) : NODE >= 22;
  settings.refusesMerging = canRefuse && settings.errorOnExist && !settings.force;
  if (settings.dereference && settings.verbatimSymlinks) {
    const message =
      'Option "dereference" cannot be used in combination with option "verbatimSymlinks"';
    throw coded(TypeError, 'ERR_INCOMPATIBLE_OPTION_PAIR', message);
  }
  if (options.filter !== undefined) settings.filter = toFunction(options.filter, 'options.filter');
  return settings;
}

function* setModeIfAble(guard: Guard, directory: string, mode: number): Task<void> {
  try {
    yield* change(guard, 'chmod', directory, { mode }, { directory: true });
  } catch (error) {
    // A disk without permissions refuses, and the copy is no more open than its source.
    if (isRefusal(error)) throw error;
  }
}

class Copy {
  constructor(
    readonly guard: Guard,
    readonly settings: Settings,
  ) {}

  *all(source: string, dest: string): Task<void> {
    if (!(yield* this.#wants(source, dest))) return;
    const [from, to] = yield* this.#compare(source, dest);
    if (from.isDirectory() && isWithin(yield* this.#real(dest), yield* this.#real(source))) {
      throw cpError(
        'ERR_FS_CP_EINVAL',
        dest,
        `cannot copy ${source} to a subdirectory of self ${dest}`,
      );
    }
    if (from.isDirectory() && !this.settings.recursive) {
      throw cpError('ERR_FS_EISDIR', source, `${source} is a directory (not copied)`);
    }
    if (!to) {
      // Refuses before any parent is made.
      yield* lookUp(new Route(this.guard, 'write', 'cp', source, dest), { noFollow: true });
      yield* mkdirs(this.guard, dirname(dest));
    }
    yield* this.#copy(source, dest, from, to);
  }

  #wants(source: string, dest: string): Task<unknown> {
    const ask = (): unknown =>
      this.settings.filter?.(source.toWellFormed(), dest.toWellFormed()) ?? !this.settings.filter;
    return either(
      () => {
        const answer = ask();
        if (!(answer instanceof Promise)) return answer;
        const message =
          'Expected boolean to be returned from the "filter" function but got an instance of Promise.';
        throw coded(TypeError, 'ERR_INVALID_RETURN_VALUE', message);
      },
      (resolve, reject) => Promise.resolve().then(ask).then(resolve, reject),
    );
  }

  /** Where a path leads, as far as it exists. */
  *#real(path: string): Task<string> {
    const route = new Route(this.guard, 'read', 'cp', path);
    yield* reach(route);
    return under(this.guard.path, route.isClimbing ? path : route.clean);
  }

  *#compare(source: string, dest: string): Task<[BigIntStats, BigIntStats | undefined]> {
    const flags = { noFollow: !this.settings.dereference };
    const look = (path: string, how: Flags): Task<BigIntStats | Failure> =>
      lookUp(routeToStat(this.guard, path, how), how, true);
    const from = yield* orThrow(
      look(source, { ...flags, singleLink: this.guard.hardLinks === 'deny' }),
    );
    const to = yield* look(dest, flags);
    if (failed(to)) {
      if (to.code !== 'ENOENT') throw to.toError();
      return [from, undefined];
    }
    if (to.ino && to.ino === from.ino && to.dev === from.dev) {
      throw cpError('ERR_FS_CP_EINVAL', dest, 'src and dest cannot be the same');
    }
    if (from.isDirectory() && !to.isDirectory()) {
      throw cpError(
        'ERR_FS_CP_DIR_TO_NON_DIR',
        dest,
        `cannot overwrite non-directory ${dest} with directory ${source}`,
      );
    }
    if (!from.isDirectory() && to.isDirectory()) {
      throw cpError(
        'ERR_FS_CP_NON_DIR_TO_DIR',
        dest,
        `cannot overwrite directory ${dest} with non-directory ${source}`,
      );
    }
    return [from, to];
  }

  /** `isListed`: a directory's entries are being copied already. */
  *#copy(
    source: string,
    dest: string,
    from: BigIntStats,
    to: BigIntStats | undefined,
    isListed = false,
  ): Task<void> {
    const { guard, settings } = this;
    if (from.isDirectory()) {
      if (to && settings.refusesMerging)
        throw cpError('ERR_FS_CP_EEXIST', dest, `${dest} already exists`);
      if (!to) yield* mkdir(guard, dest, (Number(from.mode) | 0o700) & 0o777);
      if (!isListed) yield* this.#copyContents(source, dest);
      if (!isListed && !to) yield* setModeIfAble(guard, dest, Number(from.mode));
    } else if (from.isSymbolicLink()) {
      yield* this.#copyLink(source, dest, to);
    } else if (from.isSocket()) {
      throw cpError('ERR_FS_CP_SOCKET', dest, `cannot copy a socket file: ${dest}`);
    } else if (from.isFIFO()) {
      throw cpError('ERR_FS_CP_FIFO_PIPE', dest, `cannot copy a FIFO pipe: ${dest}`);
    } else if (!to || settings.force) {
      if (to && from.isFile()) yield* unlink(guard, dest);
      yield* copyFile(guard, source, dest, settings.flags);
    } else if (settings.errorOnExist) {
      throw cpError('ERR_FS_CP_EEXIST', dest, `${dest} already exists`);
    }
  }

  #copyContents(source: string, dest: string): Task<void> {
    const { guard, settings } = this;
    // Not path.join, which would tidy away a ".." that follows a link.
    const pair = (path: string): [string, string] => [
      source.includes('..') ? `${source}/${path}` : join(source, path),
      dest.includes('..') ? `${dest}/${path}` : join(dest, path),
    ];
    const wants = (path: string): Task<unknown> => this.#wants(...pair(path));
    const copyOne = (path: string, isListed: boolean): Task<void> =>
      this.#copyOne(...pair(path), isListed);
    return within(guard, new Route(guard, 'read', 'opendir', source), {}, function* (from) {
      const entries = yield* listTree(from, {
        ask: settings.filter && (({ path }) => wants(path)),
      });
      const place = new Route(guard, 'read', 'opendir', dest);
      yield* within(guard, place, {}, (to) =>
        copyEntries(from, to, entries, {
          flags: settings.flags,
          left: ({ path, type }) => copyOne(path, type === 'd'),
        }),
      );
      if (entries.length > 0) place.report('changed');
    });
  }

  *#copyOne(source: string, dest: string, isListed: boolean): Task<void> {
    const [from, to] = yield* this.#compare(source, dest);
    yield* this.#copy(source, dest, from, to, isListed);
  }

  *#copyLink(source: string, dest: string, to: BigIntStats | undefined): Task<void> {
    const { guard } = this;
    const absolute = (link: string, says: string): string =>
      resolve(guard.path, dirname(link), says);
    const says = yield* readlink(guard, source);
    const target =
      this.settings.verbatimSymlinks || isAbsolute(says) ? says : absolute(source, says);
    if (to?.isSymbolicLink()) {
      const [next, old] = [absolute(source, says), absolute(dest, yield* readlink(guard, dest))];
      const isDirectory = (yield* statIfPresent(guard, source))?.isDirectory();
      if (isDirectory && isWithin(old, next)) {
        throw cpError(
          'ERR_FS_CP_EINVAL',
          dest,
          `cannot copy ${next} to a subdirectory of self ${old}`,
        );
      }
      if (isDirectory && isWithin(next, old)) {
        throw cpError(
          'ERR_FS_CP_SYMLINK_TO_SUBDIRECTORY',
          dest,
          `cannot overwrite ${old} with ${next}`,
        );
      }
      yield* unlink(guard, dest);
    }
    yield* symlink(guard, target, dest);
  }
}

function define(isSync: boolean): Definition {
  return (guard, source, dest, options) =>
    new Copy(guard, toSettings(options, isSync)).all(toPath(source, 'src'), toPath(dest, 'dest'));
}

export const cp: Members = { cp: { required: 2, run: define(false), sync: define(true) } };
