// Peers that cannot be development dependencies, because they need a newer Node or clash with one.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const cache = process.env.ROOTGUARD_CACHE ?? join(import.meta.dirname, '../.cache');

/** Installs a package in the cache unless it is there, and gives the path of its main file. */
export function peerPath(name, version) {
  const prefix = join(cache, 'npm', `${name.replace('/', '-')}@${version}`);
  if (!existsSync(join(prefix, 'node_modules', name))) {
    const options = ['--no-save', '--ignore-scripts', '--loglevel', 'error'];
    execFileSync('npm', ['install', '--prefix', prefix, ...options, `${name}@${version}`]);
  }
  return createRequire(join(prefix, 'index.js')).resolve(name);
}
