// Applying an editable input's changes to its source.

import { mapLimit } from '../../concurrency.js';
import { hasCode, RootguardError } from '../../errors.js';
import { directoriesAbove } from '../../files/place.js';
import { writeAtomic } from '../../files/write.js';
import { open } from '../../guard/contents.js';
import type { Guard } from '../../guard/guard.js';
import { isRefusal } from '../../guard/refusal.js';
import { Route } from '../../guard/route.js';
import type { Scope } from '../../guard/scope.js';
import { parse } from '../../guard/spelling.js';
import { Flag, Op } from '../../native/table.js';
import { runAsync, type Task } from '../../native/task.js';
import { checkOptions, invalidOption } from '../../options.js';
import { removeEmpty } from '../../store/local.js';
import { inDirectory, joinPaths, typeAt } from '../../tree/entry.js';
import { type Leaf, openListed } from '../../tree/hash.js';
import { discard } from '../../tree/remove.js';
import { type Baseline, inputOf } from '../inputs/baseline.js';
import { type SourceTree, withSource } from '../inputs/source.js';
import { coverOf } from '../manifest/manifest.js';
import type { Claim } from '../run/claim.js';
import type { RunDirectory } from '../run/directory.js';
import { describe, differences, editableBaseline } from './changes.js';
import type { Applied, ApplyOptions } from './types.js';
import { compare, type Step, writeDeletion, writeEntry } from './write-back.js';

const WRITES_AT_ONCE = 8;

export function checkApplyOptions(options: ApplyOptions): void {
  checkOptions(options, ['only', 'dryRun'], 'apply');
  const { only = [], dryRun = false } = options;
  if (!Array.isArray(only) || only.some((path) => typeof path !== 'string'))
    throw invalidOption('only', 'an array of paths or globs, such as ["src/a.ts"]');
  if (typeof dryRun !== 'boolean') throw invalidOption('dryRun', 'true or false');
}

function cannotApply(name: string, why: string): RootguardError {
  const message = `The input "${name}" cannot be applied: ${why}.`;
  return new RootguardError('invalid_state', message, { input: name });
}

/** The path that a link's target spells, if that lies inside whichever names are links. */
function spelledBy({ path, target = '' }: Leaf): string | undefined {
  const { absolute, names, invalid } = parse(target);
  const steps = names.filter((name) => name !== '' && name !== '.');
  const up = steps.lastIndexOf('..') + 1;
  const above = path.split('/').slice(0, -1);
  if (absolute || invalid || up > above.length) return undefined;
  // After a name that is a link, or later becomes one, ".." could lead anywhere.
  if (steps.slice(0, up).some((name) => name !== '..')) return undefined;
  return [...above.slice(0, above.length - up), ...steps.slice(up)].join('/') || '.';
}

function* leadsAstray({ handle, spellings }: Guard, scope: Scope, path: string): Task<boolean> {
  try {
    const origin = { handle, spellings, scope, sealed: undefined };
    yield* new Route(origin, 'peek', 'symlink', path).attempt(Op.access);
    return false;
  } catch (error) {
    if (isRefusal(error) || hasCode(error, 'ELOOP')) return true;
    throw error;
  }
}

function* isSafeLink({ run, name }: Baseline, source: SourceTree, link: Leaf): Task<boolean> {
  const scope = run.scope.at(`work/${name}`);
  const spelled = spelledBy(link);
  // A link named like a directory on the way to a protected entry would stand in for that entry.
  if (
    spelled === undefined ||
    scope.at(link.path).ruleMissingFrom(scope.unmatched, scope.at(spelled))
  )
    return false;
  if (source.isOurs(spelled) || (yield* leadsAstray(source.guard, scope, spelled))) return false;
  return !(yield* inDirectory(run.guard, `work/${name}`, (copy) =>
    leadsAstray(copy, scope, spelled),
  ));
}

