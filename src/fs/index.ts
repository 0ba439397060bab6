// Assembles the object that stands in for node:fs.

import { RootguardError } from '../errors.js';
import type { Guard } from '../guard/guard.js';
import { nodeFs } from '../native/node-fs.js';
import { toFunction } from './arguments.js';
import { openAsBlob } from './blob.js';
import { contents } from './contents.js';
import { cp } from './cp.js';
import { descriptorCalls, forwardedCalls } from './descriptor-calls.js';
import { entries } from './entries.js';
import { type AnyFunction, callbackForm, type Members, promiseForm, syncForm } from './forms.js';
import { glob } from './glob.js';
import { exists, metadata, nativeRealpath } from './metadata.js';
import { dirClass, opendir } from './opendir.js';
import { readdir } from './readdir.js';
import { streamClass, utf8StreamClass } from './streams.js';
import { temporary } from './temporary.js';
import { watch, watchEvents } from './watch/watch.js';
import { watchFileCalls } from './watch/watch-file.js';

/** The type of `node:fs`. */
export type Fs = typeof import('node:fs');

type Table = Record<string, unknown>;

const members: Members = {
  ...contents,
  ...cp,
  ...descriptorCalls,
  ...entries,
  ...metadata,
  ...opendir,
  ...readdir,
  ...temporary,
};

/** Members that reach no file, and so are Node's own. */
const HARMLESS = [
  'constants',
  'Dirent',
  'Stats',
  '_toUnixTimestamp',
  'F_OK',
  'R_OK',
  'W_OK',
  'X_OK',
];

function unguarded(name: string): () => never {
  return function refuse(): never {
    throw new RootguardError(
      'invalid_state',
      `This version of rootguard cannot guard fs.${name}, so it does not run it.`,
    );
  };
}

/**
 * Gives `target` every member of `real`: ours, or one that throws. Each is an own, enumerable
 * property that ignores `this`, because packages spread or copy the object over the real one.
 * `lazy` members are made when first read, as Node's are.
 */
function complete(real: object, ours: Table, lazy: Record<string, () => unknown> = {}): Table {
  const target: Table = {};
  const theirs = Object.getOwnPropertyDescriptors(real) as Record<
    string,
    PropertyDescriptor | undefined
  >;
  for (const name of new Set([...Object.keys(real), ...Object.keys(ours), ...Object.keys(lazy)])) {
    const original = theirs[name];
    // What only a newer Node has works here too, but is not listed.
    const shape = { enumerable: original?.enumerable === true, configurable: true };
    const define = (value: unknown): void =>
      void Object.defineProperty(target, name, { ...shape, value, writable: true });
    const make = lazy[name];
    if (make) {
      let made: { value: unknown } | undefined;
      const set = (value: unknown): void => {
        made = { value };
      };
      const get = (): unknown => {
        made ??= { value: make() };
        return made.value;
      };
      // The accessor stays, so that a copy of it, such as graceful-fs makes, has one value with it.
      Object.defineProperty(target, name, { ...shape, get, set });
    } else if (HARMLESS.includes(name)) {
      define((real as Table)[name]);
    } else if (original && 'value' in original && original.value === undefined) {
      define(undefined);
    } else {
      const member = (ours[name] ?? unguarded(name)) as AnyFunction;
      define(Object.defineProperty(member, 'name', { value: name }));
    }
  }
  return target;
}

function createPromises(guard: Guard): Table {
  const search = promiseForm(guard, glob);
  const ours: Table = {
    watch: (path: unknown, options: unknown) => watchEvents(guard, path, options),
    async *glob(pattern: unknown, options: unknown): AsyncGenerator<unknown> {
      yield* (await search(pattern, options)) as unknown[];
    },
  };
  for (const [name, member] of Object.entries(members)) {
    if (member.promise !== false) ours[name] = promiseForm(guard, member);
  }
  return complete(nodeFs.promises, ours);
}

function existsForms(guard: Guard): Table {
  const promised = (path: unknown): Promise<boolean> => guard.async(exists(guard, path));
  const withCallback = (path: unknown, given: unknown): void => {
    const callback = toFunction<(found: unknown) => void>(given, 'cb');
    guard.start(exists(guard, path), callback, callback);
  };
  const custom = { value: Object.defineProperty(promised, 'name', { value: 'exists' }) };
  return {
    exists: Object.defineProperty(withCallback, Symbol.for('nodejs.util.promisify.custom'), custom),
    existsSync: (path: unknown) => guard.sync(exists(guard, path)),
  };
}

export function createFs(guard: Guard): Fs {
  const ours: Table = {
    ...existsForms(guard),
    ...forwardedCalls(guard),
    ...watchFileCalls(guard),
    watch: (path: unknown, options: unknown, listener: unknown) =>
      watch(guard, path, options, listener),
    glob: callbackForm(guard, glob),
    globSync: syncForm(guard, glob),
    openAsBlob: promiseForm(guard, openAsBlob),
    openAsBlobSync: syncForm(guard, openAsBlob),
    // Not arrows, because some callers put `new` before them.
    createReadStream: function create(path: unknown, options: unknown) {
      return new fs.ReadStream(path, options);
    },
    createWriteStream: function create(path: unknown, options: unknown) {
      return new fs.WriteStream(path, options);
    },
  };
  for (const [name, member] of Object.entries(members)) {
    if (member.sync !== false) ours[`${name}Sync`] = syncForm(guard, member);
    if (member.callback !== false) ours[name] = callbackForm(guard, member);
  }
  Object.assign(ours.realpath as object, { native: callbackForm(guard, nativeRealpath) });
  Object.assign(ours.realpathSync as object, { native: syncForm(guard, nativeRealpath) });
  const fs = complete(nodeFs, ours, {
    promises: () => createPromises(guard),
    Dir: dirClass,
    ReadStream: () => streamClass('ReadStream', guard, fs),
    WriteStream: () => streamClass('WriteStream', guard, fs),
    FileReadStream: () => fs.ReadStream,
    FileWriteStream: () => fs.WriteStream,
    ...('Utf8Stream' in nodeFs && { Utf8Stream: () => utf8StreamClass(fs) }),
  }) as Record<'ReadStream' | 'WriteStream', new (path: unknown, options: unknown) => unknown>;
  return fs as unknown as Fs;
}
