// rootguard checkpoints, undo and fork.
import type { CheckpointInfo, RunInfo } from '../workspace/types.js';
import type { Call } from './arguments.js';
import { Failure } from './exit.js';
import { suggestion, workspacesOf } from './state.js';
import { note, print, printJson, table, time } from './terminal.js';
import { COMMON, type Commands } from './usage.js';
import { lastRun, WITHOUT_ID, wrappedProject } from './wrap-project.js';

interface Named {
  run: RunInfo;
  checkpoints: CheckpointInfo[];
  /** The checkpoint that `option`, or a ref in place of the id, names. */
  ref: string | undefined;
}

async function named(call: Call, option?: string): Promise<Named> {
  const workspaces = workspacesOf(call);
  const given = call.args[0] ?? (await lastRun(call));
  const run = await workspaces.get(given);
  const checkpoints = await workspaces.checkpoints(run.id);
  const name = option && (call.one(option) ?? (given === run.id ? undefined : given));
  if (!name) return { run, checkpoints, ref: undefined };
  const found =
    checkpoints.findLast(({ ref, label }) => name === ref || name === label) ??
    checkpoints.find((_, i) => name === `${i + 1}`);
  if (found) return { run, checkpoints, ref: found.ref };
  throw new Failure('not_found', `${run.id} has no checkpoint ${JSON.stringify(name)}.`, [
    `See those that it has: ${suggestion(call, ['checkpoints', run.id])}`,
  ]);
}

async function list(call: Call): Promise<void> {
  const { run, checkpoints } = await named(call);
  const rows = checkpoints.map(({ ref, label = '-', storedAt }, i) => [
    `${i + 1}`,
    time(storedAt),
    label,
    ref,
  ]);
  if (call.has('json')) printJson(checkpoints);
  else if (rows.length === 0) note(`${run.id} has no checkpoints.`);
  else print(table([['N', 'STORED', 'LABEL', 'REF'], ...rows]));
}

async function undo(call: Call): Promise<void> {
  const { run, checkpoints, ref } = await named(call, 'to');
  if (checkpoints.length === 0)
    throw new Failure('not_found', `${run.id} has no checkpoints, so there is nothing to undo.`);
  const ws = await workspacesOf(call).resume(run.id, { authorize: () => true });
  const undone = await (ref ? ws.restore(ref) : ws.undo()).finally(() => ws.close());
  const to = checkpoints.find((each) => each.ref === undone.restored);
  if (call.has('json')) printJson({ id: run.id, ...undone });
  else {
    const label = to?.label === undefined ? '' : ` (${to.label})`;
    note(`${run.id} is back at its checkpoint of ${time(to?.storedAt)}${label}.`);
    if (undone.displaced) note(`What stood in the way is kept in ${undone.displaced}.`);
    note(`To take that back: ${suggestion(call, ['undo', undone.ref])}`);
  }
}

async function fork(call: Call): Promise<void> {
  const { run, ref } = await named(call, 'from');
  const ws = await workspacesOf(call).fork(run.id, { id: call.one('id'), from: ref });
  await ws.close();
  if (call.has('json')) printJson({ id: ws.id, path: ws.path });
  else {
    print([ws.id]);
    const project = wrappedProject(ws.manifest);
    const next = project ? ['wrap', project, '--continue'] : ['resume', ws.id];
    note(`Forked ${run.id}. Go on with it: ${suggestion(call, next, '-- COMMAND...')}`);
  }
}

const NAMING = 'A CHECKPOINT is a ref, a label, or its N in "rootguard checkpoints".';

export const commands: Commands = {
  checkpoints: { takes: ['[ID]'], details: [WITHOUT_ID], options: COMMON, run: list },
  undo: {
    takes: ['[ID]'],
    details: ['Goes back one checkpoint each time, and can itself be undone.', WITHOUT_ID, NAMING],
    options: { to: { value: 'CHECKPOINT', help: 'Go to this checkpoint' }, ...COMMON },
    run: undo,
  },
  fork: {
    takes: ['[ID]'],
    details: ["Prints the new run's id.", WITHOUT_ID, NAMING],
    options: {
      from: { value: 'CHECKPOINT', help: 'Start from this checkpoint' },
      id: { value: 'NEW', help: "The new run's id" },
      ...COMMON,
    },
    run: fork,
  },
};
