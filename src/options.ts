import { type ErrorCode, RootguardError } from './errors.js';

function distance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, i) => i);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const replace = (row[j] as number) + (a[i] === b[j] ? 0 : 1);
      next.push(Math.min(replace, (row[j + 1] as number) + 1, (next[j] as number) + 1));
    }
    row = next;
  }
  return row[b.length] as number;
}

/** The name in `known` that is spelt most like `name`. */
export function nearest(name: string, known: readonly string[]): string | undefined {
  const typed = name.slice(0, 100).toLowerCase();
  const away = (candidate: string): number => distance(typed, candidate.toLowerCase());
  return known.toSorted((a, b) => away(a) - away(b))[0];
}

/** Whether `value` is an object with keys: neither null nor an array. */
export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Checks that `options` is absent, or an object with no key outside `known`. See `readOptions`. */
export function checkOptions(
  options: unknown,
  known: readonly string[],
  where: string,
  code: ErrorCode = 'invalid_option',
): void {
  if (options === undefined) return;
  if (!isObject(options)) {
    throw new RootguardError(code, `${where} takes an object with any of: ${known.join(', ')}.`);
  }
  for (const key in options) {
    if (known.includes(key)) continue;
    const suggestion = nearest(key, known);
    const message = `${where} has no option ${JSON.stringify(key)}. Did you mean "${suggestion}"?`;
    throw new RootguardError(code, message, { key, suggestion });
  }
}

/** The error for an option whose value is wrong. `wanted` completes "must be …". */
export function invalidOption(key: string, wanted: string): RootguardError {
  return new RootguardError('invalid_option', `The option "${key}" must be ${wanted}.`, { key });
}

/** What an option may be. `wanted` completes "must be …". */
export interface Kind {
  accepts(value: unknown): boolean;
  wanted: string;
  isRequired?: boolean;
}

export function kind(wanted: string, accepts: Kind['accepts']): Kind {
  return { accepts, wanted };
}

export const BOOLEAN = kind('true or false', (value) => typeof value === 'boolean');
export const STRING = kind('a string', (value) => typeof value === 'string');
export const FUNCTION = kind('a function', (value) => typeof value === 'function');
export const SIGNAL = kind('an AbortSignal', (value) => value instanceof AbortSignal);
export const AMOUNT = kind(
  'a whole number, 0 or more',
  (value) => (Number.isInteger(value) && (value as number) >= 0) || value === Infinity,
);
/** For an option that whoever uses it checks. */
export const ANYTHING = kind('', () => true);

export function oneOf(...values: readonly string[]): Kind {
  const wanted = `one of: ${values.join(', ')}`;
  return kind(wanted, (value) => values.includes(value as string));
}

export function arrayOf(item: Kind, wanted: string): Kind {
  // Spreading turns the holes of a sparse array, which `every` would skip, into undefined.
  return kind(wanted, (value) => Array.isArray(value) && [...value].every(item.accepts));
}

export function required(optional: Kind): Kind {
  return { ...optional, isRequired: true };
}

/** Checks the options of the call `where`. Gives a shallow copy, without those that are undefined. */
export function readOptions<T extends object>(
  options: T | undefined,
  kinds: Readonly<Record<string, Kind>>,
  where: string,
): T {
  checkOptions(options, Object.keys(kinds), where);
  const copy: Record<string, unknown> = {};
  for (const [key, { accepts, wanted, isRequired }] of Object.entries(kinds)) {
    const value = options?.[key as keyof T];
    if (value === undefined ? isRequired : !accepts(value)) throw invalidOption(key, wanted);
    if (value !== undefined) copy[key] = value;
  }
  return copy as T;
}
