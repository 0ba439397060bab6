// Extracting many small files: against the tar package in its sync mode, which is its faster one,
// and against GNU tar for the compressions that the package lacks.

import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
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

  const dir = scratch('tmpfs');
  const root = openRoot(dir, TEN_RULES);
  const code = fileURLToPath(new URL('../../node_modules/webpack', import.meta.url));
  for (const name of ['code.tar.xz', 'code.tar.bz2', 'code.tar.zst']) {
    execFileSync('tar', ['-caf', join(dir, name), '-C', code, '.']);
    const cwd = join(dir, 'out');
    yield compare({
      work: `extract the webpack package from ${name}, tmpfs`,
      rounds: 3,
      before() {
        fs.rmSync(cwd, { recursive: true, force: true });
        fs.mkdirSync(cwd);
      },
      ours: () => root.extract(name, cwd),
      peers: { 'GNU tar': () => execFileSync('tar', ['-xf', join(dir, name)], { cwd }) },
    });
  }
  root.close();
}
