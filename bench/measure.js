// Times rootguard and its peers in turns within one run, so that noise falls on all alike.
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

/** Ten rules, none of which stands in the way of the benchmark's files beneath `work/`. */
export const TEN_RULES = {
  deny: ['.env', '.env.*', '*.pem', '*.key', '.git/hooks', '/secrets'],
  readOnly: ['.git', '*.lock'],
  writable: ['work', 'out'],
};

export const DISKS = { tmpfs: '/dev/shm', disk: tmpdir() };

const made = [];

/** A fresh directory on 'tmpfs' or 'disk', removed when the suite ends. */
export function scratch(disk) {
  made.push(fs.realpathSync(fs.mkdtempSync(join(DISKS[disk], 'rootguard-bench-'))));
  return made.at(-1);
}

export function removeScratch() {
  for (const dir of made.splice(0)) fs.rmSync(dir, { recursive: true, force: true });
}

/** A source tree of `count` files of 0.2 to 4 KB: twenty to a directory, three levels deep. */
export function plantTree(dir, count) {
  for (let i = 0; i < count; i++) {
    const folder = Math.floor(i / 20);
    const path = join(
      dir,
      `pkg-${Math.floor(folder / 25)}`,
      `lib-${Math.floor(folder / 5) % 5}`,
      `part-${folder % 5}`,
      `module-${i}.js`,
    );
    if (i % 20 === 0) fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, `// ${i}\n`.padEnd(200 + ((i * 7919) % 3900), 'x'));
  }
  return dir;
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function time(run, repeats) {
  const started = performance.now();
  for (let i = 0; i < repeats; i++) {
    const result = run(i);
    if (result instanceof Promise) await result;
  }
  return (performance.now() - started) / repeats;
}

/**
 * Gives a row whose `ratio` is our speed over the fastest peer's: the median over the rounds.
 * `peers` maps names to functions. With `before`, which is not timed, each turn is one call;
 * otherwise a turn repeats the call for about `turnMs`.
 */
export async function compare({ work, target, ours, peers, before, rounds = 9, turnMs = 25 }) {
  const sides = Object.entries({ ours, ...peers }).map(([name, run]) => ({
    name,
    run,
    repeats: 1,
    times: [],
  }));
  for (let round = -2; round < rounds; round++) {
    for (const side of round % 2 ? sides.toReversed() : sides) {
      await before?.();
      const ms = await time(side.run, side.repeats);
      if (!before) side.repeats = Math.ceil(Math.min(turnMs / ms, side.repeats * 200));
      if (round >= 0) side.times.push(ms);
    }
  }
  const [us, ...others] = sides;
  const [peer] = others.sort((a, b) => median(a.times) - median(b.times));
  const ratio = median(us.times.map((ms, round) => peer.times[round] / ms));
  return {
    work,
    peer: peer.name,
    oursMs: median(us.times),
    peerMs: median(peer.times),
    ratio,
    target,
  };
}

/** A row for a figure that is no ratio to a peer, such as peak memory, with the most allowed. */
export function figure({ work, value, unit, most }) {
  return { work, value, unit, most };
}

export const isMissed = (row) => row.ratio < row.target || row.value > row.most;
export const round = (value) => Number(value.toPrecision(3));
export const duration = (ms) => (ms < 1 ? `${round(ms * 1000)} µs` : `${round(ms)} ms`);
