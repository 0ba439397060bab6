// Pinning, delivering, listing and reaping at size.
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openWorkspaces } from 'rootguard';
import { compare, figure, plantTree, removeScratch, scratch } from '../measure.js';

const HASHED_AT_ONCE = 64;

async function copyAndHash(from, to) {
  await fs.promises.cp(from, to, { recursive: true });
  const entries = await fs.promises.readdir(to, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile());
  async function work() {
    for (let file = files.pop(); file; file = files.pop())
      hash('sha256', await fs.promises.readFile(join(file.parentPath, file.name)));
  }
  await Promise.all(Array.from({ length: HASHED_AT_ONCE }, work));
}

function pinning() {
  const from = plantTree(scratch('tmpfs'), 20_000);
  const to = join(scratch('tmpfs'), 'copy');
  const workspaces = openWorkspaces({ dir: to });
  return compare({
    work: 'pin 20,000 files, tmpfs',
    target: 2,
    rounds: 3,
    before: () => fs.rmSync(to, { recursive: true, force: true }),
    ours: async () => (await workspaces.create({ inputs: { tree: { from } } })).close(),
    peers: { 'fs.promises.cp and hashing': () => copyAndHash(from, to) },
  });
}

/** In a process of its own, whose peak is then that of the delivery. */
function largeDelivery() {
  const program = `
    import { openWorkspaces } from 'rootguard';
    await openWorkspaces({ dir: process.argv[1] }).run({ outputs: { video: {} } }, async (ws) => {
      await ws.root.write('outputs/video', '');
      await ws.root.fs.promises.truncate('outputs/video', 5e9);
      const { artifacts } = await ws.deliver();
      if (artifacts[0].size !== 5e9) throw new Error('not all of it was delivered');
    });
    console.log(process.resourceUsage().maxRSS);`;
  const cwd = fileURLToPath(new URL('.', import.meta.url));
  const args = ['--input-type=module', '-e', program, scratch('disk')];
  const kibibytes = Number(execFileSync(process.execPath, args, { cwd }));
  return figure({
    work: 'peak memory to deliver 5 GB, disk',
    value: kibibytes * 1.024e-3,
    unit: 'MB',
    most: 150,
  });
}

async function timeOf(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Copies of two real runs: nine in ten are delivered, and the rest suspended with their directories. */
async function withRuns(count) {
  const model = openWorkspaces({ dir: scratch('tmpfs') });
  for (const id of ['delivered', 'suspended']) {
    await model.run({ id, outputs: { a: {} } }, async (ws) => {
      await ws.root.write('outputs/a', 'a');
      if (id === 'delivered') await ws.deliver();
    });
  }
  const dir = scratch('tmpfs');
  for (let i = 0; i < count; i++) {
    const [kind, id] = [i % 10 ? 'delivered' : 'suspended', `run-${i}`];
    for (const part of i % 10 ? ['store'] : ['store', 'runs'])
      fs.cpSync(join(model.dir, part, kind), join(dir, part, id), { recursive: true });
    const record = join(dir, 'store', id, 'run.json');
    fs.writeFileSync(record, JSON.stringify({ ...JSON.parse(fs.readFileSync(record)), id }));
  }
  return openWorkspaces({ dir });
}

async function* scaling() {
  const [few, many] = [await withRuns(1000), await withRuns(10_000)];
  const later = { now: new Date(Date.now() + 2 * 86_400_000) };
  for (const [name, rounds, call] of [
    ['list', 3, (workspaces) => workspaces.list()],
    ['reap with nothing due', 3, (workspaces) => workspaces.reap()],
    ['reap with a tenth due', 1, (workspaces) => workspaces.reap(later)],
  ]) {
    const best = [Infinity, Infinity];
    for (let round = 0; round < rounds; round++)
      for (const [i, workspaces] of [few, many].entries())
        best[i] = Math.min(best[i], await timeOf(() => call(workspaces)));
    yield figure({ work: `${name}, 10,000 runs, tmpfs`, value: best[1], unit: 'ms' });
    yield figure({
      work: `${name}, 10,000 runs over 1,000`,
      value: best[1] / best[0],
      unit: 'times',
      most: 13,
    });
  }
  const stored = (await many.list()).filter((run) => run.checkpoint ?? run.delivery);
  if (stored.length !== 10_000) throw new Error('the reaper did not store every due run');
}

async function manyAtOnce() {
  const workspaces = openWorkspaces({ dir: scratch('disk') });
  const value = await timeOf(async () => {
    const manifest = (i) => ({ inputs: { order: { data: `${i}` } }, outputs: { report: {} } });
    const all = await Promise.all(
      Array.from({ length: 200 }, (_, i) => workspaces.create(manifest(i))),
    );
    await Promise.all(
      all.map(async (ws, i) => {
        await ws.root.fs.promises.copyFile('inputs/order', 'outputs/report');
        await ws.checkpoint();
        const { artifacts } = await ws.deliver();
        await ws.close();
        if (String(await workspaces.read(artifacts[0].ref)) !== `${i}`)
          throw new Error('a wrong report');
      }),
    );
  });
  return figure({ work: '200 workspaces at once, from create to read, disk', value, unit: 'ms' });
}

export default async function* () {
  // First, because a child's peak memory starts from its parent's on Linux.
  for (const measure of [largeDelivery, pinning, manyAtOnce]) {
    yield await measure();
    removeScratch();
  }
  yield* scaling();
}
