// Reading the arguments of node:fs calls, as strictly and as leniently as Node does.

import type { Change } from '../guard/change.js';
import { fromBytes, toBytes } from '../native/names.js';
import { nodeFs } from '../native/node-fs.js';
import { either, type Task } from '../native/task.js';
import { isObject } from '../options.js';
import { abortError, outOfRange, wrongType, wrongValue } from './argument-errors.js';

const { setImmediate } = process.getBuiltinModule('node:timers');

export const INT32_MAX = 2 ** 31 - 1;
export const UINT32_MAX = 2 ** 32 - 1;

/** Options as a caller gave them. Each call checks those that it reads. */
export interface Options {
  encoding?: BufferEncoding | 'buffer' | null | undefined;
  signal?: AbortSignal | undefined;
  [name: string]: unknown;
}

const NO_OPTIONS: Options = Object.freeze({});

export function isUrl(value: unknown): value is URL {
  const url = value as Partial<URL & { auth: unknown; path: unknown }> | null | undefined;
  return Boolean(url?.href && url.protocol && url.auth === undefined && url.path === undefined);
}

export function isBytes(value: unknown): value is Uint8Array {
  return ArrayBuffer.isView(value) && (value as Uint8Array)[Symbol.toStringTag] === 'Uint8Array';
}

/** A string, Buffer or `file:` URL as the guard takes it. */
export function toPath(value: unknown, name = 'path'): string {
  if (typeof value === 'string' && !value.includes('\0')) return value.toWellFormed();
  const given = isUrl(value) ? process.getBuiltinModule('node:url').fileURLToPath(value) : value;
  if (typeof given !== 'string' && !isBytes(given)) {
    throw wrongType(name, 'of type string or an instance of Buffer or URL', value);
  }
  const path =
    typeof given === 'string'
      ? given
      : fromBytes(Buffer.from(given.buffer, given.byteOffset, given.length));
  if (path.includes('\0'))
    throw wrongValue(name, given, 'must be a string, Uint8Array, or URL without null bytes');
  return path;
}

/** A name or path as the caller asked to have it. */
export function encode(name: string, encoding: Options['encoding']): string | Buffer {
  if ((!encoding || encoding === 'utf8') && name.isWellFormed()) return name;
  return encoding === 'buffer' ? toBytes(name) : toBytes(name).toString(encoding || 'utf8');
}

export function toOptions(value: unknown): Options {
  if (value === undefined || value === null || typeof value === 'function') return NO_OPTIONS;
  if (typeof value !== 'string' && typeof value !== 'object') {
    throw wrongType('options', 'one of type string or object', value);
  }
  const options = (typeof value === 'string' ? { encoding: value } : value) as Options;
  const { encoding } = options;
  if (encoding && encoding !== 'utf8' && encoding !== 'buffer' && !Buffer.isEncoding(encoding)) {
    throw wrongValue('encoding', encoding, 'is invalid encoding');
  }
  toSignal(options.signal);
  return options;
}

export function toObject(value: unknown, name = 'options'): Options {
  if (value === undefined) return NO_OPTIONS;
  if (!isObject(value)) throw wrongType(name, 'of type object', value);
  return value as Options;
}

export function toSignal(value: unknown): AbortSignal | undefined {
  if (value === undefined || (typeof value === 'object' && value !== null && 'aborted' in value)) {
    return value as AbortSignal | undefined;
  }
  throw wrongType('options.signal', 'an instance of AbortSignal', value);
}

/** Lets an abort that is already on its way arrive, and throws if one has. Sync calls ignore it. */
export function checkAbort(signal: AbortSignal): Task<void> {
  return either<void>(
    () => {},
    (resolve, reject) =>
      setImmediate(() => (signal.aborted ? reject(abortError(signal)) : resolve())),
  );
}

export function* unlessAborted<T>(signal: AbortSignal, task: Task<T>): Task<T> {
  yield* checkAbort(signal);
  const value = yield* task;
  yield* checkAbort(signal);
  return value;
}

export function toBoolean(value: unknown, name: string): boolean {
  if (value === undefined) return false;
  if (typeof value !== 'boolean') throw wrongType(name, 'of type boolean', value);
  return value;
}

export function toFunction<F>(value: unknown, name: string): F {
  if (typeof value !== 'function') throw wrongType(name, 'of type function', value);
  return value as F;
}

export function toInteger(value: unknown, name: string, least: number, most: number): number {
  if (typeof value !== 'number') throw wrongType(name, 'of type number', value);
  if (!Number.isInteger(value)) throw outOfRange(name, 'an integer', value);
  if (value < least || value > most) throw outOfRange(name, `>= ${least} && <= ${most}`, value);
  return value;
}

/** A file mode, as a number or in octal. */
export function toMode(value: unknown, fallback?: number, name = 'mode'): number {
  const mode = value ?? fallback ?? value;
  if (typeof mode !== 'string') return toInteger(mode, name, 0, UINT32_MAX);
  if (!/^[0-7]+$/.test(mode))
    throw wrongValue(name, mode, 'must be a 32-bit unsigned integer or an octal string');
  return toInteger(Number.parseInt(mode, 8), name, 0, UINT32_MAX);
}

/** The three bits that access and copyFile take. */
export function toModeBits(value: unknown): number {
  if (value === undefined || value === null) return 0;
  return toInteger(
    typeof value === 'number' && Number.isFinite(value) ? Math.trunc(value) : value,
    'mode',
    0,
    7,
  );
}

export function toOwner(uid: unknown, gid: unknown): Change {
  return { uid: toInteger(uid, 'uid', -1, UINT32_MAX), gid: toInteger(gid, 'gid', -1, UINT32_MAX) };
}

/** Seconds since 1970. */
export function toTime(value: unknown, name = 'time'): number {
  return nodeFs._toUnixTimestamp(value, name);
}

/** The times of the calls on a descriptor, whose errors name the argument. */
export function toTimes(atime: unknown, mtime: unknown): Change {
  return { atime: toTime(atime, 'atime'), mtime: toTime(mtime, 'mtime') };
}
