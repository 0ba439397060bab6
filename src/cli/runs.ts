// rootguard ls, rm and reap.
import { STATUSES } from '../workspace/run/record.js';
import type { Status } from '../workspace/types.js';
import type { Call } from './arguments.js';
import { EXITS, usageError } from './exit.js';
import { directoryOf, workspacesOf } from './state.js';
import { note, print, printJson, table, time } from './terminal.js';
import { COMMON, type Commands } from './usage.js';
import { byCreation } from './wrap-project.js';

async function ls(call: Call): Promise<void> {
  const status = call.one('status') as Status | undefined;
  if (status && !STATUSES.includes(status))
    throw usageError(`--status takes one of: ${STATUSES.join(', ')}.`);
  const owner = call.one('owner');
  const runs = await workspacesOf(call).list({ status, owner });
  runs.sort(byCreation);
  if (call.has('json')) printJson(runs);
  else if (runs.length === 0)
    note(`There are no ${status || owner ? 'such ' : ''}runs in ${directoryOf(call)}.`);
  else {
    const rows = runs.map((run) => [
      run.id,
      run.status,
      time(run.createdAt),
      `${run.delivery?.artifacts.length ?? '-'}`,
      run.owner ?? '-',
    ]);
    print(table([['ID', 'STATUS', 'CREATED', 'FILES', 'OWNER'], ...rows]));
  }
}

async function rm(call: Call): Promise<void> {
  const id = call.args[0] as string;
  await workspacesOf(call).remove(id);
  if (call.has('json')) printJson({ id, removed: true });
  else note(`Removed ${id}.`);
}

async function reap(call: Call): Promise<number> {
  const dryRun = call.has('dry-run');
  const reaped = await workspacesOf(call).reap({ dryRun });
  // cron mails any output, so runs that were kept are listed only when a person is looking.
  const isWatched = dryRun || process.stdout.isTTY;
  const shown = reaped.filter(({ action }) => isWatched || action !== 'kept');
  if (call.has('json')) printJson(reaped);
  else {
    print(table(shown.map(({ id, action, reason }) => [id, action, reason])));
    if (isWatched && reaped.length === 0) note(`There are no runs in ${directoryOf(call)}.`);
    else if (dryRun) note('That was a dry run: nothing was changed.');
  }
  return (reaped.some(({ action }) => action === 'failed') ? EXITS.other : EXITS.ok).code;
}

export const commands: Commands = {
  ls: {
    takes: [],
    options: {
      status: { value: 'STATUS', help: 'Only runs with this status' },
      owner: { value: 'OWNER', help: 'Only runs with this owner' },
      ...COMMON,
    },
    run: ls,
  },
  rm: { takes: ['ID'], options: COMMON, run: rm },
  reap: {
    takes: [],
    details: ['Never touches a live run, and stores undelivered work before its directory goes.'],
    options: { 'dry-run': { short: 'n', help: 'Say what would be done' }, ...COMMON },
    run: reap,
  },
};
