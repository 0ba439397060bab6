// The paths that a caller adds to what a command sees.

import { RootguardError } from '../errors.js';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import { isWithin } from '../guard/spelling.js';
import type { Task } from '../native/task.js';
import { invalidOption } from '../options.js';
import { host, mountOf } from './host.js';
import { ancestorsOf, type View } from './view.js';

const { resolve } = process.getBuiltinModule('node:path');

type Granted = 'read' | 'write';

const MOST_LINKS = 40;

// The real path of each directory that a command of this process could write to.
const everWritable = new Set<string>();

export function markWritable(real: string): void {
  everWritable.add(real);
}

/** The outermost directory at or above `path` that a command could write to, if any. */
export function writableAbove(path: string): string | undefined {
  return [path, ...ancestorsOf(path)].findLast((top) => everWritable.has(top));
}

/** Where `path` ends, and the real path of each link that it passes. */
function* trace(path: string): Task<{ end: string; links: string[] }> {
  const links: string[] = [];
  const names = path.split('/').reverse();
  let end = '/';
  while (names.length > 0 && links.length <= MOST_LINKS) {
    const next = resolve(end, names.pop() as string);
    const target = yield* direct.readlink(host(), next.slice(1)).attempt();
    if (failed(target)) end = next;
    else {
      links.push(next);
      names.push(...target.split('/').reverse());
      if (target.startsWith('/')) end = '/';
    }
  }
  return { end, links };
}

function refuse(key: Granted | 'home', path: string, fault: string): RootguardError {
  const message = `The option "${key}" names ${JSON.stringify(path)}, which ${fault}.`;
  return new RootguardError('invalid_option', message, { key, path });
}

function faultIfHidden(places: readonly string[], hidden: readonly string[]): string | undefined {
  const secret = hidden.find((top) => places.some((place) => isWithin(place, top)));
  return secret && `lies in ${secret}, where a command sees only its own run`;
}

/** Why the way from `path` to `real` cannot be trusted, if it cannot. */
function faultAlong(path: string, real: string, hidden: readonly string[]): string | undefined {
  const { end, links } = host().sync(trace(path));
  if (end !== real) return 'changed while it was looked at';
  const secret = faultIfHidden(links, hidden);
  if (secret) return secret;
  for (const top of links.map(writableAbove)) {
    if (top && !isWithin(real, top))
      return `leads out of ${top} through a link that a command could have made`;
  }
  return undefined;
}

function faultIn(path: string, real: string, hidden: readonly string[]): string | undefined {
  const isDevice = isWithin(real, '/dev') && !real.startsWith('/dev/shm/');
  if (real === '/' || real === '/tmp' || isWithin(real, '/proc') || isDevice)
    return 'cannot be shared, because a command has its own /tmp, /proc and /dev';
  return faultIfHidden([real], hidden) ?? faultAlong(path, real, hidden);
}

/** The real path of the option `home`, which unlike a grant may lie in a hidden directory. */
export function lastingHome(path: string, hidden: readonly string[]): string {
  const mount = mountOf(path, 'write');
  if (!mount?.isDirectory || mount.path === '/')
    throw invalidOption('home', 'an existing directory');
  const fault = faultAlong(resolve(path), mount.path, hidden);
  if (fault) throw refuse('home', path, fault);
  markWritable(mount.path);
  return mount.path;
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
      if (key === 'write') markWritable(mount.path);
      view.mounts.push(mount);
      if (mount.path !== path) view.aliases.push({ path, real: mount.path });
    }
  }
  return view;
}
