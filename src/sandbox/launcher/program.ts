// Finds the launcher and starts it.
import { hasCode } from '../../errors.js';
import { readFile } from '../../guard/contents.js';
import { toBytes } from '../../native/names.js';
import { unavailable } from '../backend.js';
import { calls } from '../descriptors.js';
import { host } from '../host.js';

const { errno } = process.getBuiltinModule('node:os').constants;
const { fileURLToPath } = process.getBuiltinModule('node:url');
const NAME = 'rootguard-launcher';

/** The ways to run it, best first. */
let paths: string[] | undefined;

/**
 * A copy in memory needs no execute bit, which some package managers drop, and no command can
 * replace it. The file itself is for systems that run no program from memory.
 */
function locate(): string[] {
  // As node-gyp-build looks for the addon.
  const built = process.env.PREBUILDS_ONLY ? [] : ['build/Release'];
  for (const directory of [...built, `prebuilds/linux-${process.arch}`]) {
    // The build puts this code directly in dist/.
    const path = fileURLToPath(new URL(`../${directory}/${NAME}`, import.meta.url));
    try {
      const sealed = calls().sealProgram(host().sync(readFile(host(), path, 0)) as Buffer);
      return sealed < 0 ? [path] : [`/proc/self/fd/${sealed}`, path];
    } catch (error) {
      if (!hasCode(error, 'ENOENT')) throw error;
    }
  }
  throw unavailable(
    `${NAME} is missing for linux-${process.arch}`,
    'If this program is bundled, keep "rootguard" external. Otherwise build it: npm run build:native --prefix node_modules/rootguard.',
  );
}

/** Gives its pid, or minus errno. It gets these descriptors from 3 on. */
export function startLauncher(descriptors: number[]): number {
  paths ??= locate();
  for (;;) {
    const pid = calls().start(toBytes(paths[0] as string), descriptors);
    if (paths.length === 1 || ![errno.EACCES, errno.EPERM].includes(-pid)) return pid;
    paths.shift();
  }
}
