// A directory that its run has left for another machine may hold work that no checkpoint has.
import * as direct from '../../guard/direct.js';
import type { Guard } from '../../guard/guard.js';
import type { Context } from '../run/context.js';
import { removeRunDirectory } from '../run/directory.js';
import { isGivenUp, type RunRecord } from '../run/record.js';

/** Where such a directory lies once the run has come back to its machine. */
export const SUPERSEDED = '.rootguard/superseded';

/** Frees the run's name for `stage`, which takes the old directory in and so keeps it for `keep`. */
export async function setAside(context: Context, record: RunRecord, stage: Guard): Promise<void> {
  const { id } = record;
  const state = await context.readState(id);
  if (!state || isGivenUp(record, state.copy)) return removeRunDirectory(context, id);
  await context.runs.run(function* (runs) {
    yield* direct.mkdirs(stage, '.rootguard', 0o700).run();
    yield* direct.rename(runs, id, stage, SUPERSEDED).run();
  });
}
