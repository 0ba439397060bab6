import type { Dirent } from 'node:fs';
import { systemError } from '../errors.js';
import type { Guard } from '../guard/guard.js';
import { type EntryType, list } from '../guard/listing.js';
import { reach } from '../guard/metadata.js';
import { Route } from '../guard/route.js';
import { isWithin, under } from '../guard/spelling.js';
import { within } from '../guard/within.js';
import { toBytes } from '../native/names.js';
import { nodeFs } from '../native/node-fs.js';
import type { Task } from '../native/task.js';
import { childPath, type Folder, walk } from '../tree/walk.js';
import { encode, isBytes, type Options, toBoolean, toOptions, toPath } from './arguments.js';
import type { Definition, Members } from './forms.js';
import { NODE } from './node-version.js';

const { join, sep } = process.getBuiltinModule('node:path');
const NodeDirent = nodeFs.Dirent as unknown as new (
  name: string | Buffer,
  type: number,
  parent: string | Buffer,
) => Dirent;

// In the order of libuv's UV_DIRENT_* numbers.
const TYPES = '?fdlpscb';
// Links can multiply a small tree without end.
const MOST_LINKED_DIRECTORIES = 100_000;

export function toDirent(name: string | Buffer, type: string, parent: string | Buffer): Dirent {
  return new NodeDirent(name, TYPES.indexOf(type), parent);
}

/** A directory as its Dirents name it: a Buffer if the caller gave one. */
export function asGiven(path: string, given: unknown): string | Buffer {
  return isBytes(given) ? toBytes(path) : path.toWellFormed();
}

/** The route through the link at `path`, if that leads to a directory that may be listed. */
export function* routeToDirectory(guard: Guard, path: string): Task<Route | undefined> {
  try {
    const route = new Route(guard, 'peek', 'scandir', path);
    return (yield* reach(route, { directory: true })) ? route : undefined;
  } catch {
    // A refusal or a loop: the link is listed, and not entered.
    return undefined;
  }
}

type Visit = (folder: Folder, name: string, type: EntryType, prefix: string) => void;

/**
 * Visits all beneath `path`; `prefix` is the link, if any, that the folder was reached through. As
 * in Node, links to directories can be entered, but not one that leads back to where it was found.
 */
function* visitAll(guard: Guard, path: string, entersLinks: boolean, visit: Visit): Task<void> {
  const queue = [{ prefix: '', passed: [] as string[] }];
  for (const { prefix, passed } of queue) {
    if (queue.length > MOST_LINKED_DIRECTORIES && passed.length > 1)
      throw systemError('ELOOP', { syscall: 'scandir', path });
    const route = prefix
      ? yield* routeToDirectory(guard, `${path}/${prefix}`)
      : new Route(guard, 'read', 'scandir', path);
    if (!route) continue;
    if (prefix && passed.some((place) => isWithin(place, under(guard.path, route.clean)))) continue;
    yield* within(guard, route, {}, (top) =>
      walk(top, {
        visit(folder, name, type, scope) {
          if (scope.denied) return false;
          visit(folder, name, type, prefix);
          if (type === 'l' && entersLinks) {
            queue.push({
              prefix: `${prefix}${childPath(folder, name)}/`,
              passed: [...passed, join(top.path, folder.path)],
            });
          }
          return true;
        },
      }),
    );
  }
}

/** What `readdir` gives with `withFileTypes`, and what a Dir reads. */
export function* readDirents(
  guard: Guard,
  path: string,
  given: unknown,
  options: Options,
  syscall: string,
  entersLinks: boolean,
): Task<Dirent[]> {
  const { encoding } = options;
  let parent = asGiven(path, given);
  if (!options.recursive) {
    const { names, types } = yield* list(new Route(guard, 'read', syscall, path));
    return names.map((name, i) => toDirent(encode(name, encoding), types[i] as string, parent));
  }
  const found: Dirent[] = [];
  let current: Folder | undefined;
  yield* visitAll(guard, path, entersLinks, (folder, name, type, prefix) => {
    if (folder !== current) {
      current = folder;
      const below = folder.path === '' ? prefix.slice(0, -1) : prefix + folder.path;
      parent = asGiven(below === '' ? path : join(path, below), given);
    }
    found.push(toDirent(encode(name, encoding), type, parent));
  });
  return found;
}

function* readNames(guard: Guard, path: string, encoding: Options['encoding']): Task<unknown[]> {
  const { names } = yield* list(new Route(guard, 'read', 'scandir', path));
  return names.map((name) => encode(name, encoding));
}

function* readPaths(guard: Guard, path: string, encoding: Options['encoding']): Task<unknown[]> {
  const found: unknown[] = [];
  let current: Folder | undefined;
  let before = '';
  yield* visitAll(guard, path, true, (folder, name, _type, prefix) => {
    if (folder !== current) {
      current = folder;
      before = (folder.path === '' ? prefix : `${prefix}${folder.path}/`).replaceAll('/', sep);
    }
    // Checking the short name spares flattening each joined path.
    const isPlain = !encoding && name.isWellFormed() && before.isWellFormed();
    found.push(isPlain ? before + name : encode(before + name, encoding));
  });
  return found;
}

function define(checksRecursive: boolean): Definition {
  return (guard, given, givenOptions) => {
    const options = toOptions(givenOptions);
    const path = toPath(given);
    if (checksRecursive) toBoolean(options.recursive ?? undefined, 'options.recursive');
    if (options.withFileTypes)
      return readDirents(guard, path, given, options, 'scandir', NODE >= 22);
    return (options.recursive ? readPaths : readNames)(guard, path, options.encoding);
  };
}

export const readdir: Members = {
  readdir: { required: 1, run: define(true), promise: define(false) },
};
