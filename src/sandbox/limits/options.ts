import { kind } from '../../options.js';

/** Bounds on commands, taken together. Passing one ends them. */
export interface Limits {
  /** Bytes of memory that they hold. */
  memory?: number | undefined;
  /** How many processes they have at one time. */
  processes?: number | undefined;
  /** Bytes that they add to the directories that they can change. */
  disk?: number | undefined;
}

/** The limit that ended a command. */
export type LimitName = keyof Limits;

const isPositive = (value: unknown): boolean => Number.isSafeInteger(value) && Number(value) > 0;
const BYTES = kind('a whole number of bytes, 1 or more', isPositive);
export const LIMITS = {
  memory: BYTES,
  processes: kind('a whole number, 1 or more', isPositive),
  disk: BYTES,
};