/** Copies a file to where the agent cannot change it, and where it serves as the next baseline. */
function* keepBytes(baseline: Baseline, { path, sha256 }: Leaf): Task<void> {
  const { run, name } = baseline;
  const place = joinPaths(`work/${name}`, path);
  const file = yield* openListed(run.guard, place);
  const copy =
    file && (yield* file.closeAfter(writeAtomic(run.guard, baseline.placeFor(sha256), file)));
  if (copy?.version === sha256) return;
  yield* discard(run.guard, baseline.placeFor(sha256));
  throw cannotApply(name, `${place} is still being changed. Nothing was written; try again`);
}

async function write(
  claim: Claim,
  baseline: Baseline,
  source: Guard,
  steps: Step[],
  inTheWay: string[],
): Promise<void> {
  const { run, name, kept } = baseline;
  const files = steps.flatMap(({ after }) => (after?.type === 'f' ? [after] : []));
  const unkept = new Map(files.filter((f) => !kept.has(f.sha256)).map((f) => [f.sha256, f]));
  await mapLimit([...unkept.values()], WRITES_AT_ONCE, (file) =>
    runAsync(keepBytes(baseline, file)),
  );
  await claim.update();

  const inTurn = (some: Step[], act: (step: Step) => Task<void>): Promise<unknown> =>
    mapLimit(some, WRITES_AT_ONCE, async (step) => {
      claim.checkNotLost();
      await runAsync(act(step));
      baseline.advance(step.path, step.after);
    });
  try {
    const deletions = steps.filter(({ after }) => !after);
    await inTurn(deletions, (step) => writeDeletion(source, step));
    const emptied = [...inTheWay];
    for (const path of directoriesAbove(deletions.map((step) => step.path)))
      if ((await runAsync(typeAt(run.guard, `work/${name}/${path}`))) !== 'd') emptied.push(path);
    await runAsync(removeEmpty(source, emptied.sort().reverse()));
    await inTurn(
      steps.filter(({ after }) => after),
      (step) =>
        writeEntry(source, step, () =>
          open(run.guard, baseline.placeFor((step.after as Leaf).sha256), Flag.Read),
        ),
    );
  } finally {
    await runAsync(baseline.save());
  }
}

export async function applyChanges(
  claim: Claim,
  run: RunDirectory,
  name: string,
  { only, dryRun }: ApplyOptions,
): Promise<Applied> {
  if (claim.context.lease !== undefined) await claim.update();
  const baseline = await runAsync(editableBaseline(run, name));
  const { from, archive, type } = inputOf(run, name);
  if (from === undefined || archive !== undefined)
    throw cannotApply(name, 'it came from data or an archive, so there is no source to write to');
  if ((await runAsync(typeAt(run.guard, `work/${name}`))) !== (type === 'file' ? 'f' : 'd'))
    throw cannotApply(
      name,
      `work/${name} is no longer a ${type}, and a whole source is never deleted`,
    );
  const all = await runAsync(differences(baseline));
  // A path that `changes` gave means itself, even if it could be read as a glob.
  const paths = new Set(all.map(({ path }) => path || name));
  const exact = new Set(only);
  const covers = coverOf(only?.filter((path) => !paths.has(path)) ?? ['**']);
  const chosen = all.filter(({ path }) => exact.has(path || name) || covers(path || name));

  return withSource(name, from, await claim.context.hidden(), async (source) => {
    if ((source.path === '') !== (type === 'directory'))
      throw new RootguardError('version_conflict', `${from} is no longer a ${type}.`, {
        path: from,
      });
    const steps: Step[] = [];
    const skipped: string[] = [];
    for (const difference of chosen) {
      const { path, after } = difference;
      const isBarred =
        source.isOurs(path) ||
        (after?.type === 'l' && !(await runAsync(isSafeLink(baseline, source, after))));
      if (isBarred) skipped.push(path);
      else steps.push({ ...difference, place: joinPaths(source.path, path) });
    }
    const inTheWay = await runAsync(compare(source.guard, steps));
    if (!dryRun && steps.length > 0) await write(claim, baseline, source.guard, steps, inTheWay);
    return { files: steps.map((step) => describe(name, step)), skipped };
  });
}
