import { Flag } from '../native/table.js';

/** How a call opens or changes its entry, and the conditions under which it does so. */
export interface Flags {
  read?: boolean | undefined;
  write?: boolean | undefined;
  append?: boolean | undefined;
  create?: boolean | undefined;
  /** Never replace an entry: for creating, copying and renaming. */
  exclusive?: boolean | undefined;
  /** Applied only after every condition has held. */
  truncate?: boolean | undefined;
  sync?: boolean | undefined;
  dataSync?: boolean | undefined;
  /** The entry must be a directory (ENOTDIR). */
  directory?: boolean | undefined;
  /** The entry must not be a directory (EISDIR). */
  file?: boolean | undefined;
  /** The file must have no other hard link. */
  singleLink?: boolean | undefined;
  /** A link in the last name is the entry itself, as for lstat. Opening it is ELOOP. */
  noFollow?: boolean | undefined;
  /** No mount may be entered (EXDEV). */
  sameMount?: boolean | undefined;
  /** Flush what was written to stable storage. */
  durable?: boolean | undefined;
  /** A copy must share its source's blocks, or fail. */
  clone?: boolean | undefined;
  /** A copy takes its source's times. */
  keepTimes?: boolean | undefined;
}

const BITS: Record<keyof Flags, number> = {
  read: Flag.Read,
  write: Flag.Write,
  append: Flag.Append,
  create: Flag.Create,
  exclusive: Flag.Exclusive,
  truncate: Flag.Truncate,
  sync: Flag.Sync,
  dataSync: Flag.DataSync,
  directory: Flag.Directory,
  file: Flag.File,
  singleLink: Flag.SingleLink,
  noFollow: Flag.Itself,
  sameMount: Flag.SameMount,
  durable: Flag.Durable,
  clone: Flag.Clone,
  keepTimes: Flag.KeepTimes,
};

/** Flags, or the addon's own bits, which only guard/ and tree/ can spell. */
export type AnyFlags = Flags | number;

export function bitsOf(flags: AnyFlags | undefined): number {
  if (typeof flags !== 'object') return flags ?? 0;
  let bits = 0;
  for (const name in flags) if (flags[name as keyof Flags]) bits |= BITS[name as keyof Flags];
  return bits;
}
