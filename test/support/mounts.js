// Real mounts for tests, made in scratch directories and undone when the test ends. They need root.
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { program } from './programs.js';
import { scratch } from './scratch.js';

const run = (command, args, env) =>
  execFileSync(command, args, { stdio: 'pipe', env: { ...process.env, ...env } });

/** For `test.skipIf`. */
export const canMount =
  process.platform === 'linux' &&
  process.getuid() === 0 &&
  spawnSync('unshare', ['-m', 'true']).status === 0;
export const canMountOddDisk =
  canMount && fs.existsSync('/dev/fuse') && fs.existsSync('/usr/include/fuse3');
export const canMountExfat =
  canMount && fs.existsSync('/dev/loop-control') && fs.existsSync('/usr/sbin/mount.exfat-fuse');

function mounted(place) {
  onTestFinished(() => spawnSync('umount', ['--lazy', place]));
  return place;
}

/** A disk in memory that is full after `size`. */
export function mountTmpfs(size = '1m', place = scratch()) {
  run('mount', ['-t', 'tmpfs', '-o', `size=${size}`, 'tmpfs', place]);
  return mounted(place);
}

/** Shows the file or directory `source` at `place`, which must exist. */
export function mountBind(source, place) {
  run('mount', ['--bind', source, place]);
  return mounted(place);
}

/** An overlay on `lower`, as a container's disk is. */
export function mountOverlay(lower = scratch()) {
  const [upper, work, place] = [scratch(), scratch(), scratch()];
  const layers = `lowerdir=${lower},upperdir=${upper},workdir=${work}`;
  run('mount', ['-t', 'overlay', '-o', layers, 'overlay', place]);
  return mounted(place);
}

/** A disk that ignores case, and has no permissions and no links. */
export function mountExfat(place = scratch()) {
  const image = join(scratch(), 'image');
  fs.writeFileSync(image, '');
  fs.truncateSync(image, 32 * 1024 * 1024);
  run('/usr/sbin/mkfs.exfat', [image]);
  run('mount', ['-t', 'exfat-fuse', '-o', 'loop', image, place]);
  return mounted(place);
}

/** A FUSE disk with the oddities that odd-disk.c describes. `lacks` is an error's name, such as 'EPERM'. */
export function mountOddDisk(
  { newInodes, lacks, frozenBy, noTypes, keepsNames, backing = scratch() },
  place = scratch(),
) {
  const env = {
    NEW_INODES: +!!newInodes,
    LACKS: constants.errno[lacks] ?? 0,
    FROZEN_BY: frozenBy,
    KEEPS_NAMES: +!!keepsNames,
    NO_TYPES: +!!noTypes,
  };
  run(program('odd-disk', ['-lfuse3']), [backing, place], env);
  return mounted(place);
}
