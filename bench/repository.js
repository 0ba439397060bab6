// A repository of real code, made of the files of this project's node_modules.
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';

const INSTALLED = join(import.meta.dirname, '../node_modules');
export const [TRACKED, IGNORED] = [8000, 15_000];

/** Two hundred lines, in the shapes that the usual templates have. */
export const GITIGNORE = Array.from({ length: 25 }, (_, i) => [
  `*.ext${i}`,
  `cache-${i}/`,
  `/out${i}`,
  `tool${i}-debug.log*`,
  `*.p${i}[cod]`,
  `.editor${i}/*`,
  `!.editor${i}/settings.json`,
  i === 0 ? 'node_modules/' : `**/generated${i}/**/*.js`,
]).flat();

/** The paths of one part's tracked files. */
export function sources() {
  const all = fs.readdirSync(INSTALLED, { recursive: true }).filter((path) => {
    const stats = fs.lstatSync(join(INSTALLED, path));
    return stats.isFile() && stats.size < 2_000_000 && !/node_modules|(?:^|\/)\./.test(path);
  });
  all.sort();
  return Array.from({ length: TRACKED }, (_, i) => all[Math.floor((i * all.length) / TRACKED)]);
}

/** Plants the tracked and the ignored files of one part. `duplicate` makes each ignored one. */
export function plantPart(dir, paths, duplicate = fs.linkSync) {
  for (const path of paths) {
    fs.mkdirSync(dirname(join(dir, path)), { recursive: true });
    fs.copyFileSync(join(INSTALLED, path), join(dir, path));
  }
  for (let i = 0; i < IGNORED; i++) {
    const folder = join(dir, `node_modules/package-${Math.floor(i / 15)}`);
    if (i % 15 === 0) fs.mkdirSync(folder, { recursive: true });
    duplicate(join(dir, paths[i % paths.length]), join(folder, `${i}.js`));
  }
}

/** In milliseconds. */
export async function longestStall(run) {
  const delays = monitorEventLoopDelay({ resolution: 1 });
  delays.enable();
  await setTimeout(5);
  await run();
  await setTimeout(5);
  delays.disable();
  return delays.max / 1e6;
}
