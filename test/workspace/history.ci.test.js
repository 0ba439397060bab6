import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { canMount } from '../support/mounts.js';
import { plant, scratch } from '../support/scratch.js';
import { killInHistory } from './history-crashes.js';
import { checkRandomHistories } from './history-model.js';
import { setUp } from './set-up.js';

const KILLS = Number(process.env.ROOTGUARD_HISTORY_KILLS ?? 201);
const RUNS = Number(process.env.ROOTGUARD_HISTORY_RUNS ?? 30);

test(
  `${KILLS} kills lose no checkpoint and leave nothing half restored`,
  () => killInHistory(KILLS),
  1_800_000,
);

test(
  `${RUNS} random histories restore exactly what was saved`,
  () => checkRandomHistories(RUNS),
  1_800_000,
);

test.skipIf(!canMount).each(['xfs', 'btrfs'])(
  'on %s a copy and a fork each take under a tenth of the space',
  async (type) => {
    const [image, disk] = [join(scratch(), 'image'), scratch()];
    fs.writeFileSync(image, '');
    fs.truncateSync(image, 400 * 2 ** 20);
    execFileSync(`mkfs.${type}`, ['-q', image]);
    execFileSync('mount', ['-o', 'loop', image, disk]);
    onTestFinished(() => spawnSync('umount', ['--lazy', disk]));
    async function spaceOf(work) {
      const free = () => {
        execFileSync('sync', ['-f', disk]);
        const { bfree, bsize } = fs.statfsSync(disk);
        return bfree * bsize;
      };
      const before = free();
      const result = await work();
      return [before - free(), result];
    }
    const files = Array.from({ length: 1500 }, (_, i) => [
      `${i % 3 ? 'cache' : 'src'}/${i % 50}/${i}`,
      randomBytes(i ? 12_000 : 9e6),
    ]);
    const [source, from] = await spaceOf(() =>
      plant(join(disk, 'source'), Object.fromEntries(files)),
    );
    const { create } = setUp({ dir: join(disk, 'agent') });
    const [copy, ws] = await spaceOf(() =>
      create({ inputs: { repo: { from, editable: true, ignore: ['cache'] } } }),
    );
    const [fork, other] = await spaceOf(() => ws.fork());
    await other.close();
    expect(Math.max(copy, fork) / source).toBeLessThan(0.1);
    for (const [path, bytes] of files.slice(0, 3))
      expect(fs.readFileSync(join(other.path, 'work/repo', path)).equals(bytes)).toBe(true);
  },
  300_000,
);
