import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';

const cache = fileURLToPath(new URL('../../.cache/programs', import.meta.url));

/** The path of one of the small C programs in this directory, compiled on first use. */
export function program(name, flags = []) {
  const source = fileURLToPath(new URL(`${name}.c`, import.meta.url));
  const path = `${cache}/${name}-${createHash('sha256').update(fs.readFileSync(source)).digest('hex').slice(0, 12)}`;
  if (!fs.existsSync(path)) {
    fs.mkdirSync(cache, { recursive: true });
    execFileSync('cc', ['-O2', source, '-o', `${path}.${process.pid}`, ...flags]);
    fs.renameSync(`${path}.${process.pid}`, path);
  }
  return path;
}
