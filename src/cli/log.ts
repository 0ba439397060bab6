// rootguard log.
import type { RunEvent } from '../workspace/types.js';
import type { Call } from './arguments.js';
import { usageError } from './exit.js';
import { workspacesOf } from './state.js';
import { counted, print, printJson, quoted, table, time } from './terminal.js';
import { COMMON, type Commands } from './usage.js';
import { lastRun, WITHOUT_ID } from './wrap-project.js';

type Describers = {
  [Type in RunEvent['type']]: (event: RunEvent & { type: Type }) => (string | undefined)[];
};

const DESCRIBERS: Describers = {
  status: ({ status, forkOf }) => [status, forkOf && `(a fork of ${forkOf})`],
  pin: ({ input, version }) => [input, 'at', version],
  checkpoint: ({ label, ref }) => [label, ref],
  apply: ({ input, files, branch }) => [
    `${input}:`,
    counted(files, 'change'),
    branch && `to ${branch}`,
  ],
  deliver: ({ files }) => [counted(files, 'file')],
  write: ({ path }) => [path],
  read: ({ path }) => [path],
  refusal: ({ path, dest, reason }) => [path, dest && `-> ${dest}`, `(${reason})`],
  command: ({ args, exitCode, signal, limit }) => [
    ...args.map(quoted),
    `(${limit ? `${limit} limit` : (signal ?? `exit ${exitCode}`)})`,
  ],
  network: ({ host, allowed }) => [host, allowed ? '(allowed)' : '(refused)'],
};

function rowsOf(event: RunEvent): string[][] {
  const describe = DESCRIBERS[event.type] as (event: RunEvent) => (string | undefined)[];
  const row = [time(event.at), event.type, describe(event).filter(Boolean).join(' ')];
  return event.dropped ? [['', event.type, `(${event.dropped} left out)`], row] : [row];
}

async function log(call: Call): Promise<void> {
  const types = call.all('type');
  if (types.some((type) => !Object.hasOwn(DESCRIBERS, type)))
    throw usageError(`--type takes one of: ${Object.keys(DESCRIBERS).join(', ')}.`);
  const events: RunEvent[] = [];
  for await (const event of workspacesOf(call).events(call.args[0] ?? (await lastRun(call))))
    if (types.length === 0 || types.includes(event.type)) events.push(event);
  if (call.has('json')) printJson(events);
  else print(table(events.flatMap(rowsOf)));
}

export const commands: Commands = {
  log: {
    takes: ['[ID]'],
    details: [WITHOUT_ID],
    options: {
      type: { value: 'TYPE', multiple: true, help: 'Only events of this type' },
      ...COMMON,
    },
    run: log,
  },
};
