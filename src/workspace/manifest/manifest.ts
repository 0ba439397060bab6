// From the argument of `create` to what manifest.json holds, and from that to a root's rules.
import { randomBytes } from 'node:crypto';
import { hasCode } from '../../errors.js';
import { bytesOf } from '../../files/content.js';
import { fold } from '../../guard/pattern.js';
import { compileRule, compileRules, type RootOptions } from '../../guard/rules.js';
import { Scope } from '../../guard/scope.js';
import { RESERVED_NAMES } from '../../guard/temporary.js';
import { milliseconds } from '../../store/duration.js';
import { check, fits, idSchema, invalidManifest, manifestSchema } from './schema.js';
import type { InputSource, Manifest, PinnedManifest } from './types.js';

const LONGEST_NAME = 200;
const TOP_NAMES = ['inputs', 'work', 'outputs', 'manifest.json', 'state.json'];
export const DEFAULT_MAX_CHECKPOINTS = 100;

/** Twenty random hex digits. */
export function newKey(): string {
  return randomBytes(10).toString('hex');
}

function isShort(name: string): boolean {
  return name.isWellFormed() && Buffer.byteLength(name) <= LONGEST_NAME;
}

export function newId(): string {
  return `run-${newKey().slice(0, 12)}`;
}

export function isId(id: unknown): id is string {
  return fits(idSchema, id) && isShort(id as string);
}

/** The rules of `ws.root`. */
export function rulesOf(manifest: PinnedManifest): RootOptions {
  return {
    writable: manifest.writable,
    readOnly: [...(manifest.allowGitWrites ? [] : ['.git']), ...manifest.readOnly],
    deny: ['/state.json', ...manifest.deny],
  };
}

/** The `.git` directories that the editable copies were given, relative to the run. */
export function pinnedGitDirs({ inputs }: PinnedManifest): string[] {
  return Object.entries(inputs).flatMap(([name, { editable, repositories = [] }]) =>
    editable
      ? repositories.map((path) => ['work', name, path, '.git'].filter(Boolean).join('/'))
      : [],
  );
}

/** What these rules alone say of a run's directory. */
export function scopeWithoutReserved(options: RootOptions): Scope {
  const { rules, writable } = compileRules(options, 'create', '');
  return Scope.free.narrow(rules, writable);
}

/** What these rules, and the names that every root reserves, say of a run's directory. */
export function scopeOf({ deny = [], ...others }: RootOptions): Scope {
  return scopeWithoutReserved({ ...others, deny: [...deny, ...RESERVED_NAMES] });
}

/** Whether a path lies at or beneath a match. Case matters, and globs are anchored at the top. */
export function coverOf(globs: readonly string[]): (path: string) => boolean {
  const rules = globs.map((glob) => compileRule('writable', glob, globs));
  const scope = Scope.free.narrow(rules, globs);
  return (path) => scope.at(path).isWritable;
}

function checkGlobs(key: string, globs: readonly string[]): void {
  try {
    for (const glob of globs) compileRule('deny', glob, globs);
  } catch (error) {
    if (!hasCode(error, 'invalid_option')) throw error;
    const fault = (error as Error).message.replace(/^The deny rule (.*)\.$/s, '$1');
    throw invalidManifest(key, `has a bad glob: ${fault}`);
  }
}

/** Refuses a rule that is anchored at a name which no run has, and so would protect nothing. */
function checkAnchors(
  key: string,
  globs: readonly string[],
  inputs: Manifest['inputs'] = {},
): void {
  for (const glob of globs) {
    const scope = Scope.free.narrow([compileRule('deny', glob, globs)]);
    const applies = (name: string): unknown =>
      scope.at(name).denied ?? scope.at(name).ruleMissingFrom();
    if (TOP_NAMES.some(applies)) continue;
    const names = Object.keys(inputs);
    const named = names.find((name) => `${glob}/`.startsWith(`/${name}/`));
    const name = named ?? names.find((each) => inputs[each]?.editable) ?? names[0];
    const part = name === undefined || inputs[name]?.editable ? 'work' : 'inputs';
    const meant = `/${part}${named || name === undefined ? '' : `/${name}`}${glob}`;
    const fault = `has the rule ${JSON.stringify(glob)}, which protects nothing, since "/" is the run's directory. Write ${JSON.stringify(meant)}, or ${JSON.stringify(glob.slice(1))} for any depth`;
    throw invalidManifest(key, fault);
  }
}

function durationOf(manifest: Manifest, key: 'timeout' | 'keep' | 'retain'): number | null {
  if (manifest[key] === undefined) return null;
  const ms = milliseconds(manifest[key]);
  if (ms === undefined) throw invalidManifest(key, 'must be at most a hundred years');
  return ms;
}

export function checkSource(key: string, { data, from }: InputSource): void {
  if ((data === undefined) === (from === undefined))
    throw invalidManifest(key, 'must have either "data" or "from"');
  if (data !== undefined && !bytesOf(data) && !(Symbol.asyncIterator in Object(data))) {
    const fault = 'must be text, bytes or a stream; pass an object through JSON.stringify';
    throw invalidManifest(`${key}.data`, fault);
  }
}

/** Checks a manifest and fills in its defaults. The result has no inputs until they are pinned. */
export function resolveManifest(given: Manifest): PinnedManifest {
  check(manifestSchema, given);
  const manifest: PinnedManifest = {
    format: 2,
    id: given.id ?? newId(),
    owner: given.owner ?? null,
    inputs: {},
    outputs: structuredClone(given.outputs ?? {}),
    writable: [...(given.writable ?? ['work', 'outputs'])],
    readOnly: [...(given.readOnly ?? [])],
    deny: [...(given.deny ?? [])],
    allowGitWrites: given.allowGitWrites ?? false,
    timeout: durationOf(given, 'timeout'),
    keep: durationOf(given, 'keep') ?? (milliseconds('1d') as number),
    retain: durationOf(given, 'retain'),
    ...(given.limits && { limits: { ...given.limits } }),
    ...(given.journal && { journal: given.journal }),
    maxBytes: given.maxBytes ?? 32 * 2 ** 30,
    maxEntries: given.maxEntries ?? 2_000_000,
    maxCheckpoints: given.maxCheckpoints ?? DEFAULT_MAX_CHECKPOINTS,
  };
  const tooLong = `must be a name of at most ${LONGEST_NAME} bytes of UTF-8`;
  if (!isShort(manifest.id)) throw invalidManifest('id', tooLong);
  for (const key of ['writable', 'readOnly', 'deny'] as const) checkGlobs(key, manifest[key]);
  for (const key of ['readOnly', 'deny'] as const) checkAnchors(key, manifest[key], given.inputs);
  for (const glob of Object.keys(manifest.outputs)) checkGlobs(`outputs.${glob}`, [glob]);

  const scope = scopeOf(rulesOf(manifest));
  const taken = new Set<string>();
  for (const [name, input] of Object.entries(given.inputs ?? {})) {
    const key = `inputs.${name}`;
    checkSource(key, input);
    if (!isShort(name)) throw invalidManifest(key, tooLong);
    if (Array.isArray(input.ignore)) checkGlobs(`${key}.ignore`, input.ignore);
    const { denied } = scope.at(`inputs/${name}`);
    if (denied) throw invalidManifest(key, `is denied by the rule "${denied.glob}"`);
    const folded = fold(name).toLowerCase();
    if (taken.has(folded))
      throw invalidManifest(key, 'differs from another input only in case or Unicode form');
    taken.add(folded);
  }
  return manifest;
}
