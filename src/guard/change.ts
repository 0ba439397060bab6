import { Op, type Operation } from '../native/table.js';

/** A new mode, a new owner, or new times in seconds. */
export type Change =
  { mode: number } | { uid: number; gid: number } | { atime: number; mtime: number };

export function operationOf(change: Change): [operation: Operation, x: number, y: number] {
  if ('mode' in change) return [Op.chmod, change.mode, 0];
  if ('uid' in change) return [Op.chown, change.uid, change.gid];
  return [Op.utimes, change.atime, change.mtime];
}
