// Extracting many small files, against the tar package in its sync mode, which is its faster one.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { openRoot } from 'rootguard';
import { extract } from 'tar';
import { compare, DISKS, plantTree, scratch, TEN_RULES } from '../measure.js';

export default async function* () {
  const tree = plantTree(scratch('tmpfs'), 10_000);
  for (const disk of Object.keys(DISKS)) {
    const dir = scratch(disk);
    const root = openRoot(dir, TEN_RULES);
    for (const name of disk === 'tmpfs' ? ['files.tar', 'files.tar.gz'] : ['files.tar.gz']) {
      const file = join(dir, name);
      execFileSync('tar', ['-caf', file, '.'], { cwd: tree });
      let cwd;
      yield compare({
        work: `extract 10,000 small files from ${name}, ${disk}`,
        target: 2,
        rounds: 3,
        before() {
          // ext4 is slow to hand out inodes that were freed seconds ago, so nothing is removed there.
          if (cwd && disk === 'tmpfs') fs.rmSync(cwd, { recursive: true });
          fs.mkdirSync(join(dir, 'out'), { recursive: true });
          cwd = fs.mkdtempSync(join(dir, 'out/run-'));
        },
        ours: () => root.extract(name, cwd),
        peers: { 'tar, sync': () => extract({ file, cwd, sync: true }) },
      });
    }
    root.close();
  }
}
