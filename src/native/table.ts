// The addon's operation table, as native/operations.h, request.h and outcome.h declare it.

declare const opaque: unique symbol;

/** An open file or directory. It closes when it is collected or its thread ends, at the latest. */
export interface Handle {
  readonly [opaque]: true;
}

/** Where it says "stat", the operation also fills a stat record. */
export const Op = {
  /** `path` is absolute and trusted -> handle; field 0 of the record is 1 where openat2 runs. */
  openRoot: 0,
  /** x: mode -> handle, stat. With neither Read nor Write: a directory, only to resolve from. */
  open: 1,
  close: 2,
  /** Drops the handle and leaves its descriptor open. */
  disown: 3,
  /** -> the descriptor as Node's own calls take it. */
  descriptor: 4,
  /** Never waits -> 1 if the lock was taken, 0 if it is held elsewhere. Closing releases it. */
  lock: 5,
  /** x: position, data: the buffer to fill -> count, short only at the end of the file. */
  read: 6,
  /** x: position or -1, data -> count, which is all of it. */
  write: 7,
  /**
   * On Linux, SameMount flushes the whole volume. On macOS, DataSync stops at the drive's cache,
   * which one later sync without it empties.
   */
  sync: 8,
  /** x: most bytes (EFBIG), data: a sieve -> bytes (or their count, if they fail it), stat. */
  readFile: 9,
  /** x: mode, data. */
  writeFile: 10,
  /** x: most bytes (EFBIG), y: 1 if the source must have a single link -> count, source's stat. */
  copyFile: 11,
  /** -> stat. */
  stat: 12,
  /** The record gets type, bsize, blocks, bfree, bavail, files, ffree and frsize. */
  statfs: 13,
  /** x: mode. */
  access: 14,
  /** -> bytes. */
  readlink: 15,
  /** -> bytes, as native/listing.h lays them out. */
  list: 16,
  /** x: mode. */
  chmod: 17,
  /** x: uid, y: gid. */
  chown: 18,
  /** x: atime, y: mtime, in seconds. */
  utimes: 19,
  /** x: mode. */
  mkdir: 20,
  /** x: mode, y: how many last names may be made -> how many names from the first made to the end. */
  mkdirs: 21,
  rmdir: 22,
  unlink: 23,
  rename: 24,
  link: 25,
  /** data: what the link says. Windows: Flag.Directory if it leads to one; x: 1 for a junction. */
  symlink: 26,
  /** Linux and Windows: gives the second handle's file the access control list of the entry. */
  copyAccess: 27,
  /**
   * data: the directory's last scan -> 0 if nothing has changed, or else bytes as native/scan.cc
   * lays them out. x: the volume's time in seconds, y: a time before any live memory map was made.
   */
  scan: 28,
} as const;

export const Flag = {
  Read: 1 << 0,
  Write: 1 << 1,
  Append: 1 << 2,
  Create: 1 << 3,
  /** Never replace: for create, copy and rename. */
  Exclusive: 1 << 4,
  /** Applied only after every condition has held. */
  Truncate: 1 << 5,
  Sync: 1 << 6,
  DataSync: 1 << 7,
  /** Condition: a directory (ENOTDIR). For rename and link, the source. */
  Directory: 1 << 8,
  /** Condition: not a directory (EISDIR). For rename and link, nor a link (Stop.NotFile). */
  File: 1 << 9,
  /** Condition: the file has no other name (Stop.HardLink). */
  SingleLink: 1 << 10,
  /** A link in the last name is the entry itself, and no reason to stop. Opening it is ELOOP. */
  Itself: 1 << 11,
  /** Condition: no mount is entered (EXDEV). */
  SameMount: 1 << 12,
  /** Flush what was written to stable storage. */
  Durable: 1 << 13,
  /** Bytes may come back as a string, if they are all ASCII. */
  Text: 1 << 14,
  /** A copy must share its source's blocks, or fail. */
  Clone: 1 << 15,
  /** A copy takes its source's times. */
  KeepTimes: 1 << 16,
  /** openRoot: use the walk even where openat2 works. */
  Walk: 1 << 17,
  /** Never try this request, or any on this root, on the event loop. */
  PoolOnly: 1 << 18,
  /** lock: share it with other such holders. */
  Shared: 1 << 19,
} as const;

/** Failures that are the addon's own. Any other negative result is libuv's error number. */
export const Stop = {
  Link: -10001,
  SpecialFile: -10002,
  HardLink: -10003,
  NotFile: -10004,
  Unclean: -10005,
  Closed: -10006,
  NoMemory: -10007,
  WouldBlock: -10008,
} as const;

export type Operation = (typeof Op)[keyof typeof Op];

/** A path as the addon takes it: see `toNative`. Empty means the handle itself. */
export type NativePath = string | Uint8Array;

export type Request = readonly [
  operation: Operation,
  handle: Handle | undefined,
  path?: NativePath,
  flags?: number,
  x?: number,
  y?: number,
  dataOrSecond?: string | Uint8Array | Handle,
  secondPath?: NativePath,
];

/** The addon met a link: how many names follow it, what it says, and which path it is in. */
export type LinkStop = [after: number, says: string | Buffer, inSecond: 0 | 1];

export type Result = number | string | Buffer | Handle | LinkStop;

export function isLink(result: Result): result is LinkStop {
  return Array.isArray(result);
}

export function isFailure(result: Result): result is number {
  return typeof result === 'number' && result < 0;
}
