// Reading a run's journal: what the store has, and then what its directory here has besides.
import { hasCode } from '../../errors.js';
import { ifPresent } from '../../guard/failure.js';
import { inDirectory } from '../../tree/entry.js';
import type { Context } from '../run/context.js';
import { isoTime } from '../run/format.js';
import type { RunRecord } from '../run/record.js';
import { bounded } from './bounds.js';
import { notTaken, readUnstored, unflushed } from './journal.js';
import { readSegments } from './stored.js';
import type { RunEvent } from './types.js';

const MOST_TRIES = 5;

async function readOnce(context: Context, id: string, find: () => Promise<RunRecord>) {
  // The directory is read first, since events move from there to the store.
  const copy = await context.copyHere(id);
  const files = await context.runs.run(function* (runs) {
    return yield* ifPresent(inDirectory(runs, id, readUnstored));
  });
  const record = await find();
  const { segments = [], tail = [] } = record.journal ?? {};
  const unstored = files && copy === record.copy ? notTaken(files, record) : [];
  const events = bounded([...(await readSegments(context, id, segments)), ...tail, ...unstored]);
  // A crash records nothing, and a stop on another machine stays there until the next checkpoint.
  const { status, stoppedAt } = record;
  const last = events.findLast((event) => event.type === 'status');
  if (status !== 'running' && last?.status !== status) {
    const times = [stoppedAt, events.at(-1)?.at].map((time) =>
      Date.parse(time ?? record.createdAt),
    );
    events.push({ at: isoTime(Math.max(...times)), type: 'status', status });
  }
  return events;
}

/** `find` reads the run's record anew. */
export async function readJournal(
  context: Context,
  id: string,
  find: () => Promise<RunRecord>,
): Promise<RunEvent[]> {
  await Promise.all([...unflushed].filter((each) => each.id === id).map((each) => each.flush()));
  for (let tries = 1; ; tries++) {
    try {
      return await readOnce(context, id, find);
    } catch (error) {
      // A live run may have joined its segments meanwhile.
      if (tries === MOST_TRIES || !hasCode(error, 'corrupt')) throw error;
    }
  }
}
