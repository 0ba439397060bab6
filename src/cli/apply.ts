// rootguard apply, merge and commit.
import { hasCode } from '../errors.js';
import type { Applied, ApplyOptions, Merged } from '../workspace/types.js';
import type { Call } from './arguments.js';
import {
  type Editable,
  editableOf,
  marked,
  REVIEWING,
  reviewOptionsOf,
  rowsOf,
} from './editable.js';
import { EXITS, usageError } from './exit.js';
import { counted, note, print, printJson, table } from './terminal.js';
import { COMMON, type Commands } from './usage.js';
import { WITHOUT_ID } from './wrap-project.js';

const SKIPPED =
  'A file that runs by itself needs --sensitive. A repository, or a link that leads out, is never written.';

/** Tries each input, so that a conflict in the last is found before the first is written. */
async function applicable({ workspaces, run, names }: Editable, options: ApplyOptions) {
  if (names.length === 1) return names;
  const matched: string[] = [];
  let unmatched: unknown;
  for (const name of names) {
    try {
      await workspaces.apply(run.id, name, { ...options, dryRun: true });
      matched.push(name);
    } catch (error) {
      if (!hasCode(error, 'invalid_option')) throw error;
      unmatched = error;
    }
  }
  if (matched.length === 0) throw unmatched;
  return matched;
}

async function apply(call: Call): Promise<void> {
  const editable = await editableOf(call);
  const { workspaces, run } = editable;
  const dryRun = call.has('dry-run');
  const only = call.has('only') ? call.all('only') : undefined;
  const options = { ...reviewOptionsOf(call, editable), only, dryRun };
  const applied = new Map<string, Applied>();
  for (const name of await applicable(editable, options))
    applied.set(name, await workspaces.apply(run.id, name, options));

  if (call.has('json')) printJson(Object.fromEntries(applied));
  for (const [name, { files, skipped, ignored, remaining }] of call.has('json') ? [] : applied) {
    print(table([...rowsOf(files), ...marked('skipped', skipped), ...marked('ignored', ignored)]));
    const source = run.manifest?.inputs[name]?.from;
    note(`${dryRun ? 'Would apply' : 'Applied'} ${counted(files.length, 'change')} to ${source}.`);
    if (remaining.length > 0) note(`--only left out ${counted(remaining.length, 'change')}.`);
    if (skipped.length > 0) note(SKIPPED);
    if (ignored.length > 0) note('To apply an ignored path, name it with --only.');
  }
}

async function merge(call: Call): Promise<number> {
  const { workspaces, run, names } = await editableOf(call);
  const merged = new Map<string, Merged>();
  for (const name of names) {
    if (names.length > 1 && run.manifest?.inputs[name]?.from === undefined) continue;
    merged.set(name, await workspaces.merge(run.id, name));
  }
  if (call.has('json')) printJson(Object.fromEntries(merged));
  for (const [name, { files, conflicts }] of call.has('json') ? [] : merged) {
    print(table([...rowsOf(files), ...marked('conflict', conflicts)]));
    note(`${name} is up to date with its source, and has ${counted(files.length, 'change')}.`);
    if (conflicts.length > 0)
      note(
        `Resolve the conflicts in ${run.path}/work/${name}. The source's files are in inputs/${name}.`,
      );
  }
  const isClean = [...merged.values()].every(({ conflicts }) => conflicts.length === 0);
  return (isClean ? EXITS.ok : EXITS.conflict).code;
}

async function commit(call: Call): Promise<void> {
  const editable = await editableOf(call);
  const { workspaces, run, names } = editable;
  const [name] = names as [string];
  if (names.length > 1) throw usageError(`Name the input to commit: ${names.join(', ')}.`);
  const branch = call.one('branch');
  if (branch === undefined) throw usageError('Name a new branch: --branch NAME');
  const options = { ...reviewOptionsOf(call, editable), branch, message: call.one('message') };
  const committed = await workspaces.commit(run.id, name, options);
  if (call.has('json')) printJson(committed);
  else {
    print([committed.commit]);
    note(`Made the branch ${branch} in ${run.manifest?.inputs[name]?.from}.`);
    note(...table(marked('skipped', committed.skipped), '  '));
    if (committed.skipped.length > 0) note(`${SKIPPED} Submodules and LFS files need apply.`);
  }
}

const takes = ['[ID]', '[INPUT]'];
const details = [WITHOUT_ID];

export const commands: Commands = {
  apply: {
    takes,
    details,
    options: {
      only: { value: 'GLOB', multiple: true, help: 'Only the changes at or beneath this path' },
      'dry-run': { short: 'n', help: 'Look for conflicts, and write nothing' },
      ...REVIEWING,
      ...COMMON,
    },
    run: apply,
  },
  merge: { takes, details, options: COMMON, run: merge },
  commit: {
    takes,
    details,
    options: {
      branch: { value: 'NAME', short: 'b', help: 'The new branch' },
      message: { value: 'TEXT', short: 'm', help: 'For what the agent has not committed itself' },
      ...REVIEWING,
      ...COMMON,
    },
    run: commit,
  },
};
