// The one description of a manifest: a JSON Schema, and a check of a value against it.
import { RootguardError } from '../../errors.js';
import { checkOptions } from '../../options.js';
import { DURATION } from '../../store/duration.js';

/** The part of JSON Schema that is used here. `title` completes "must be …". */
export interface Schema {
  title: string;
  description?: string;
  type?: 'object' | 'array' | 'string' | 'boolean' | 'integer' | 'number';
  enum?: string[];
  pattern?: string;
  minimum?: number;
  items?: Schema;
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  propertyNames?: Schema;
  additionalProperties?: Schema | false;
}

const anyCase = (text: string): string =>
  text.replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
const DEVICE = `(?:${anyCase('con|prn|aux|nul|(?:com|lpt)')}[0-9¹²³]) *(?:\\.|$)`;
const portable = (not: string): string =>
  `^(?!${not}|${DEVICE})[^\\u0000-\\u001f\\u007f/\\\\:*?"<>|]{1,200}(?<![. ])$`;
const PORTABLE = 'one file name that every system allows, without / \\ : * ? " < > |';

const text: Schema = { title: 'a string', type: 'string' };
const flag: Schema = { title: 'true or false', type: 'boolean' };
const count: Schema = { title: 'a whole number, zero or more', type: 'integer', minimum: 0 };
const positive: Schema = { title: 'a whole number, 1 or more', type: 'integer', minimum: 1 };
const globs: Schema = { title: 'a list of globs, such as ["*.pem"]', type: 'array', items: text };
const duration: Schema = {
  title: 'a duration such as "90s", "30m", "12h" or "7d", or a number of milliseconds',
  anyOf: [
    { ...text, pattern: DURATION.source },
    { title: 'milliseconds', type: 'number', minimum: 0 },
  ],
};
const described = (schema: Schema, description: string): Schema => ({ ...schema, description });
const fields = (properties: Record<string, Schema>): Schema => ({
  title: `an object with any of: ${Object.keys(properties).join(', ')}`,
  type: 'object',
  properties,
  additionalProperties: false,
});

export const idSchema: Schema = {
  title: `${PORTABLE}, and not starting with a dot`,
  type: 'string',
  pattern: portable('\\.'),
};

const source = {
  data: { title: 'text, bytes or a stream', description: 'The content itself.' },
  from: described({ ...text, title: 'a path', pattern: '^[^\\u0000]+$' }, 'A file or directory.'),
  version: described(
    { title: 'a string or a number', anyOf: [text, { title: 'a number', type: 'number' }] },
    'Your own name for this state of the source. Default: its SHA-256.',
  ),
};

export const sourceSchema = fields(source);

const extraction = fields({
  unsafe: described(
    { title: '"refuse" or "skip"', enum: ['refuse', 'skip'] },
    '"skip" leaves unsafe entries out, and lists them on the pin. Default: "refuse".',
  ),
  encoding: described(text, 'The encoding of the names in a zip, such as "cp932".'),
});

const input = fields({
  ...source,
  freshness: described(
    { title: '"snapshot" or "latest"', enum: ['snapshot', 'latest'] },
    '"latest" refuses to deliver once the source has moved on. Default: "snapshot".',
  ),
  extract: described(
    { title: 'true, false, or an object with any of: unsafe, encoding', anyOf: [flag, extraction] },
    'The source is a tar or a zip, to be pinned as a directory.',
  ),
  editable: described(flag, 'Also copy it to work/NAME, where it can be changed.'),
  ignore: described(
    { title: '"git" or a list of globs', anyOf: [{ title: '"git"', enum: ['git'] }, globs] },
    'What to leave out of the pin. An editable copy still gets it.',
  ),
  secrets: described(flag, 'Also copy ignored files called .env or .env.*.'),
  gitHistory: described(
    flag,
    'Whether its repository keeps its history. Default: unless that holds a denied name.',
  ),
  gitDirs: described(
    { title: 'a list of paths', type: 'array', items: source.from },
    'Directories outside the source that its .git may lead to.',
  ),
});

const output = fields({
  type: described(
    {
      ...text,
      title: 'a media type, such as "text/csv"',
      pattern: '^[\\w.+-]+/[\\w.+-]+( *;[ -~]*)?$',
    },
    'JSON must parse, and common binary types must carry their signature.',
  ),
  maxBytes: described(count, 'The most bytes of each file.'),
  required: described(flag, 'Whether at least one file must match. Default: true.'),
});

