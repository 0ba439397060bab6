import { open } from '../guard/contents.js';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Flags } from '../guard/flags.js';
import type { Guard } from '../guard/guard.js';
import { OpenFile } from '../guard/open-file.js';
import type { Task } from '../native/task.js';
import { listTree } from './list.js';

// Up to this many, flushing each entry is quicker than waiting for all else on the volume too.
export const FEW_ENTRIES = 200;
const OPEN_AT_ONCE = 32;

// Modes may shut us out, and some disks cannot flush a directory.
const HARMLESS = ['ENOENT', 'EACCES', 'EPERM', 'EINVAL', 'ENOTSUP'];

function* flushEach(top: Guard, paths: readonly string[], flags?: Flags): Task<void> {
  const opened = yield* direct.attemptAll(
    paths.map((path) => direct.open(top, path, { read: true, noFollow: true })),
  );
  const files = opened.filter((file) => file instanceof OpenFile);
  const flushed = yield* direct.attemptAll(files.map((file) => direct.sync(file, flags)));
  yield* direct.attemptAll(files.map(direct.close));
  for (const outcome of [...opened, ...flushed])
    if (failed(outcome) && !HARMLESS.includes(outcome.code)) throw outcome.toError();
}

/** Returns once these files and directories are on stable storage. One that has gone is no error. */
export function* flushPaths(top: Guard, paths: readonly string[]): Task<void> {
  if (process.platform === 'linux' && paths.length > FEW_ENTRIES) {
    const directory = yield* open(top, '.', { read: true, directory: true });
    yield* directory.closeAfter(directory.sync({ sameMount: true }));
    return;
  }
  for (let at = 0; at < paths.length; at += OPEN_AT_ONCE)
    yield* flushEach(top, paths.slice(at, at + OPEN_AT_ONCE), { dataSync: true });
  // On macOS those reached only the drive's cache, which one full flush empties.
  if (process.platform === 'darwin' && paths.length > 0) yield* flushEach(top, ['.']);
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
