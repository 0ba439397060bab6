import { nodeFs } from '../native/node-fs.js';
import { Flag } from '../native/table.js';
import { wrongValue } from './argument-errors.js';
import { INT32_MAX, toInteger } from './arguments.js';

const { constants } = nodeFs;
const { Read, Write, Create, Truncate, Append, Exclusive, Sync } = Flag;

const LETTERS = new Map<unknown, number>();
for (const [spellings, flags] of [
  ['r', Read],
  ['rs sr', Read | Sync],
  ['w', Write | Create | Truncate],
  ['wx xw', Write | Create | Truncate | Exclusive],
  ['a', Write | Create | Append],
  ['ax xa', Write | Create | Append | Exclusive],
  ['as sa', Write | Create | Append | Sync],
] as const) {
  for (const letters of spellings.split(' '))
    LETTERS.set(letters, flags).set(`${letters}+`, flags | Read | Write);
}

// The bits that are left out only tune caching, or would open something that is not a file.
const BITS: [bit: number | undefined, flag: number][] = [
  [constants.O_CREAT, Create],
  [constants.O_EXCL, Exclusive],
  [constants.O_TRUNC, Truncate],
  [constants.O_APPEND, Append],
  [constants.O_SYNC, Sync],
  [constants.O_DSYNC, Flag.DataSync],
  [constants.O_DIRECTORY, Flag.Directory],
  [constants.O_NOFOLLOW, Flag.Itself],
];

/** Node's `flags` argument as the addon's flags. */
export function toFlags(value: unknown): number {
  if (value === undefined || value === null) return Read;
  if (typeof value !== 'number') {
    const flags = LETTERS.get(value);
    if (flags === undefined) throw wrongValue('flags', value);
    return flags;
  }
  const bits = toInteger(value, 'flags', -INT32_MAX - 1, INT32_MAX);
  let flags = bits & constants.O_RDWR ? Read | Write : bits & constants.O_WRONLY ? Write : Read;
  for (const [bit, flag] of BITS) if (bit && (bits & bit) === bit) flags |= flag;
  // O_EXCL means nothing without O_CREAT.
  return flags & Create ? flags : flags & ~Exclusive;
}