/** The argument of `create`, as JSON Schema. */
export const manifestSchema = fields({
  id: described(idSchema, 'The name of the run. Default: a random one.'),
  owner: described(text, 'Whose run it is.'),
  inputs: {
    title: 'an object that maps names to inputs',
    description: 'Pinned, read-only, at inputs/NAME. Each has "data" or "from".',
    type: 'object',
    propertyNames: { ...text, title: PORTABLE, pattern: portable(anyCase('\\.rootguard')) },
    additionalProperties: input,
  },
  outputs: {
    title: 'an object that maps names or globs to their conditions, such as { "report.md": {} }',
    description: 'What may be delivered, relative to outputs/.',
    type: 'object',
    propertyNames: {
      ...text,
      title: 'a path relative to outputs/, with no empty name, "." or ".."',
      pattern: '^(?!(?:.*/)?\\.{0,2}(?:/|$))',
    },
    additionalProperties: output,
  },
  writable: described(
    {
      ...globs,
      items: {
        ...text,
        title: 'a glob that starts with "work" or "outputs"',
        pattern: '^(?:\\.?/)?(?:work|outputs)(?:/|$)',
      },
    },
    'Narrows what can be changed. Default: work and outputs.',
  ),
  readOnly: described(globs, 'Can be read but not changed.'),
  deny: described(globs, 'Never pinned, seen, delivered, applied or checkpointed.'),
  allowGitWrites: described(flag, 'Lets the agent use the repositories of editable inputs freely.'),
  timeout: described(duration, 'How long the run may last. Default: no limit.'),
  keep: described(duration, 'How long the directory of a stopped run stays. Default: 1d.'),
  retain: described(duration, 'How long stored things stay. Default: 30d for a delivery.'),
  limits: described(
    fields({
      memory: described(positive, 'Bytes of memory that they hold.'),
      processes: described(positive, 'How many processes they have at one time.'),
      disk: described(positive, 'Bytes that they add to the directories that they can change.'),
    }),
    "Bounds the run's commands together. Passing one ends them.",
  ),
  journal: described({ title: '"reads"', enum: ['reads'] }, 'Also record each file that is read.'),
  maxBytes: described(count, 'The most bytes in one pin, delivery or checkpoint.'),
  maxEntries: described(count, 'The most entries in one pin, delivery or checkpoint.'),
  maxCheckpoints: described(positive, 'How many checkpoints the run keeps. Default: 100.'),
});

/** `key` is the dotted path of the value, and `fault` follows it in the message. */
export function invalidManifest(key: string, fault: string): RootguardError {
  const subject = key === '' ? 'The manifest' : `In the manifest, ${JSON.stringify(key)}`;
  return new RootguardError('invalid_manifest', `${subject} ${fault}.`, { key });
}

function hasType(type: Schema['type'], value: unknown): boolean {
  if (type === 'array') return Array.isArray(value);
  if (type === 'integer') return Number.isSafeInteger(value);
  if (type === 'number') return Number.isFinite(value);
  if (type === 'object') return Object.prototype.toString.call(value) === '[object Object]';
  return type === undefined || typeof value === type;
}

const patterns = new Map<string, RegExp>();

/** Whether the value itself fits, whatever its properties hold. */
export function fits(schema: Schema, value: unknown): boolean {
  const { anyOf, pattern, minimum, items } = schema;
  if (!hasType(schema.type, value) || schema.enum?.includes(value as string) === false)
    return false;
  if (pattern && !patterns.has(pattern)) patterns.set(pattern, new RegExp(pattern));
  return (
    (!anyOf || anyOf.some((choice) => fits(choice, value))) &&
    (!pattern || (patterns.get(pattern) as RegExp).test(value as string)) &&
    (minimum === undefined || (value as number) >= minimum) &&
    (!items || Array.from(value as unknown[]).every((item) => fits(items, item)))
  );
}

/** Throws `invalid_manifest` for the first key that does not fit. */
export function check(schema: Schema, value: unknown, at = ''): void {
  const { properties, propertyNames, items } = schema;
  if (items && Array.isArray(value))
    for (const [i, item] of value.entries()) check(items, item, `${at}.${i}`);
  if (!fits(schema, value)) throw invalidManifest(at, `must be ${schema.title}`);
  const chosen = schema.anyOf?.find((each) => fits(each, value));
  if (chosen) check(chosen, value, at);
  if (schema.type !== 'object') return;
  const where = at === '' ? 'The manifest' : `The manifest's ${JSON.stringify(at)}`;
  if (properties) checkOptions(value, Object.keys(properties), where, 'invalid_manifest');
  for (const [name, inner] of Object.entries(value as object)) {
    const key = at === '' ? name : `${at}.${name}`;
    if (propertyNames && !fits(propertyNames, name))
      throw invalidManifest(key, `has a bad name: it must be ${propertyNames.title}`);
    if (!properties) check(schema.additionalProperties as Schema, inner, key);
    else if (inner !== undefined) check(properties[name] as Schema, inner, key);
  }
}
