// Kills a worker in each phase of a run's life, and checks what it leaves.
import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { everythingIn, storeFrom } from '../store/describe.js';
import { plant, scratch } from '../support/scratch.js';
import { allow, inDays, leftIn, setUp, startWorker, until } from './set-up.js';

const PHASES = ['create', 'work', 'checkpoint', 'deliver', 'close', 'reap'];
const REPORT = 'report\n'.repeat(2000);

/** Runs the worker, and kills it `delay` ms into `phase`. Gives all that it had said. */
async function live(describeStore, phase, delay) {
  const top = plant(scratch(), { 'repo/a.txt': 'a', 'repo/lib/b.txt': 'b' });
  const place = { dir: join(top, 'agent'), store: describeStore() };
  const manifest = {
    id: 'run',
    inputs: { repo: { from: join(top, 'repo'), editable: true }, order: { data: 'twelve' } },
    outputs: { '**/*.md': {} },
    retain: '30d',
  };
  const { child, closed } = startWorker('live', { ...place, manifest, report: REPORT });
  const said = { times: {} };
  child.on('message', (message) => {
    Object.assign(said, message);
    if (message.phase) said.times[message.phase] = performance.now();
    if (message.phase && message.phase === phase) setTimeout(() => child.kill('SIGKILL'), delay);
  });
  const [status] = await closed;
  expect(status ?? 0).toBe(0);
  return { ...place, top, said };
}

async function checkWreck({ dir, store: description, top, said }) {
  const store = await storeFrom(description);
  const { workspaces } = setUp({ dir, store });
  await until(async () => (await workspaces.list({ status: 'running' })).length === 0);
  const [info] = (await workspaces.list()).filter(({ id }) => id === 'run');
  if (said.created) expect(info).toBeDefined();
  if (said.refs) expect(info.delivery.artifacts.map(({ ref }) => ref)).toEqual(said.refs);
  expect(info?.status === 'delivered').toBe(info?.delivery !== undefined);

  let delivery = info?.delivery;
  const resuming = info && !delivery && workspaces.resume(said.checkpoint ?? 'run', allow);
  const ws = await (said.created
    ? resuming
    : resuming?.catch((error) => void expect(error.code).toBe('not_found')));
  if (ws) {
    const { version } = ws.manifest.inputs.order;
    expect(ws.root.fs.readFileSync('inputs/order', 'utf8')).toBe(
      version === '13' ? 'thirteen' : 'twelve',
    );
    if (said.saved) expect([ws.progress, version]).toEqual([{ step: 1 }, '13']);
    else for (const name of ['a.md', 'deep/b.md']) await ws.root.write(`outputs/${name}`, REPORT);
    await ws.apply('repo');
    delivery = await ws.deliver();
    await ws.close();
  }
  if (said.saved) expect(fs.readFileSync(join(top, 'repo/a.txt'), 'utf8')).toBe('changed');
  if (said.drafted) {
    const other = await workspaces.resume('other', allow);
    expect(other.root.fs.readFileSync('work/draft', 'utf8')).toBe(REPORT);
    await other.close();
  }

  const reap = async (days) =>
    expect(await workspaces.reap(inDays(days))).not.toContainEqual(
      expect.objectContaining({ action: 'failed' }),
    );
  await reap(0);
  await reap(2);
  if (delivery) expect(delivery.artifacts.map(({ name }) => name)).toEqual(['a.md', 'deep/b.md']);
  for (const { ref } of delivery?.artifacts ?? [])
    expect(String(await workspaces.read(ref))).toBe(REPORT);
  await reap(40);
  expect(leftIn(dir)).toEqual([]);
  if (store) expect(await everythingIn(store)).toEqual([]);
}

export async function killAtRandom(count, describeStore = () => undefined) {
  const { times } = (await live(describeStore)).said;
  const lengths = PHASES.map((phase, i) => times[PHASES[i + 1] ?? 'end'] - times[phase]);
  const shares = fc.sample(fc.noBias(fc.nat(999)), { seed: 5, numRuns: 20 * count });
  const hits = Object.fromEntries(PHASES.map((phase) => [phase, 0]));
  // A kill that comes late lands in a later phase, so each try aims at the phase with the fewest.
  while (Object.values(hits).some((made) => made < count / PHASES.length)) {
    expect(shares.length, `kills so far: ${JSON.stringify(hits)}`).toBeGreaterThan(0);
    const phase = PHASES.toSorted((a, b) => hits[a] - hits[b])[0];
    const at = PHASES.indexOf(phase);
    const wreck = await live(describeStore, phase, (lengths[at] * shares.pop()) / 1000);
    const { said } = wreck;
    if (said.phase !== phase) lengths[at] = said.times[PHASES[at + 1] ?? 'end'] - said.times[phase];
    if (said.phase !== 'end') hits[said.phase]++;
    await checkWreck(wreck);
  }
}
