import type { Flags } from '../guard/flags.js';
import { nodeFs } from '../native/node-fs.js';
import { wrongValue } from './argument-errors.js';
import { INT32_MAX, toInteger } from './arguments.js';

const { constants } = nodeFs;

/** What `toFlags` gives for "r". */
export const READ: Flags = { read: true };
const WRITE: Flags = { write: true, create: true, truncate: true };
const APPEND: Flags = { write: true, create: true, append: true };

const LETTERS = new Map<unknown, Flags>();
for (const [spellings, flags] of [
  ['r', READ],
  ['rs sr', { ...READ, sync: true }],
  ['w', WRITE],
  ['wx xw', { ...WRITE, exclusive: true }],
  ['a', APPEND],
  ['ax xa', { ...APPEND, exclusive: true }],
  ['as sa', { ...APPEND, sync: true }],
] as const) {
  for (const letters of spellings.split(' '))
    LETTERS.set(letters, flags).set(`${letters}+`, { ...flags, read: true, write: true });
}

/** Reads Node's `flags` argument. */
export function toFlags(value: unknown): Flags {
  if (value === undefined || value === null) return READ;
  if (typeof value !== 'number') {
    const flags = LETTERS.get(value);
    if (flags === undefined) throw wrongValue('flags', value);
    return flags;
  }
  const bits = toInteger(value, 'flags', -INT32_MAX - 1, INT32_MAX);
  const has = (bit: number | undefined): boolean => Boolean(bit && (bits & bit) === bit);
  // The bits that are left out only tune caching, or would open something that is not a file.
  return {
    read: has(constants.O_RDWR) || !has(constants.O_WRONLY),
    write: has(constants.O_RDWR) || has(constants.O_WRONLY),
    create: has(constants.O_CREAT),
    // O_EXCL means nothing without O_CREAT.
    exclusive: has(constants.O_CREAT | constants.O_EXCL),
    truncate: has(constants.O_TRUNC),
    append: has(constants.O_APPEND),
    sync: has(constants.O_SYNC),
    dataSync: has(constants.O_DSYNC),
    directory: has(constants.O_DIRECTORY),
    noFollow: has(constants.O_NOFOLLOW),
  };
}
