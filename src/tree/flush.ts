import { open } from '../guard/contents.js';
import type { Guard } from '../guard/guard.js';
import { toNative } from '../native/names.js';
import { Flag, type Handle, Op, type Request, type Result } from '../native/table.js';
import { batch, type Task } from '../native/task.js';
import { errorOf, hasFailed } from './each.js';
import { listTree } from './list.js';

// Up to this many, flushing each entry is quicker than waiting for all else on the volume too.
export const FEW_ENTRIES = 200;
const OPEN_AT_ONCE = 32;

function* flushEach(top: Guard, paths: readonly string[], flags: number): Task<void> {
  const opened = yield* batch(
    paths.map((path): Request => [Op.open, top.handle, toNative(path), Flag.Read | Flag.Itself]),
  );
  const handles = opened.filter((result) => !hasFailed(result)) as Handle[];
  const flushed = yield* batch(handles.map((handle): Request => [Op.sync, handle, '', flags]));
  yield* batch(handles.map((handle): Request => [Op.close, handle]));
  for (const [i, path] of paths.entries()) {
    const result = hasFailed(opened[i] as Result) ? opened[i] : flushed.shift();
    const error = hasFailed(result as Result) && errorOf(result as Result, 'fsync', top, path);
    // Modes may shut us out, and some disks cannot flush a directory.
    if (error && !['ENOENT', 'EACCES', 'EPERM', 'EINVAL', 'ENOTSUP'].includes(error.code))
      throw error;
  }
}

/** Returns once these files and directories are on stable storage. One that has gone is no error. */
export function* flushPaths(top: Guard, paths: readonly string[]): Task<void> {
  if (process.platform === 'linux' && paths.length > FEW_ENTRIES) {
    const directory = yield* open(top, '.', Flag.Read | Flag.Directory);
    yield* directory.closeAfter(directory.sync(Flag.SameMount));
    return;
  }
  for (let at = 0; at < paths.length; at += OPEN_AT_ONCE)
    yield* flushEach(top, paths.slice(at, at + OPEN_AT_ONCE), Flag.DataSync);
  // On macOS those reached only the drive's cache, which one full flush empties.
  if (process.platform === 'darwin' && paths.length > 0) yield* flushEach(top, ['.'], 0);
}

/** Returns once all beneath `top` is on stable storage. */
export function* flushTree(top: Guard): Task<void> {
  // The rest need not be listed once the whole volume is to be flushed.
  let room = process.platform === 'linux' ? FEW_ENTRIES : Infinity;
  const entries = yield* listTree(top, {
    keep: ({ type }) => (type === 'f' || type === 'd') && room-- > 0,
    unlisted() {},
  });
  yield* flushPaths(top, ['.', ...entries.map(({ path }) => path)]);
}
