// What confining a command costs, on each back end. The peer needs bubblewrap, socat and ripgrep.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { SandboxManager } from '@anthropic-ai/sandbox-runtime';
import { openWorkspaces } from 'rootguard';
import { compare, figure, median, plantTree, scratch } from '../measure.js';

const BACKENDS = ['namespaces', 'landlock'];

async function succeeds(child) {
  const [code] = await once(child, 'close');
  if (code !== 0) throw new Error(`${child.spawnargs.join(' ')} exited with ${code}`);
}

function* eachBackend() {
  for (const backend of BACKENDS) {
    process.env.ROOTGUARD_SANDBOX = backend;
    yield backend;
  }
}

const plain = () => succeeds(spawn('true'));
// The peer's own way to run a command.
const wrapped = async () =>
  succeeds(spawn(await SandboxManager.wrapWithSandbox('true'), { shell: true }));

/** A sandbox is taken down after its command has ended, which no other side's turn should pay for. */
async function* starts(ws, condition, peerRounds = 9) {
  const before = () => setTimeout(25);
  for (const backend of eachBackend()) {
    const work = `ws.spawn of true, ${backend}${condition}`;
    const ours = () => succeeds(ws.spawn('true'));
    yield await compare({ work, ours, peers: { spawn: plain }, target: 0.5, before, rounds: 21 });
    const peers = { 'sandbox-runtime': wrapped };
    yield await compare({ work, ours, peers, target: 5, before, rounds: peerRounds });
  }
}

async function longestStall(run) {
  const stalls = [];
  for (let round = 0; round < 3; round++) {
    const delays = monitorEventLoopDelay({ resolution: 1 });
    delays.enable();
    await setTimeout(5);
    await run();
    await setImmediate();
    delays.disable();
    stalls.push(delays.max / 1e6);
  }
  return median(stalls);
}

async function* crowds(ws) {
  const many = (start) => () => Promise.all(Array.from({ length: 400 }, start));
  for (const backend of eachBackend()) {
    const calls = {
      'ws.exec': () => ws.exec('true'),
      'ws.spawn': () => succeeds(ws.spawn('true')),
    };
    for (const [name, start] of Object.entries(calls)) {
      const work = `Longest stall in 400 ${name} at once, ${backend}`;
      yield figure({ work, value: await longestStall(many(start)), unit: 'ms', most: 50 });
    }
  }
}

/** Jobs in an open sandbox, beside the same outside. */
async function* jobs(ws) {
  const cwd = join(ws.path, 'work');
  const native = new URL('../../native', import.meta.url);
  fs.cpSync(native, join(cwd, 'native'), { recursive: true });
  plantTree(join(cwd, 'tree'), 2000);
  await succeeds(spawn('tar', ['cf', 'tree.tar', 'tree'], { cwd }));
  const build =
    'make -sB -j2 CXXFLAGS="-std=c++20 -Inative" native/launcher/system.o native/posix/terminal.o';
  const scripts = [
    ['true', 'true', 1, 15],
    ['make with g++', build, 1 / 1.3, 3],
    ['grep -r of 2,000 files', 'grep -rc x tree >/dev/null', undefined, 5],
    ['untar and delete 2,000 files', 'mkdir t && tar xf tree.tar -C t && rm -r t', undefined, 3],
  ];
  for (const backend of eachBackend()) {
    const sandbox = await ws.sandbox();
    for (const [name, script, target, rounds] of scripts) {
      const argv = name === 'true' ? ['true', []] : ['sh', ['-c', script]];
      yield await compare({
        work: `${name} in an open sandbox, ${backend}`,
        ours: () => succeeds(sandbox.spawn(...argv, { cwd: 'work' })),
        peers: { spawn: () => succeeds(spawn(...argv, { cwd })) },
        target: target && Number(target.toFixed(2)),
        rounds,
      });
    }
    await sandbox.close();
  }
}

async function* underStrain(ws) {
  const descriptors = Array.from({ length: 10_000 }, () => fs.openSync('/dev/null'));
  yield* starts(ws, ', 10,000 descriptors', 3);
  for (const fd of descriptors) fs.closeSync(fd);

  const ballast = Buffer.alloc(2 ** 30, 1);
  yield* starts(ws, `, ${ballast.length / 2 ** 30} GB controller`, 3);
}

export default async function* () {
  const parts = process.env.ROOTGUARD_BENCH_PARTS ?? 'starts jobs crowds files strain';
  const ws = await openWorkspaces({ dir: scratch('disk') }).create({});
  await SandboxManager.initialize({
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: [join(ws.path, 'work')], denyWrite: [] },
  });
  try {
    if (parts.includes('starts')) yield* starts(ws, '');
    if (parts.includes('jobs')) yield* jobs(ws);
    if (parts.includes('crowds')) yield* crowds(ws);
    if (parts.includes('files')) {
      const full = await openWorkspaces({ dir: scratch('tmpfs') }).create({});
      plantTree(join(full.path, 'work'), 200_000);
      yield* starts(full, ', 200,000 files', 3);
      await full.close();
    }
    if (parts.includes('strain')) yield* underStrain(ws);
  } finally {
    await SandboxManager.reset();
    await ws.close();
  }
}
