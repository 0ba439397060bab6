// Calls on a clean path beneath an open directory. They follow no link and cannot leave that
// directory, but they apply no rules: they are for paths that a Route or a listing has already
// judged, and for rootguard's own entries.
import type { BigIntStats, Stats } from 'node:fs';
import type { Call } from '../errors.js';
import { isLookUp } from '../native/look-ups.js';
import { fromBytes, toNative } from '../native/names.js';
import { latest, Records } from '../native/stats.js';
import { Flag, type Handle, Op, type Request, type Result } from '../native/table.js';
import { batch, type Task } from '../native/task.js';
import { LARGEST_READ, NO_LIMIT } from './contents.js';
import { Failure } from './failure.js';
import { bitsOf, type Flags } from './flags.js';
import { type Listing, parseListing } from './listing.js';
import { type Volume, volumeIn } from './metadata.js';
import { OpenFile } from './open-file.js';
import type { Witness } from './refusal.js';
import { under, underClean } from './spelling.js';

/** A Guard, or an OpenFile of a directory. */
export interface Directory extends Witness {
  readonly handle: Handle;
  readonly path: string;
  /** A Guard's condition on hard links, which holds for direct reads too. */
  readonly reading?: number;
}

/** One that takes no `records` is given none. */
type Decode<T> = (result: Result, records: Records, index: number) => T;

export interface EachOptions {
  /** One after another, and not across threads. */
  inOrder?: boolean | undefined;
  /** Runs after each batch: the place to report progress or to throw on an abort. */
  between?: (() => void) | undefined;
  /** How many calls make a batch. */
  size?: number | undefined;
}

// Small enough that passing a batch and its results holds the event loop for about a millisecond.
const BATCH_SIZE = 2048;

/** A call that has yet to be made: by `run`, by `attempt`, or with others by `each`. */
export class DirectCall<T> implements Call {
  constructor(
    readonly syscall: string,
    private readonly directory: Directory,
    private readonly name: string,
    private readonly request: Request,
    private readonly decode: Decode<T>,
  ) {}

  get origin(): Witness {
    return this.directory;
  }

  /** The absolute path, for errors. */
  get path(): string {
    return under(this.directory.path, this.name);
  }

