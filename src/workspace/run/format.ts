// Every stored document is JSON with a format version.
import { RootguardError } from '../../errors.js';

/** The format that is written. Every earlier one is still read. */
export const FORMAT = 2;
export type Format = 1 | 2;

export function corrupt(message: string, details?: Record<string, unknown>): RootguardError {
  return new RootguardError('corrupt', message, details);
}

/** `what` names the document in errors, and `isWhole` says whether it has what its readers need. */
export function parseStored<T>(text: string, what: string, isWhole: (found: T) => boolean): T {
  let found: (T & { format?: unknown }) | null;
  try {
    found = JSON.parse(text);
  } catch (cause) {
    throw corrupt(`${what} is damaged: it is not JSON.`, { cause });
  }
  const format = found?.format;
  if (typeof format === 'number' && format > FORMAT) {
    const message = `${what} has format ${format}, and this release reads formats up to ${FORMAT}. Upgrade rootguard.`;
    throw new RootguardError('unsupported_format', message, { format });
  }
  if (!found || (format !== 1 && format !== FORMAT) || !isWhole(found))
    throw corrupt(`${what} is damaged: a field is missing or wrong.`);
  return found;
}

export function toStored(document: object): string {
  return `${JSON.stringify(document, null, 2)}\n`;
}

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}
