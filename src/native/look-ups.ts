// Look-ups that come in a burst share trips to the pool, where they run beside the event loop's
// own work. Nothing is kept from one trip to the next.
import { addon } from './addon.js';
import { latest, Records } from './stats.js';
import { type Handle, Op, type Request, type Result } from './table.js';

const { setImmediate } = process.getBuiltinModule('node:timers');

// Waking a thread costs the event loop as much as answering several look-ups from the kernel's
// cache. So look-ups start alone until this many have needed the pool in one turn of the loop.
const MOST_ALONE = 2;
const PER_TRIP = 28;
const MOST_SPARE = 16;

type Resume = (result: Result) => void;

interface Trip {
  requests: Request[];
  resumes: Resume[];
}

/** Each directory has trips of its own, so that a slow disk holds up no other root. */
const filling = new Map<Handle | undefined, Trip>();
let tripsThisTurn = 0;
const spareRecords: Records[] = [];

/** Whether a request only looks at a name, and so is brief and can be made in any order. */
export function isLookUp(request: Request): boolean {
  const operation = request[0];
  const looks = operation === Op.stat || operation === Op.access || operation === Op.readlink;
  return (looks || operation === Op.list) && Boolean(request[2]);
}

/** Gives the result if it could be had without waiting; otherwise calls `resume` with it. */
export function startAlone(resume: Resume, request: Request): Result | undefined {
  return addon.start(resume, ...request);
}

/** Like `startAlone`, but in a burst the request waits for others until the turn ends. */
export function startLookUp(resume: Resume, request: Request): Result | undefined {
  if (tripsThisTurn < MOST_ALONE) {
    const result = startAlone(resume, request);
    if (result === undefined && tripsThisTurn++ === 0) setImmediate(endTurn);
    return result;
  }
  const directory = request[1];
  let trip = filling.get(directory);
  if (!trip) {
    trip = { requests: [], resumes: [] };
    filling.set(directory, trip);
  }
  trip.requests.push(request);
  if (trip.resumes.push(resume) === PER_TRIP) {
    filling.delete(directory);
    send(trip);
  }
  return undefined;
}

function endTurn(): void {
  tripsThisTurn = 0;
  for (const trip of filling.values()) send(trip);
  filling.clear();
}

function send({ requests, resumes }: Trip): void {
  const records = spareRecords.pop() ?? Records.sized(PER_TRIP);
  let next = 0;
  function deliver(results: Result[]): void {
    try {
      while (next < results.length) {
        const index = next++;
        latest().copy(records, index);
        (resumes[index] as Resume)(results[index] as Result);
      }
    } finally {
      // A caller's callback has thrown, which must not cost the others their results.
      if (next < results.length) setImmediate(deliver, results);
      else if (spareRecords.length < MOST_SPARE) spareRecords.push(records);
    }
  }
  addon.startBatch(deliver, requests, true, records.bytes);
}
