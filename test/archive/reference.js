// What tar and unzip make of an archive.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';

export const TAR = 'tar --no-same-permissions -xf "$1"';
export const UNZIP = 'unzip -q "$1"';

export const sh = (script, cwd, ...args) =>
  execFileSync('sh', ['-ec', script, 'sh', ...args], {
    cwd,
    stdio: 'pipe',
    maxBuffer: Infinity,
    env: { ...process.env, LC_ALL: 'C.UTF-8' },
  });

/** Type, mode, links, time and content of everything beneath `dir`, by the bytes of its path. */
export function describeTree(dir) {
  const format = '%P\\0%y %m %n %l %Ts\\0';
  const fields = sh(`find . -mindepth 1 -printf '${format}'`, dir).toString('latin1').split('\0');
  const tree = {};
  for (let i = 0; i + 1 < fields.length; i += 2) {
    const [name, facts] = [fields[i], fields[i + 1]];
    const path = Buffer.from(`${dir}/${name}`, 'latin1');
    tree[name] = facts.startsWith('f')
      ? `${facts} ${createHash('sha256').update(fs.readFileSync(path)).digest('hex')}`
      : facts.replace(/\d+$/, '');
  }
  return tree;
}
