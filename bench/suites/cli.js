// What confining a command and starting the command line cost.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openWorkspaces } from 'rootguard';
import { compare, figure, plantTree, scratch } from '../measure.js';

const BIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

async function succeeds(child) {
  const [code] = await once(child, 'close');
  if (code !== 0) throw new Error(`${child.spawnargs.at(-1)} exited with ${code}`);
}

/** How much longer `ours` takes than `bare`. */
async function overhead(work, ours, bare) {
  const { oursMs, peerMs } = await compare({ work, ours, peers: { bare }, rounds: 15 });
  return figure({ work, value: oursMs - peerMs, unit: 'ms' });
}

export default async function* () {
  const quiet = { stdio: 'ignore' };
  const dir = scratch('disk');
  const ws = await openWorkspaces({ dir }).create({ deny: ['.env', '*.pem'] });
  const confined = () => succeeds(ws.spawn('true', [], quiet));
  const unconfined = () => succeeds(spawn('true', [], quiet));
  yield await overhead('ws.spawn, over child_process.spawn', confined, unconfined);
  plantTree(join(ws.root.path, 'work'), 20_000);
  yield await overhead('ws.spawn with 20,000 files in work/', confined, unconfined);
  await ws.close();

  const manifest = JSON.stringify({ inputs: { a: { data: 'a' } }, outputs: { a: {} } });
  const cwd = scratch('disk');
  for (const name of ['job.json', 'job.yaml']) fs.writeFileSync(join(cwd, name), manifest);
  fs.writeFileSync(join(cwd, 'empty.mjs'), '');
  const env = { ...process.env, ROOTGUARD_DIR: dir };
  const node = (args) => () => succeeds(spawn(process.execPath, args, { ...quiet, cwd, env }));
  const copy = '-- cp inputs/a outputs';
  for (const typed of ['--help', 'ls', `run job.json ${copy}`, `run job.yaml ${copy}`]) {
    const work = `rootguard ${typed.replace(` ${copy}`, '')}, over Node's own start`;
    yield await overhead(work, node([BIN, ...typed.split(' ')]), node(['empty.mjs']));
  }
}
