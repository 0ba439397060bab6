// rootguard diff.
import type { Call } from './arguments.js';
import { editableOf, sensitiveIn } from './editable.js';
import { clearStatus, note, printJson, safe, some } from './terminal.js';
import { COMMON, type Commands } from './usage.js';
import { WITHOUT_ID } from './wrap-project.js';

const COLOURS: Record<string, number> = { '+': 32, '-': 31, '@': 36, d: 1 };

/** A terminal gets it in colour and with control characters spelt out; anything else, exactly. */
export function showDiff(diff: string): void {
  const { stdout } = process;
  clearStatus();
  const paint = (line: string): string => `\x1b[${COLOURS[line[0] as string]}m${line}\x1b[0m`;
  if (!stdout.isTTY) stdout.write(diff);
  else if (!stdout.hasColors()) stdout.write(safe(diff));
  else stdout.write(safe(diff).replace(/^(?:[-+@]|diff ).*/gm, paint));
}

async function diff(call: Call): Promise<void> {
  const { workspaces, run, names } = await editableOf(call);
  const { id } = run;
  const changes = [];
  for (const name of names) changes.push([name, await workspaces.changes(id, name)] as const);
  if (call.has('json')) {
    printJson(Object.fromEntries(changes));
    return;
  }
  showDiff(changes.map(([, each]) => each.diff).join(''));
  const files = changes.flatMap(([, each]) => each.files);
  const sensitive = sensitiveIn(files);
  if (sensitive.length > 0) note(`Sensitive, as they can run by themselves: ${some(sensitive)}`);
  if (files.length === 0) note(`${id} has no unapplied changes.`);
}

export const commands: Commands = {
  diff: {
    takes: ['[ID]', '[INPUT]'],
    details: [WITHOUT_ID],
    options: COMMON,
    run: diff,
  },
};
