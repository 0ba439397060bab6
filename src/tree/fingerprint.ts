import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { toNative } from '../native/names.js';
import type { Task } from '../native/task.js';
import { inDirectory, reclaimAlong, typeAt } from './entry.js';
import type { EntryFilter } from './survey.js';
import { survey } from './survey.js';

const { createHash } = process.getBuiltinModule('node:crypto');

function* ofEntries(top: Guard, keep: EntryFilter | undefined): Task<string> {
  // This makes the files readable now, since doing so later would change their times.
  const files = (yield* survey(top, { keep, mount() {} })).filter(({ type }) => type !== 'd');
  const digest = createHash('sha256');
  yield* direct.each(
    files,
    ({ path }) => direct.stat(top, path, { noFollow: true }),
    ({ path }, stats) => {
      if (failed(stats) && !stats.isMissing) throw stats.toError();
      const facts = failed(stats) ? [] : [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs];
      digest.update(toNative(`${facts} ${path}\0`));
    },
  );
  return digest.digest('hex');
}

/**
 * Stands for the stat data of the files at or beneath a clean path. It differs once one has been
 * saved, made or removed, and stays when the whole is renamed.
 */
export function* fingerprint(guard: Guard, path: string, keep?: EntryFilter): Task<string> {
  yield* reclaimAlong(guard, path);
  const type = yield* typeAt(guard, path);
  if (type === 'd') return yield* inDirectory(guard, path, (top) => ofEntries(top, keep));
  if (type === undefined) return '';
  const { ino, size, mtimeMs } = yield* direct.stat(guard, path, { noFollow: true }).run();
  return `${[ino, size, mtimeMs]}`;
}
