// Commands for `verify`. They see the staged outputs in place of outputs/, and a throw-away copy
// in place of work/, so that a test run can write its caches and none of it becomes a change.
import { dirname } from 'node:path';
import { onDirectory } from '../../git/reading.js';
import * as direct from '../../guard/direct.js';
import type { Guard } from '../../guard/guard.js';
import { under } from '../../guard/spelling.js';
import type { Task } from '../../native/task.js';
import type { Sandbox } from '../../sandbox/types.js';
import { copyTree } from '../../tree/duplicate.js';
import { inDirectory, reclaimAlong, typeAt } from '../../tree/entry.js';
import { survey } from '../../tree/survey.js';
import type { DeliverOptions, StagedFile, Staging } from '../delivery/types.js';
import { type Commands, STAND_IN } from './commands.js';
import type { RunDirectory } from './directory.js';
import { Tracker } from './tracker.js';

type Place = Pick<Staging, 'directory' | 'signal'>;

/** Fills `stage`, which holds the staged outputs, so that it is laid out like the run. */
function* layOut(run: RunDirectory, stage: Guard, signal: AbortSignal): Task<void> {
  for (const name of ['inputs', 'manifest.json'])
    yield* direct.symlink(stage, name, under(run.guard.path, name)).run();
  yield* direct.mkdir(stage, 'work').run();
  yield* reclaimAlong(run.guard, 'work');
  if ((yield* typeAt(run.guard, 'work')) !== 'd') return;
  const scope = run.scope.at('work');
  const tracker = new Tracker('stage', { signal }, run.manifest);
  yield* inDirectory(run.guard, 'work', function* (work) {
    const entries = yield* survey(work, { keep: ({ path }) => !scope.at(path).denied, mount() {} });
    tracker.expect(entries);
    yield* inDirectory(stage, 'work', (copy) => copyTree(work, copy, entries, tracker));
  });
}

/** Gives `verify` its `sandbox` and `exec`, and ends their commands when it has judged. */
export function withCommands(
  verify: NonNullable<DeliverOptions['verify']>,
  run: RunDirectory,
  commands: Commands,
): (files: StagedFile[], place: Place) => Promise<unknown> {
  return async (files, place) => {
    const standIn = dirname(place.directory);
    let layingOut: Promise<void> | undefined;
    const staged = async () => {
      layingOut ??= onDirectory(standIn, (stage) => layOut(run, stage, place.signal));
      await layingOut;
      return { [STAND_IN]: standIn };
    };
    const opened: Sandbox[] = [];
    const close = () => Promise.all(opened.splice(0).map((sandbox) => sandbox.close()));
    const sandbox: Staging['sandbox'] = async (options) => {
      const made = commands.open({ ...options, ...(await staged()) });
      opened.push(made);
      return made;
    };
    const exec: Staging['exec'] = async (script, options) =>
      commands.exec(script, { signal: place.signal, ...options, ...(await staged()) });
    place.signal.addEventListener('abort', close);
    try {
      return await verify(files, { ...place, sandbox, exec });
    } finally {
      place.signal.removeEventListener('abort', close);
      await close();
    }
  };
}
