// Checking what callers pass to `write`, `edit` and `extract`.
import { RootguardError } from '../errors.js';
import { checkOptions, invalidOption } from '../options.js';
import type { Edit } from '../text/splice.js';

type Kind = [isValid: (value: unknown) => boolean, wanted: string];

const FLAG: Kind = [(value) => typeof value === 'boolean', 'true or false'];
const AMOUNT: Kind = [
  (value) => (Number.isInteger(value) && (value as number) >= 0) || value === Infinity,
  'a whole number, 0 or more',
];
const VERSION: Kind = [(value) => typeof value === 'string', 'the version that a read gave'];
const KINDS = {
  write: {
    ifVersion: [(value) => value === null || VERSION[0](value), `${VERSION[1]}, or null`],
    maxBytes: AMOUNT,
    durable: FLAG,
    mode: [(value) => value === ((value as number) & 0o777), 'a number from 0 to 0o777'],
    lockTimeout: AMOUNT,
  },
  edit: { ifVersion: VERSION, dryRun: FLAG, durable: FLAG, lockTimeout: AMOUNT },
  extract: {
    maxBytes: AMOUNT,
    maxEntries: AMOUNT,
    strip: AMOUNT,
    overwrite: FLAG,
  },
} satisfies Record<string, Record<string, Kind>>;

/** A checked copy, which the caller can no longer change. */
export function toOptions<T extends object>(call: keyof typeof KINDS, options: T | undefined): T {
  const copy: Record<string, unknown> = {};
  if (options === undefined || options === null) return copy as T;
  const kinds: Record<string, Kind> = KINDS[call];
  checkOptions(options, Object.keys(kinds), call);
  for (const key in options) {
    const [isValid, wanted] = kinds[key] as Kind;
    copy[key] = options[key];
    if (copy[key] !== undefined && !isValid(copy[key])) throw invalidOption(key, wanted);
  }
  return copy as T;
}

export function toEdits(edits: unknown): Edit[] {
  if (!Array.isArray(edits))
    throw new RootguardError('invalid_option', 'edit takes an array of { oldText, newText, all }.');
  return Array.from(edits, (edit, index) => {
    checkOptions(edit ?? null, ['oldText', 'newText', 'all'], `Edit ${index + 1}`);
    const { oldText, newText, all } = edit;
    const isText = (text: unknown): boolean => typeof text === 'string' && text.isWellFormed();
    if (!isText(oldText) || oldText === '')
      throw invalidOption('oldText', 'a string that is not empty and has no lone surrogate');
    if (!isText(newText)) throw invalidOption('newText', 'a string that has no lone surrogate');
    if (all !== undefined && !FLAG[0](all)) throw invalidOption('all', FLAG[1]);
    return { oldText, newText, all };
  });
}

export function toEncoding(encoding: unknown): BufferEncoding | undefined {
  if (encoding === undefined || encoding === null) return undefined;
  if (typeof encoding === 'string' && Buffer.isEncoding(encoding)) return encoding;
  throw invalidOption('encoding', 'the name of an encoding, such as "utf8"');
}
