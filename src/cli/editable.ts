// What apply, merge and commit share: finding a run's editable inputs, and showing their changes.
import type { Workspaces } from '../workspace/index.js';
import type { Change, PinnedManifest, ReviewOptions, RunDetails } from '../workspace/types.js';
import type { Call } from './arguments.js';
import { Failure, usageError } from './exit.js';
import { isUnverified } from './recipe.js';
import { workspacesOf } from './state.js';
import type { Option } from './usage.js';
import { lastRun } from './wrap-project.js';

export const REVIEWING: Record<string, Option> = {
  sensitive: { help: 'Also write files that run by themselves, such as hooks' },
  'if-digest': {
    value: 'DIGEST',
    help: 'Only if the changes are still those that show gave this for',
  },
  force: { short: 'f', help: 'Go ahead although the run has not passed its verifier' },
};

export function editableIn(manifest: PinnedManifest | undefined): string[] {
  return Object.entries(manifest?.inputs ?? {}).flatMap(([name, { editable }]) =>
    editable ? [name] : [],
  );
}

export interface Editable {
  workspaces: Workspaces;
  run: RunDetails;
  /** The input that was named, or else all the editable ones. */
  names: string[];
}

/** For a command that takes `[ID] [INPUT]`. */
export async function editableOf(call: Call): Promise<Editable> {
  const [id = await lastRun(call), chosen] = call.args;
  const workspaces = workspacesOf(call);
  const run = await workspaces.inspect(id);
  if (!run.manifest) throw new Failure('not_found', `The directory of ${id} has been removed.`);
  const editable = editableIn(run.manifest);
  if (editable.length === 0) throw usageError(`${id} has no input with "editable: true".`);
  if (chosen !== undefined && !editable.includes(chosen))
    throw usageError(`"${chosen}" is no editable input of ${id}. It has: ${editable.join(', ')}.`);
  return { workspaces, run, names: chosen === undefined ? editable : [chosen] };
}

/** Refuses a run that has not passed its verifier, unless it is forced. */
export function reviewOptionsOf(call: Call, { run, names }: Editable): ReviewOptions {
  if (isUnverified(run) && !call.has('force') && !call.has('dry-run')) {
    const message = `${run.id} has not passed its --verify command, so nothing was written.`;
    throw new Failure('verification_failed', message, ['To go ahead all the same, add --force.']);
  }
  if (call.has('if-digest') && names.length > 1)
    throw usageError(`--if-digest is for one input. Name one of: ${names.join(', ')}.`);
  return { sensitive: call.has('sensitive'), ifDigest: call.one('if-digest') };
}

export function rowsOf(files: readonly Change[]): string[][] {
  return files.map(({ status, path, sensitive }) => [status, path, sensitive ? 'sensitive' : '']);
}

export function sensitiveIn(files: readonly Change[]): string[] {
  return files.flatMap(({ path, sensitive }) => (sensitive ? [path] : []));
}

export function marked(mark: string, paths: readonly string[] = []): string[][] {
  return paths.map((path) => [mark, path]);
}
