import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const isWindows = process.platform === 'win32';
/** Wine keeps a removed file's name until the file is closed, as FAT does and NTFS does not. */
export const isWine = isWindows && 'WINEHOMEDIR' in process.env;
export const isLinux = process.platform === 'linux';
/** No git can be had for Wine. Anywhere else, a missing git is a failure. */
export const hasGit = !isWine || spawnSync('git', ['version']).status === 0;

function probeSymlinks() {
  const dir = fs.mkdtempSync(join(process.env.ROOTGUARD_TEST_DIR ?? tmpdir(), 'rootguard-test-'));
  try {
    fs.symlinkSync('target', join(dir, 'link'));
    // Wine reports success and makes nothing.
    return fs.lstatSync(join(dir, 'link')).isSymbolicLink();
  } catch {
    return false;
  } finally {
    fs.rmSync(dir, { recursive: true });
  }
}

/** False on exFAT, under Wine, and on Windows without Developer Mode or an administrator's rights. */
export const hasSymlinks = probeSymlinks();
