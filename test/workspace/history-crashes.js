// Kills a worker during checkpoint, fork and restore, and checks what it leaves.
import { join } from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { everythingIn, storeFrom } from '../store/describe.js';
import { plant, scratch, snapshot } from '../support/scratch.js';
import { filesOfState } from './numbered.js';
import { inDays, leftIn, setUp, startWorker, until } from './set-up.js';

const PHASES = ['checkpoint', 'fork', 'restore'];
const manifest = { id: 'run', inputs: { order: { data: 'twelve' } }, retain: '30d' };

/** Runs the worker, and kills it `delay` ms into `phase`. Gives all that it had said. */
async function travel(describeStore, phase, delay) {
  const place = { dir: join(scratch(), 'agent'), store: describeStore() };
  const { child, closed } = startWorker('travel', { ...place, manifest });
  const said = { times: {} };
  child.on('message', (message) => {
    Object.assign(said, message);
    said.times[message.phase] = performance.now();
    if (message.phase === phase) setTimeout(() => child.kill('SIGKILL'), delay);
  });
  const [status] = await closed;
  expect(status ?? 0).toBe(0);
  return { ...place, said };
}

/** The files, the pin and the progress must all be of one state. */
function expectState(ws, state) {
  expect(ws.progress).toBe(state);
  expect(snapshot(join(ws.path, 'inputs'))).toEqual({ order: state ? 'thirteen' : 'twelve' });
  const expected = plant(scratch(), {});
  plant(join(expected, 'state'), filesOfState(state));
  expect(snapshot(join(ws.path, 'work'))).toEqual(snapshot(expected));
}

async function checkWreck({ dir, store: description, said }) {
  const store = await storeFrom(description);
  const { workspaces, resume } = setUp({ dir, store });
  await until(async () => (await workspaces.list({ status: 'running' })).length === 0);
  const ws = await resume('run');
  expectState(ws, said.phase === 'restore' ? ws.progress : Number(said.phase !== 'end'));
  for (const [state, ref] of Object.entries(said.refs)) {
    await ws.restore(ref);
    expectState(ws, Number(state));
  }
  await ws.close();
  const forking = resume('fork');
  const fork = await (said.forked
    ? forking
    : forking.catch((error) => void expect(error.code).toBe('not_found')));
  if (fork) expectState(fork, 0);
  await fork?.close();

  for (const days of [0, 2, 40])
    expect((await workspaces.reap(inDays(days))).map(({ action }) => action)).not.toContain(
      'failed',
    );
  expect(leftIn(dir)).toEqual([]);
  if (store) expect(await everythingIn(store)).toEqual([]);
}

export async function killInHistory(count, describeStore = () => undefined) {
  const lengthOf = ({ times }, at) => times[PHASES[at + 1] ?? 'end'] - times[PHASES[at]];
  const first = await travel(describeStore);
  const lengths = PHASES.map((_, at) => lengthOf(first.said, at));
  const shares = fc.sample(fc.noBias(fc.nat(999)), { seed: 14, numRuns: 20 * count });
  const hits = PHASES.map(() => 0);
  // A kill that comes late lands in a later phase, so each try aims at the phase with the fewest.
  while (Math.min(...hits) < count / PHASES.length) {
    expect(shares.length, `kills so far: ${hits}`).toBeGreaterThan(0);
    const at = hits.indexOf(Math.min(...hits));
    const wreck = await travel(describeStore, PHASES[at], (lengths[at] * shares.pop()) / 1000);
    const { said } = wreck;
    if (said.phase !== PHASES[at]) lengths[at] = lengthOf(said, at);
    if (said.phase !== 'end') hits[PHASES.indexOf(said.phase)]++;
    await checkWreck(wreck);
  }
}
