// state.json: which copy of its run a directory is, and the controller's status and progress.
import { writeAtomic } from '../../files/write.js';
import { readFile } from '../../guard/contents.js';
import { ifPresent } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import type { Task } from '../../native/task.js';
import { type Format, parseStored, toStored } from './format.js';
import type { RunRecord } from './record.js';
import type { Status } from './types.js';

export const STATE = 'state.json';

export interface State {
  format: Format;
  /** This directory's token. It has the newest work while the record names it. */
  copy: string;
  /** The URL of the store that has the record, or null for the default one. */
  store: string | null;
  /** A copy for people to read. Only the status in the record counts. */
  status: Status;
  progress?: unknown;
  /** When a reaper first saw that the run had moved on without this directory. */
  supersededAt?: string;
}

export function isForeign(
  state: State | undefined,
  record: RunRecord | undefined,
  store: State['store'],
): boolean {
  return state !== undefined && state.store !== store && state.copy !== record?.copy;
}

/** Whether the record knows this directory as one that the run has left. Any other token is damage. */
export function isSuperseded(state: State, { copy, formerCopies }: RunRecord): boolean {
  // Format 1 kept no former tokens. With the default store, a run of it had only one directory.
  const mayBeUnlisted = state.format === 1 && (state.store !== null || copy === null);
  return state.copy !== copy && (mayBeUnlisted || formerCopies?.includes(state.copy) === true);
}

export function* readState(runs: Guard, id: string): Task<State | undefined> {
  const text = yield* ifPresent(readFile(runs, `${id}/${STATE}`, {}, 'utf8'));
  if (text === undefined) return undefined;
  const what = `The ${STATE} of run "${id}"`;
  return parseStored<State>(text, what, ({ copy }) => typeof copy === 'string');
}

/** `directory` is the run's, relative to `guard`. */
export function writeState(guard: Guard, directory: string, state: State): Task<unknown> {
  return writeAtomic(guard, `${directory}/${STATE}`, toStored(state), { mode: 0o600 });
}
