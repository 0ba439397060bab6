// The paths that a caller adds to what a command sees.
import { RootguardError } from '../errors.js';
import { mountOf } from './host.js';
import { isWithin, type View } from './view.js';

const { resolve } = process.getBuiltinModule('node:path');

type Granted = 'read' | 'write';

// Every spelling of each directory that a command of this process could write to, with its real
// path. A link in one of them may be a command's.
const everWritable = new Map<string, string>();

export function wasWritable(path: string): boolean {
  return [...everWritable.keys()].some((top) => isWithin(path, top));
}

function refuse(key: Granted, path: string, fault: string): RootguardError {
  const message = `The option "${key}" names ${JSON.stringify(path)}, which ${fault}.`;
  return new RootguardError('invalid_option', message, { key, path });
}

function faultIn(path: string, real: string, hidden: readonly string[]): string | undefined {
  if (real === '/' || real === '/tmp' || isWithin(real, '/proc') || isWithin(real, '/dev'))
    return 'cannot be shared, because a command has its own /tmp, /proc and /dev';
  const secret = hidden.find((top) => isWithin(real, top));
  if (secret) return `lies in ${secret}, where a command sees only its own run`;
  for (const [spelling, top] of everWritable) {
    if (isWithin(path, spelling) && !isWithin(real, top))
      return `leads out of ${top} through a link that a command could have made`;
  }
  return undefined;
}

/** Relative paths start at this process's working directory. */
export function grantedView(
  paths: Partial<Record<Granted, readonly string[] | undefined>>,
  hidden: readonly string[],
): View {
  const view: View = { mounts: [], aliases: [] };
  for (const key of ['write', 'read'] as const) {
    for (const path of (paths[key] ?? []).map((given) => resolve(given)).sort()) {
      const mount = mountOf(path, key);
      if (!mount) throw refuse(key, path, 'does not exist or cannot be reached');
      const fault = faultIn(path, mount.path, hidden);
      if (fault) throw refuse(key, path, fault);
      if (key === 'write') everWritable.set(path, mount.path).set(mount.path, mount.path);
      view.mounts.push(mount);
      if (mount.path !== path) view.aliases.push({ path, real: mount.path });
    }
  }
  return view;
}
