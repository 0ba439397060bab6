import { invalidOption } from '../options.js';

/** Milliseconds, or a number with a unit: `'500ms'`, `'90s'`, `'30m'`, `'1.5h'`, `'7d'`, `'2w'`. */
export type Duration = number | string;

const DAY = 86_400_000;
const UNITS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: DAY, w: 7 * DAY };
const LONGEST = 36_525 * DAY;
const SHORTEST_LEASE = 100;
export const DEFAULT_LEASE = '60s';

export const DURATION = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d|w)$/;

/** Undefined unless it is a duration of at most a hundred years. */
export function milliseconds(duration: unknown): number | undefined {
  const match = typeof duration === 'string' ? DURATION.exec(duration) : null;
  const ms = match ? Number(match[1]) * UNITS[match[2] as keyof typeof UNITS] : duration;
  return typeof ms === 'number' && ms >= 0 && ms <= LONGEST ? Math.round(ms) : undefined;
}

export function leaseOf(lease: Duration = DEFAULT_LEASE): number {
  const ms = milliseconds(lease);
  if (ms === undefined || ms < SHORTEST_LEASE || ms > DAY)
    throw invalidOption('lease', 'a duration from "100ms" to "1d", such as "60s"');
  return ms;
}