  get #readsRecord(): boolean {
    return this.decode.length > 1;
  }

  #outcome(result: Result, records: Records, index: number): T | Failure {
    return Failure.of(result, this) ?? this.decode(result, records, index);
  }

  /** Makes the call and returns its failure, if it fails. */
  *attempt(): Task<T | Failure> {
    return this.#outcome(yield this.request, latest(), 0);
  }

  /** Makes the call and throws if it fails. The error names `call`, if one is given. */
  *run(call?: Call): Task<T> {
    const outcome = this.#outcome(yield this.request, latest(), 0);
    if (outcome instanceof Failure) throw outcome.toError(call);
    return outcome;
  }

  static *each<Item, T>(
    items: readonly Item[],
    callFor: (item: Item) => DirectCall<T>,
    take: (item: Item, outcome: T | Failure) => unknown,
    { inOrder = false, between, size = BATCH_SIZE }: EachOptions = {},
  ): Task<void> {
    if (items.length === 1) {
      // Alone, a call may be answered without a trip to the pool.
      take(items[0] as Item, yield* callFor(items[0] as Item).attempt());
      return between?.();
    }
    let takeLast: (() => void) | undefined;
    for (let start = 0; start < items.length; start += size) {
      const calls = items.slice(start, start + size).map((item) => callFor(item));
      const requests = calls.map((call) => call.request);
      const records = Records.sized(calls.some((call) => call.#readsRecord) ? calls.length : 0);
      const results = yield* batch(requests, inOrder, records, takeLast);
      takeLast = () => {
        for (const [i, call] of calls.entries())
          take(items[start + i] as Item, call.#outcome(results[i] as Result, records, i));
        between?.();
      };
      // Only look-ups go on while the last ones are taken, since taking may throw to stop the work.
      if (requests.every(isLookUp)) continue;
      takeLast();
      takeLast = undefined;
    }
    takeLast?.();
  }
}

/** Makes a call for each item in few trips, and hands `take` each outcome in the items' order. */
export const { each } = DirectCall;

/** Like `each`, for calls that are already at hand. A failure stops no other call. */
export function* attemptAll<T>(
  calls: readonly DirectCall<T>[],
  options?: EachOptions,
): Task<(T | Failure)[]> {
  const outcomes: (T | Failure)[] = [];
  yield* each(
    calls,
    (call) => call,
    (_, outcome) => outcomes.push(outcome),
    options,
  );
  return outcomes;
}

/** Like `attemptAll`, but throws the first failure once all the calls have been made. */
export function* runAll<T>(calls: readonly DirectCall<T>[], options?: EachOptions): Task<T[]> {
  const outcomes = yield* attemptAll(calls, options);
  for (const outcome of outcomes) if (outcome instanceof Failure) throw outcome.toError();
  return outcomes as T[];
}

type Rest = Request extends readonly [unknown, unknown, unknown?, ...infer Tail] ? Tail : never;

function define<T>(
  operation: keyof typeof Op,
  syscall: string,
  directory: Directory,
  path: string,
  decode: Decode<T>,
  ...rest: Rest
): DirectCall<T> {
  const request: Request = [Op[operation], directory.handle, toNative(path || '.'), ...rest];
  return new DirectCall(syscall, directory, path, request, decode);
}

const nothing: Decode<void> = () => {};
const count: Decode<number> = (result) => result as number;
const bytes: Decode<Buffer> = (result) => result as Buffer;
const text: Decode<string> = (result) => fromBytes(result as string | Buffer);
const listing: Decode<Listing> = (result) => parseListing(result as string | Buffer);
const bytesIfAny: Decode<Buffer | undefined> = (result) =>
  typeof result === 'number' ? undefined : (result as Buffer);
const stats: Decode<Stats> = (_, records, index) => records.stats(index);
const bigStats: Decode<BigIntStats> = (_, records, index) => records.bigStats(index);

/** Without `noFollow`, a link in the last name is a failure whose `isLink` is set. */
export function stat(directory: Directory, path: string, flags?: Flags): DirectCall<Stats> {
  return define('stat', 'stat', directory, path, stats, bitsOf(flags));
}

export function bigStat(
  directory: Directory,
  path: string,
  flags?: Flags,
): DirectCall<BigIntStats> {
  return define('stat', 'stat', directory, path, bigStats, bitsOf(flags));
}

export function statfs(directory: Directory, path = '.'): DirectCall<Volume> {
  return define('statfs', 'statfs', directory, path, (_, records, i) => volumeIn(records, i));
}

/** `mode` is made of R_OK, W_OK and X_OK. */
export function access(directory: Directory, path: string, mode = 0): DirectCall<void> {
  return define('access', 'access', directory, path, nothing, 0, mode);
}

export function readlink(directory: Directory, path: string): DirectCall<string> {
  return define('readlink', 'readlink', directory, path, text, Flag.Text);
}

/** Lists every name, denied and reserved ones too. */
export function list(directory: Directory, path = '.', flags?: Flags): DirectCall<Listing> {
  return define('list', 'scandir', directory, path, listing, Flag.Text | bitsOf(flags));
}

/** Gives nothing if all is as in `last`, and else a scan as native/scan.cc lays it out. */
export function scan(
  directory: Directory,
  path: string,
  last: Buffer | undefined,
  clock: { now: number; beforeMappings: number },
): DirectCall<Buffer | undefined> {
  const rest: Rest = [Flag.SameMount, clock.now, clock.beforeMappings, last ?? ''];
  return define('scan', 'scandir', directory, path, bytesIfAny, ...rest);
}

/** With neither `read` nor `write`, it opens a directory only to resolve from. */
export function open(
  directory: Directory,
  path: string,
  flags: Flags,
  mode = 0o666,
): DirectCall<OpenFile> {
  const decode: Decode<OpenFile> = (result, records, index) =>
    new OpenFile(result as Handle, underClean(directory.path, path || '.'), records.stats(index));
  const bits = bitsOf(flags) | (flags.write ? 0 : (directory.reading ?? 0));
  return define('open', 'open', directory, path, decode, bits, mode);
}

/** A file of more than `maxBytes` is EFBIG. */
export function readFile(
  directory: Directory,
  path: string,
  { maxBytes = LARGEST_READ } = {},
): DirectCall<Buffer> {
  return define('readFile', 'open', directory, path, bytes, directory.reading ?? 0, maxBytes);
}

/** Like `readFile`, but gives nothing for a file that fails `sieve`: see native/sieve.h. */
export function readFileIf(
  directory: Directory,
  path: string,
  sieve: string,
  { maxBytes = LARGEST_READ } = {},
): DirectCall<Buffer | undefined> {
  const rest: Rest = [directory.reading ?? 0, maxBytes, 0, sieve];
  return define('readFile', 'open', directory, path, bytesIfAny, ...rest);
}

export function readFileWithStats(
  directory: Directory,
  path: string,
  { maxBytes = LARGEST_READ } = {},
): DirectCall<{ bytes: Buffer; stats: Stats }> {
  const decode = (result: Result, records: Records, index: number) => ({
    bytes: result as Buffer,
    stats: records.stats(index),
  });
  return define('readFile', 'open', directory, path, decode, directory.reading ?? 0, maxBytes);
}

/** Writes a new file. A name that is taken is EEXIST. */
export function createFile(
  directory: Directory,
  path: string,
  data: string | Uint8Array,
  { mode = 0o666, durable = false } = {},
): DirectCall<void> {
  const bits = Flag.Write | Flag.Create | Flag.Exclusive | (durable ? Flag.Durable : 0);
  return define('writeFile', 'open', directory, path, nothing, bits, mode, 0, data);
}

export function mkdir(directory: Directory, path: string, mode = 0o777): DirectCall<void> {
  return define('mkdir', 'mkdir', directory, path, nothing, 0, mode);
}

/** Makes a directory and its missing parents. Gives how many of the path's last names are new. */
export function mkdirs(directory: Directory, path: string, mode = 0o777): DirectCall<number> {
  return define('mkdirs', 'mkdir', directory, path, count, 0, mode, path.length);
}

export function rmdir(directory: Directory, path: string, flags?: Flags): DirectCall<void> {
  return define('rmdir', 'rmdir', directory, path, nothing, bitsOf(flags));
}

export function unlink(directory: Directory, path: string, flags?: Flags): DirectCall<void> {
  return define('unlink', 'unlink', directory, path, nothing, bitsOf(flags));
}

export function chmod(
  directory: Directory,
  path: string,
  mode: number,
  flags?: Flags,
): DirectCall<void> {
  return define('chmod', 'chmod', directory, path, nothing, bitsOf(flags), mode);
}

/** Times are in seconds, and one that is left out stays. A link's own times are set. */
export function utimes(
  directory: Directory,
  path: string,
  { atime = Number.NaN, mtime = Number.NaN },
): DirectCall<void> {
  return define('utimes', 'utime', directory, path, nothing, Flag.Itself, atime, mtime);
}

/** Windows has to be told whether the link leads to a directory. */
export function symlink(
  directory: Directory,
  path: string,
  target: string,
  { toDirectory = false } = {},
): DirectCall<void> {
  const bits = toDirectory ? Flag.Directory : 0;
  return define('symlink', 'symlink', directory, path, nothing, bits, 0, 0, toNative(target));
}

export function rename(
  from: Directory,
  source: string,
  to: Directory,
  dest: string,
  flags?: Flags,
): DirectCall<void> {
  const bits = bitsOf(flags);
  return define('rename', 'rename', from, source, nothing, bits, 0, 0, to.handle, toNative(dest));
}

export function link(
  from: Directory,
  source: string,
  to: Directory,
  dest: string,
): DirectCall<void> {
  return define('link', 'link', from, source, nothing, 0, 0, 0, to.handle, toNative(dest));
}

/** Copies a file's bytes and mode, and gives its size. A file of more than `maxBytes` is EFBIG. */
export function copyFile(
  from: Directory,
  source: string,
  to: Directory,
  dest: string,
  flags?: Flags,
  maxBytes = NO_LIMIT,
): DirectCall<number> {
  const rest: Rest = [bitsOf(flags), maxBytes, from.reading ?? 0, to.handle, toNative(dest)];
  return define('copyFile', 'copyfile', from, source, count, ...rest);
}

/** Flushes an open file's bytes. On macOS, `dataSync` stops at the drive's cache. */
export function sync(file: OpenFile, flags?: Flags): DirectCall<void> {
  return new DirectCall('fsync', file, '', [Op.sync, file.handle, '', bitsOf(flags)], nothing);
}

export function close(file: OpenFile): DirectCall<void> {
  return new DirectCall('close', file, '', [Op.close, file.handle], nothing);
}
