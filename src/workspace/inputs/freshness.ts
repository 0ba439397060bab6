// Before a delivery: the pins are intact, and those that must be the latest still are.
import { hasCode, RootguardError } from '../../errors.js';
import { isInDotGit } from '../../git/names.js';
import { runAsync } from '../../native/task.js';
import { ANYTHING, invalidOption, readOptions } from '../../options.js';
import { digestOf, type Leaf } from '../../tree/hash.js';
import { type EntryFilter, hashTree } from '../../tree/survey.js';
import type { DeliverOptions } from '../delivery/types.js';
import type { Context } from '../run/context.js';
import type { RunDirectory } from '../run/directory.js';
import { Tracker, UNLIMITED } from '../run/tracker.js';
import type { Watch } from '../run/types.js';
import { Baseline } from './baseline.js';
import { pinnedRules } from './ignore.js';
import { admittedBy, scopeOfInput, withSource } from './source.js';

export function stale(input: string, why: string, details?: object): RootguardError {
  const message = `The input "${input}" must be the latest, but ${why}.`;
  return new RootguardError('stale_input', message, { input, ...details });
}

function movedOn(name: string, why: string, expected: string, actual: string | null): Error {
  return stale(name, `${why}. Repin it and redo the work`, { expected, actual });
}

async function compareSource(
  context: Context,
  baseline: Baseline,
  from: string,
  watch: Watch,
): Promise<void> {
  const { run, name, pin, record, leaves, directories } = baseline;
  const tracker = new Tracker('check', watch, UNLIMITED, name);
  const isIgnored = await runAsync(pinnedRules(pin.ignore, record));
  const counts: EntryFilter = (entry) => {
    const { path, type } = entry;
    if (isInDotGit(path) || record.gitDirs.includes(path)) return false;
    return (type === 'd' ? directories : leaves).has(path) || !isIgnored(entry);
  };
  const expected = pin.archive ?? (await runAsync(digestOf([...leaves.values()])));
  let found: Leaf[];
  try {
    found = await withSource(name, from, await context.hidden(), (source) => {
      const admits = admittedBy(scopeOfInput(run.scope, name), source);
      const keep: EntryFilter = (entry) => admits(entry) && counts(entry);
      return runAsync(hashTree(source.guard, source.path, { keep, foreign: true }, tracker));
    });
  } catch (error) {
    if (!hasCode(error, 'ENOENT', 'ENOTDIR')) throw error;
    throw movedOn(name, `${from} no longer exists`, expected, null);
  }
  const actual = await runAsync(digestOf(found));
  if (actual !== expected) throw movedOn(name, `${from} has changed`, expected, actual);
}

export async function checkInputs(
  context: Context,
  run: RunDirectory,
  options: DeliverOptions,
): Promise<void> {
  const { currentVersions = {} } = options;
  const { inputs } = run.manifest;
  // The values are checked below, since an input may have a name that every object inherits.
  const kinds = Object.fromEntries(Object.keys(inputs).map((name) => [name, ANYTHING]));
  readOptions(currentVersions, kinds, 'currentVersions');
  for (const [name, pin] of Object.entries(inputs)) {
    const given = Object.hasOwn(currentVersions, name) ? currentVersions[name] : undefined;
    if (given !== undefined && typeof given !== 'string' && typeof given !== 'number')
      throw invalidOption(`currentVersions.${name}`, 'a string or a number');
    const baseline = await runAsync(Baseline.of(run, name, options));
    if (pin.freshness !== 'latest') continue;
    if (given !== undefined && String(given) !== pin.version) {
      const why = `it was pinned at version ${pin.version} and is now at ${given}`;
      throw movedOn(name, why, pin.version, String(given));
    }
    if (pin.from !== undefined) await compareSource(context, baseline, pin.from, options);
    else if (given === undefined)
      throw stale(name, 'currentVersions does not say what that is', { expected: pin.version });
  }
}
