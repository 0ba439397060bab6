// rootguard show.
import type { Changes } from '../workspace/types.js';
import type { Call } from './arguments.js';
import { showDiff } from './diff.js';
import { editableIn, marked, rowsOf } from './editable.js';
import { usageError } from './exit.js';
import type { Saved } from './recipe.js';
import { workspacesOf } from './state.js';
import { counted, print, printJson, quoted, safe, size, table, time } from './terminal.js';
import { COMMON, type Commands } from './usage.js';
import { lastRun, WITHOUT_ID } from './wrap-project.js';

function section(title: string, rows: string[][]): string[] {
  return rows.length > 0 ? ['', title, ...table(rows, '  ')] : [];
}

async function show(call: Call): Promise<void> {
  if (call.has('diff') && call.has('json')) throw usageError('Give --diff or --json, not both.');
  const workspaces = workspacesOf(call);
  const run = await workspaces.inspect(call.args[0] ?? (await lastRun(call)));
  const changes: [string, Changes][] = [];
  for (const name of editableIn(run.manifest))
    changes.push([name, await workspaces.changes(run.id, name, { ignored: !call.has('diff') })]);

  if (call.has('json')) printJson({ ...run, changes: Object.fromEntries(changes) });
  else if (call.has('diff')) showDiff(changes.map(([, each]) => each.diff).join(''));
  else {
    const recipe = (run.progress as Saved)?.commandLine;
    const facts = {
      Run: run.id,
      Status: run.status,
      Error: run.error,
      Owner: run.owner,
      Created: time(run.createdAt),
      Stopped: run.stoppedAt && time(run.stoppedAt),
      Command: recipe?.command.map(quoted).join(' '),
      Verify: recipe?.verify,
      Directory: run.path ?? 'removed',
      Checkpoint: run.checkpoint?.ref,
    };
    const pins = Object.entries(run.manifest?.inputs ?? run.delivery?.inputs ?? {});
    print([
      ...table(Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []))),
      ...section(
        'Inputs',
        pins.map(([name, pin]) => [
          name,
          size(pin.size),
          `version ${pin.version === pin.sha256 ? pin.version.slice(0, 12) : pin.version}`,
        ]),
      ),
      ...section(
        'Delivered',
        (run.delivery?.artifacts ?? []).map((file) => [
          file.name,
          size(file.size),
          `until ${time(file.expiresAt)}`,
          file.ref,
        ]),
      ),
      ...section(
        'Not allowed, so not delivered',
        (run.delivery?.skipped ?? []).map((name) => [name]),
      ),
    ]);
    for (const [name, { files, diff, digest, ignored }] of changes) {
      const rows = [...rowsOf(files), ...marked('ignored', ignored)];
      print(['', `${counted(files.length, 'unapplied change')} in ${name}`, ...table(rows, '  ')]);
      if (diff) print([`  Digest: ${digest}`]);
      if (diff) process.stdout.write(`\n${safe(diff)}`);
    }
  }
}

export const commands: Commands = {
  show: {
    takes: ['[ID]'],
    details: [WITHOUT_ID],
    options: { diff: { help: 'Print only the diff' }, ...COMMON },
    run: show,
  },
};
