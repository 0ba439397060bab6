// The package as it ships, with the launcher from prebuilds/.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isLinux } from '../support/platform.js';
import { program } from '../support/programs.js';
import { plant, scratch } from '../support/scratch.js';

test.skipIf(!isLinux)(
  "the guide's run works as in Docker, with no other program",
  { timeout: 300_000 },
  () => {
    const dir = plant(scratch(), { 'package.json': '{}', 'notes.txt': 'one\ntwo\n', bin: {} });
    const npm = (cwd, ...args) =>
      execFileSync('npm', args, { cwd, encoding: 'utf8', stdio: 'pipe' });
    const tarball = npm(
      '.',
      'pack',
      '--silent',
      '--ignore-scripts',
      '--pack-destination',
      dir,
    ).trim();
    npm(dir, 'install', '--prefer-offline', '--no-audit', `./${tarball}`);
    const installed = join(dir, 'node_modules/rootguard');
    // Some package managers drop the execute bit.
    fs.chmodSync(join(installed, `prebuilds/linux-${process.arch}/rootguard-launcher`), 0o644);

    const guide = fs.readFileSync('docs/cli.md', 'utf8');
    plant(dir, { 'job.yaml': /```yaml\n(# job\.yaml.*?)```/s.exec(guide)[1] });
    const script = /```sh\n(rootguard run job\.yaml.*?)```/s.exec(guide)[1];
    // Only the programs that the example names can be found.
    const which = (name) =>
      execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim();
    for (const name of ['node', 'sh', 'wc'])
      fs.symlinkSync(fs.realpathSync(which(name)), join(dir, 'bin', name));
    const env = { PATH: join(dir, 'bin'), HOME: dir };
    const alias = `rootguard() { "${installed}/dist/cli/main.js" "$@"; }`;
    const options = { cwd: dir, env, encoding: 'utf8', stdio: 'pipe' };
    const output = execFileSync(
      program('as-in-docker'),
      ['/bin/sh', '-ec', `${alias}\n${script}`],
      options,
    );
    expect(output).toContain('2 inputs/notes.txt');
  },
);
