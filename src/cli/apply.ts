// rootguard apply.
import type { Applied } from '../workspace/types.js';
import type { Call } from './arguments.js';
import { EXITS, Failure, usageError } from './exit.js';
import { editableIn } from './show.js';
import { workspacesOf } from './state.js';
import { counted, note, print, printJson, table } from './terminal.js';

export async function apply(call: Call): Promise<number> {
  const [id, chosen] = call.args as [string, string?];
  const workspaces = workspacesOf(call);
  const { manifest } = await workspaces.inspect(id);
  if (!manifest) throw new Failure('not_found', `The directory of ${id} has been removed.`);
  const editable = editableIn(manifest);
  if (editable.length === 0) throw usageError(`${id} has no input with "editable: true".`);
  if (chosen !== undefined && !editable.includes(chosen))
    throw usageError(`"${chosen}" is no editable input of ${id}. It has: ${editable.join(', ')}.`);

  const names = chosen === undefined ? editable : [chosen];
  const dryRun = call.has('dry-run');
  const only = call.has('only') ? call.all('only') : undefined;
  // A conflict in the last input is found before the first is written.
  if (names.length > 1 && !dryRun)
    for (const name of names) await workspaces.apply(id, name, { only, dryRun: true });
  const applied: [string, Applied][] = [];
  for (const name of names)
    applied.push([name, await workspaces.apply(id, name, { only, dryRun })]);

  if (call.has('json')) printJson(Object.fromEntries(applied));
  else {
    for (const [name, { files, skipped }] of applied) {
      const rows = files.map(({ status, path }) => [status, path]);
      print(table([...rows, ...skipped.map((path) => ['skipped', path])]));
      const source = manifest.inputs[name]?.from;
      note(
        `${dryRun ? 'Would apply' : 'Applied'} ${counted(files.length, 'change')} to ${source}.`,
      );
    }
  }
  return EXITS.ok.code;
}
