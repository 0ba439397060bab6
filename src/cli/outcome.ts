// What run and resume say at the end.
import { hasCode } from '../errors.js';
import type { Delivery } from '../workspace/types.js';
import type { Workspace } from '../workspace/workspace.js';
import type { Call } from './arguments.js';
import { editableIn } from './editable.js';
import { Failure, report } from './exit.js';
import { suggestion } from './state.js';
import { counted, note, print, printJson, size, some, table, time } from './terminal.js';

/** What the editable inputs hold that their sources do not. */
export interface Unapplied {
  hasChanges: boolean;
  ignored: string[];
}

export async function unappliedIn(ws: Workspace): Promise<Unapplied> {
  const unapplied: Unapplied = { hasChanges: false, ignored: [] };
  for (const name of editableIn(ws.manifest)) {
    // The delivery stands whatever happens here, and "show" reports the failure.
    const changes = await ws.changes(name, { ignored: true }).catch(() => undefined);
    unapplied.hasChanges ||= changes?.files.length !== 0;
    unapplied.ignored.push(...(changes?.ignored ?? []));
  }
  return unapplied;
}

export function tellDelivered(
  call: Call,
  ws: Workspace,
  delivery: Delivery,
  { hasChanges, ignored }: Unapplied,
): void {
  const { id } = ws;
  const { artifacts, skipped } = delivery;
  if (call.has('json')) printJson({ id, status: 'delivered', ...delivery });
  else print(artifacts.map(({ ref }) => ref));

  const total = artifacts.reduce((sum, artifact) => sum + artifact.size, 0);
  const kept = artifacts[0] ? ` (${size(total)}), kept until ${time(artifacts[0].expiresAt)}` : '';
  note(`Delivered ${counted(artifacts.length, 'file')}${kept}.`);
  if (skipped.length > 0) note(`Not allowed by the manifest's outputs: ${some(skipped)}`);
  const next = artifacts.length > 0 ? [['Save:', suggestion(call, ['get', id, '-o', 'DIR'])]] : [];
  if (ignored.length > 0) {
    note(`Changed, but ignored and so not among the edits: ${some(ignored)}`);
    next.push(['Write one back:', suggestion(call, ['apply', id], '--only PATH')]);
  }
  if (hasChanges) {
    next.push(['Review the edits:', suggestion(call, ['show', id])]);
    next.push(['Write them back:', suggestion(call, ['apply', id])]);
  }
  note(...table(next, '  '));
}

/** Gives the exit code. */
export function tellStopped(call: Call, ws: Workspace, error: unknown): number {
  const { id, status } = ws;
  const seconds = (ws.manifest.timeout ?? 0) / 1000;
  const cause =
    status === 'timed_out'
      ? new Failure('timed_out', `The manifest's timeout of ${seconds} s has passed.`)
      : error;
  const { exitCode, limit, input } = cause as { exitCode?: number; limit?: string; input?: string };
  const code = report(cause, call.has('json'), { id, status, exitCode, limit });

  const remedy: string[] = [];
  if (hasCode(cause, 'stale_input') && input) {
    const isData = !ws.manifest.inputs[input]?.from;
    remedy.push(...(isData ? ['--current', `${input}=VERSION`] : ['--repin', input]));
  }
  const next = [
    ['Look:', suggestion(call, ['show', id])],
    ['Go on:', suggestion(call, ['resume', id, ...remedy], '[-- COMMAND...]')],
  ];
  if (!`${cause}`.includes(ws.path)) note(`The files of ${id} are kept in ${ws.path}`);
  note(...table(next, '  '));
  return code;
}
