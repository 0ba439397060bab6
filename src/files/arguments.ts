// Checking what callers pass to `write`, `edit` and `extract`.
import { RootguardError } from '../errors.js';
import { AMOUNT, BOOLEAN, isObject, kind, oneOf, readOptions, required } from '../options.js';
import type { Edit } from '../text/splice.js';

const isText = (value: unknown): boolean => typeof value === 'string' && value.isWellFormed();
const VERSION = kind('the version that a read gave', (value) => typeof value === 'string');
const ENCODING = kind(
  'the name of an encoding, such as "utf8"',
  (value) => typeof value === 'string',
);
const OPTIONS = {
  write: {
    ifVersion: kind(
      `${VERSION.wanted}, or null`,
      (value) => value === null || VERSION.accepts(value),
    ),
    maxBytes: AMOUNT,
    durable: BOOLEAN,
    mode: kind('a number from 0 to 0o777', (value) => value === ((value as number) & 0o777)),
    lockTimeout: AMOUNT,
    encoding: ENCODING,
  },
  edit: {
    ifVersion: VERSION,
    dryRun: BOOLEAN,
    durable: BOOLEAN,
    lockTimeout: AMOUNT,
    encoding: ENCODING,
  },
  extract: {
    maxBytes: AMOUNT,
    maxEntries: AMOUNT,
    strip: AMOUNT,
    overwrite: BOOLEAN,
    unsafe: oneOf('refuse', 'skip'),
    encoding: ENCODING,
  },
};
const EDIT = {
  oldText: required(
    kind(
      'a string that is not empty and has no lone surrogate',
      (text) => isText(text) && text !== '',
    ),
  ),
  newText: required(kind('a string that has no lone surrogate', isText)),
  all: BOOLEAN,
};

/** A checked copy, which the caller can no longer change. */
export function toOptions<T extends object>(call: keyof typeof OPTIONS, options: T | undefined): T {
  return options === undefined || options === null
    ? ({} as T)
    : readOptions(options, OPTIONS[call], call);
}

export function toEdits(edits: unknown): Edit[] {
  if (!Array.isArray(edits))
    throw new RootguardError('invalid_option', 'edit takes an array of { oldText, newText, all }.');
  return Array.from(edits, (edit, index) => readOptions(edit ?? null, EDIT, `Edit ${index + 1}`));
}

/** `read` takes the name of an encoding, or options that hold one, as Node's `readFile` does. */
export function toEncoding(given: unknown): string | undefined {
  const options = isObject(given) ? given : { encoding: given ?? undefined };
  return readOptions(options, { encoding: ENCODING }, 'read').encoding as string | undefined;
}
