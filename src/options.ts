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

/** Checks that `options` is absent, or an object with no key outside `known`. */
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
