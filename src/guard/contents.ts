// Opening, reading, writing and copying single files through a guard.
import { errorName, systemError } from '../errors.js';
import { latest } from '../native/stats.js';
import { Flag, type Handle, isFailure, Op } from '../native/table.js';
import { breathe, either, start, type Task } from '../native/task.js';
import { Failure, orThrow } from './failure.js';
import { type AnyFlags, bitsOf } from './flags.js';
import type { Guard } from './guard.js';
import { OpenFile } from './open-file.js';
import { attemptPair } from './pair.js';
import { Route } from './route.js';

const CHANGES = Flag.Write | Flag.Create | Flag.Truncate;
// Node meets these after it has opened the file, and its error says so.
const WRITE_ERRORS = ['ENOSPC', 'EFBIG', 'EDQUOT'];
const TEXT_PIECE = 512 * 1024;
/** Node's own limit for reading a file whole. */
export const LARGEST_READ = 2 ** 31 - 1;
export const NO_LIMIT = Number.MAX_SAFE_INTEGER;
const OVERWRITE = Flag.Write | Flag.Create | Flag.Truncate;

/** The route for opening `path` with these flags. */
export function routeToOpen(guard: Guard, path: string, flags: AnyFlags): Route {
  return new Route(guard, bitsOf(flags) & CHANGES ? 'write' : 'read', 'open', path);
}

function withConditions(guard: Guard, flags: number): number {
  return flags | (flags & Flag.Write ? guard.inPlace : guard.reading);
}

/** Opens the end of a route from `routeToOpen`. */
export function* openRoute(
  guard: Guard,
  route: Route,
  flags: AnyFlags,
  mode = 0o666,
): Task<OpenFile> {
  const handle = route.check<Handle>(
    yield* route.attempt(Op.open, withConditions(guard, bitsOf(flags)), mode),
  );
  const stats = latest().stats();
  if (bitsOf(flags) & CHANGES) route.report('changed');
  else if (stats.isFile()) route.report('opened');
  return new OpenFile(handle, route.path, stats);
}

export function* open(guard: Guard, path: string, flags: AnyFlags, mode?: number): Task<OpenFile> {
  return yield* openRoute(guard, routeToOpen(guard, path, flags), flags, mode);
}

export function fileTooLarge(size: number): RangeError {
  return Object.assign(new RangeError(`File size (${size}) is greater than 2 GiB`), {
    code: 'ERR_FS_FILE_TOO_LARGE',
  });
}

/** Reads a whole file; with an encoding, as text. */
export function readFile(guard: Guard, path: string, flags?: AnyFlags): Task<Buffer>;
export function readFile(
  guard: Guard,
  path: string,
  flags: AnyFlags,
  encoding: BufferEncoding,
): Task<string>;
export function readFile(...call: Parameters<typeof tryReadFile>): Task<string | Buffer> {
  return orThrow(tryReadFile(...call));
}

export function* tryReadFile(
  guard: Guard,
  path: string,
  how?: AnyFlags,
  encoding?: BufferEncoding,
): Task<string | Buffer | Failure> {
  const flags = bitsOf(how);
  const route = routeToOpen(guard, path, flags);
  const text = encoding === 'utf8' || encoding === 'utf-8' ? Flag.Text : 0;
  const result = yield* route.attempt(
    Op.readFile,
    withConditions(guard, flags) | text,
    LARGEST_READ,
  );
  if (isFailure(result)) {
    if (errorName(result) === 'EFBIG') throw fileTooLarge(latest().size());
    if (errorName(result) === 'EISDIR' && !(flags & CHANGES))
      throw systemError(result, { syscall: 'read' });
    return new Failure(result, route);
  }
  route.report('opened');
  const bytes = result as string | Buffer;
  if (!encoding || typeof bytes === 'string') return bytes;
  return bytes.length > TEXT_PIECE ? yield* decode(bytes, encoding) : bytes.toString(encoding);
}

/** Async calls let the event loop turn between pieces. */
export function decode(bytes: Buffer, encoding: BufferEncoding): Task<string> {
  function* inPieces(): Task<string> {
    const decoder = new (process.getBuiltinModule('node:string_decoder').StringDecoder)(encoding);
    let text = '';
    for (let at = 0; at < bytes.length; at += TEXT_PIECE) {
      if (at > 0) yield* breathe();
      text += decoder.write(bytes.subarray(at, at + TEXT_PIECE));
    }
    return text + decoder.end();
  }
  return either(
    () => bytes.toString(encoding),
    (resolve, reject) => start(inPieces(), resolve, reject),
  );
}

/** Writes in place, as Node does. A string is written as UTF-8. */
export function* writeFile(
  guard: Guard,
  path: string,
  data: string | Uint8Array,
  flags: AnyFlags = OVERWRITE,
  mode = 0o666,
): Task<void> {
  const route = new Route(guard, 'write', 'open', path);
  const result = yield* route.attempt(Op.writeFile, bitsOf(flags) | guard.inPlace, mode, 0, data);
  if (isFailure(result) && WRITE_ERRORS.includes(errorName(result)))
    throw systemError(result, { syscall: 'write' });
  route.check(result);
  route.report('changed');
}

/** Copies a file's bytes and mode, into `into` if that is another guard. Returns its size. */
export function* copyFile(
  guard: Guard,
  source: string,
  dest: string,
  flags: AnyFlags = 0,
  into = guard,
  maxBytes = NO_LIMIT,
): Task<number> {
  // A trailing slash asks for a directory, which "." does too.
  const from = new Route(
    guard,
    'read',
    'copyfile',
    source,
    dest,
    source.endsWith('/') ? `${source}.` : source,
  );
  const to = new Route(into, 'write', 'copyfile', source, dest);
  const how = (): number => bitsOf(flags) | into.inPlace | (to.slash ? Flag.Directory : 0);
  const size = to.check(yield* attemptPair(Op.copyFile, from, to, how, maxBytes, guard.reading));
  from.report('opened');
  to.report('changed');
  return size;
}
