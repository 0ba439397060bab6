// The files that hold a repository's objects: loose ones, and packs with their indexes.
import type { Guard } from '../guard/guard.js';
import type { Task } from '../native/task.js';
import { type Measured, measure } from '../tree/hash.js';
import { listTree, type TreeEntry } from '../tree/list.js';
import type { EntryFilter } from '../tree/survey.js';

const OBJECT_FILE = /^(?:[\da-f]{2}(?:\/[\da-f]{38,62})?|pack(?:\/[^/.]+\.(?:pack|idx))?)$/;

const isObjectFile: EntryFilter = ({ path, type }) =>
  OBJECT_FILE.test(path) && type === (path.includes('/') ? 'f' : 'd');

/** Whether git can be pointed at this directory: it holds no link to follow and no FIFO to wait on. */
export function* hasPlainObjects(objects: Guard): Task<boolean> {
  const odd = yield* listTree(objects, { keep: ({ type }) => type !== 'f' });
  return odd.every(({ type }) => type === 'd');
}

export function nameObjects(objects: Guard): Task<TreeEntry[]> {
  return listTree(objects, { keep: isObjectFile });
}

export function* listObjects(objects: Guard): Task<Measured[]> {
  return yield* measure(objects, yield* nameObjects(objects));
}
