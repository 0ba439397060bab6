// The output contract: which files may be delivered, and staging copies of those that pass.

import { mapLimit } from '../../concurrency.js';
import { RootguardError, someOf } from '../../errors.js';
import { mediaTypeOf } from '../../files/media.js';
import { mkdirs } from '../../guard/entries.js';
import { pathMatcher } from '../../guard/glob.js';
import type { Guard } from '../../guard/guard.js';
import { isRefusal } from '../../guard/refusal.js';
import { isTemporary } from '../../guard/temporary.js';
import { runAsync, type Task } from '../../native/task.js';
import { copyOne } from '../../tree/duplicate.js';
import {
  directoriesAbove,
  inDirectory,
  isExecutable,
  lastNameOf,
  reclaimAlong,
  typeAt,
} from '../../tree/entry.js';
import { byPath, hashEntries, type Measured, measure } from '../../tree/hash.js';
import { survey } from '../../tree/survey.js';
import { scopeOf } from '../manifest/manifest.js';
import type { Output } from '../manifest/types.js';
import type { RunDirectory } from '../run/directory.js';
import type { StoredFile } from '../run/record.js';
import { Tracker } from '../run/tracker.js';
import type { Watch } from '../run/types.js';
import { typeProblem } from './media.js';

const COPIES_AT_ONCE = 8;

// No wildcard stands for these names.
const ONLY_BY_NAME = /^\.(?:git$|env)/i;

interface Violation {
  /** A file, or an entry of `outputs` that no file matched. */
  name: string;
  problem: string;
}

function refuse(run: RunDirectory, violations: Violation[]): void {
  if (violations.length === 0) return;
  violations.sort((a, b) => byPath({ path: a.name }, { path: b.name }));
  const said = violations.map(
    ({ name, problem }) => `${JSON.stringify(`outputs/${name}`)} ${problem}`,
  );
  const message = `Run "${run.id}" cannot deliver: ${someOf(said, { separator: '; ' })}.`;
  throw new RootguardError('contract_violation', message, { violations });
}

/** Lists outputs/, without temporary files. A mount counts as an entry of an unknown type. */
export function* listOutputs(run: RunDirectory, tracker: Tracker): Task<Measured[]> {
  yield* reclaimAlong(run.guard, 'outputs');
  if ((yield* typeAt(run.guard, 'outputs')) !== 'd') return [];
  const mounts = new Set<string>();
  const entries = yield* inDirectory(run.guard, 'outputs', (top) =>
    survey(top, {
      mount: (path) => mounts.add(path),
      keep({ path }) {
        tracker.count();
        return !isTemporary(lastNameOf(path));
      },
    }),
  );
  return entries.map((entry) => (mounts.has(entry.path) ? { ...entry, type: '?' } : entry));
}

function sizeProblem({ size }: Measured, terms: readonly Output[]): string | undefined {
  const most = Math.min(...terms.map(({ maxBytes }) => maxBytes ?? Infinity));
  return size > most ? `has ${size} bytes, and may have at most ${most}` : undefined;
}

function problemOf(entry: Measured, terms: readonly Output[]): string | undefined {
  if (entry.type === 'l') return 'is a link; write the file itself there';
  if (entry.type !== 'f') return 'is not a regular file';
  if (!entry.path.isWellFormed() || /\p{Cc}/u.test(entry.path))
    return 'has a control character, or bytes that are not UTF-8, in its name';
  return sizeProblem(entry, terms);
}

/** Sorts outputs/ into the files to deliver, each with the terms that it must meet, and the rest. */
function select(run: RunDirectory, entries: readonly Measured[]) {
  const { outputs, deny, readOnly } = run.manifest;
  const allowed = Object.entries(outputs).map(([glob, terms]) => ({
    glob,
    terms,
    matches: pathMatcher(glob, ONLY_BY_NAME),
    isMet: terms.required === false,
  }));
  // The rule for .git is left out, since that may be asked for by name.
  const scope = scopeOf({ deny, readOnly }).at('outputs');
  const chosen = new Map<string, { entry: Measured; terms: Output[] }>();
  const skipped: string[] = [];
  const violations: Violation[] = [];
  for (const entry of entries.filter(({ type }) => type !== 'd')) {
    const names = entry.path.split('/');
    const met = scope.at(entry.path).isWritable ? allowed.filter((a) => a.matches(names)) : [];
    for (const each of met) each.isMet = true;
    const terms = met.map((each) => each.terms);
    const problem = met.length > 0 && problemOf(entry, terms);
    if (met.length === 0) skipped.push(entry.path);
    else if (problem) violations.push({ name: entry.path, problem });
    else chosen.set(entry.path, { entry, terms });
  }
  for (const { glob } of allowed.filter(({ isMet }) => !isMet)) {
    const found = entries.find(({ path }) => path === glob);
    const problem = !found
      ? 'is required and missing'
      : found.type === 'd'
        ? `is a directory; allow its files as "${glob}/**"`
        : 'is protected by a rule of the manifest';
    violations.push({ name: glob, problem });
  }
  refuse(run, violations);
  return { chosen, skipped: skipped.sort() };
}

/** Copies what the contract allows into `stage`, and then checks and hashes the copies. */
export async function stageOutputs(
  run: RunDirectory,
  stage: Guard,
  watch: Watch,
): Promise<{ files: StoredFile[]; skipped: string[] }> {
  const tracker = new Tracker('stage', watch, run.manifest);
  const { chosen, skipped } = select(run, await runAsync(listOutputs(run, tracker)));
  const entries = [...chosen.values()].map(({ entry }) => entry).sort(byPath);
  tracker.expect(entries);
  const violations: Violation[] = [];
  for (const path of directoriesAbove(chosen.keys())) await runAsync(mkdirs(stage, path));
  await mapLimit(entries, COPIES_AT_ONCE, async ({ path }) => {
    try {
      const copying = copyOne(run.guard, `outputs/${path}`, stage, path, tracker, {
        singleLink: true,
      });
      if (!(await runAsync(copying)))
        violations.push({ name: path, problem: 'was removed or replaced' });
    } catch (error) {
      if (!isRefusal(error)) throw error;
      const problem =
        error.reason === 'hard_link' ? 'has other hard links' : 'is not a regular file';
      violations.push({ name: path, problem });
    }
  });
  refuse(run, violations);

  const copies = await runAsync(measure(stage, entries, true));
  const hashed = await runAsync(hashEntries(stage, copies, () => watch.signal?.throwIfAborted()));
  const files: StoredFile[] = [];
  for (const copy of hashed) {
    const { path: name, size, sha256 } = copy;
    const terms = chosen.get(name)?.terms ?? [];
    const types = terms.flatMap(({ type }) => type ?? []);
    let problem = sizeProblem(copy, terms);
    for (const type of types) problem ??= await runAsync(typeProblem(stage, copy, type));
    if (problem) violations.push({ name, problem });
    const type = types[0] ?? mediaTypeOf(name);
    files.push({ name, sha256, size, type, executable: isExecutable(copy) });
  }
  refuse(run, violations);
  return { files, skipped };
}
