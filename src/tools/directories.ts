// The directories that tools can reach, and which of them a model's path means.

import type { Stats } from 'node:fs';
import { homedir } from 'node:os';
import { basename, isAbsolute, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RootguardError, systemError } from '../errors.js';
import { exactPath } from '../files/look-alike.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { trace } from '../guard/metadata.js';
import { isRefusal, refusal } from '../guard/refusal.js';
import { Route } from '../guard/route.js';
import { pathFrom, under } from '../guard/spelling.js';
import type { Task } from '../native/task.js';
import { printable, shorten } from './output.js';

const MOST_CROSSINGS = 40;
const LONGEST_PATH = 4096;

/** Where a path leads. Only `guard` keeps a call on `path` inside: `real` is for keys and display. */
export interface Place {
  guard: Guard;
  path: string;
  real: string;
  /** What lay there a moment ago, if it could be seen. */
  stats?: Stats | undefined;
}

export interface Purpose {
  /** The entry is to be changed. */
  write?: boolean;
  /** A link in the last name is the entry itself. */
  itself?: boolean;
  /** The last name is a new one, and is taken as it is spelt. */
  new?: boolean;
}

interface Trace extends Place {
  isMissing: boolean;
  /** The absolute path that a link leads to, if it leaves the guard. */
  onward?: string | undefined;
}

/** Takes `file:` URLs and `~` as people mean them. */
export function expand(path: string): string {
  if (path.startsWith('file://')) return fileURLToPath(path);
  return path === '~' || path.startsWith('~/') ? homedir() + path.slice(1) : path;
}

/** Follows a path as far as it goes. What stops it is left for the call itself to report. */
function* follow(guard: Guard, path: string, purpose: Purpose): Task<Trace> {
  const stuck = { guard, path, real: path, isMissing: false };
  let onward: string | undefined;
  try {
    const route = new Route(guard, 'peek', 'stat', path);
    const stats = yield* trace(route, { noFollow: purpose.itself }, (destination) => {
      onward = !purpose.write || route.mayWrite ? destination : undefined;
    });
    const real = route.isClimbing ? path : under(guard.path, route.clean);
    if (failed(stats)) return { guard, path, real, isMissing: stats.isMissing };
    return { guard, path, real, stats: route.slash ? undefined : stats, isMissing: false };
  } catch (error) {
    return isRefusal(error) && error.reason === 'outside' ? { ...stuck, onward } : stuck;
  }
}

export class Directories {
  readonly paths: readonly string[];
  /** Outermost first, so that a directory inside another is under the rules of both. */
  readonly #guards: readonly Guard[];
  readonly #first: Guard | undefined;

  /** `cwd` is the real path of a directory in the first guard. */
  constructor(
    guards: readonly Guard[],
    readonly cwd?: string,
  ) {
    this.paths = [...new Set(guards.map(({ path }) => path))];
    this.#guards = guards.toSorted((a, b) => a.path.length - b.path.length);
    this.#first = guards[0];
  }

  /** Relative paths start at `cwd`, or else at the first directory. A missing name gives way to its look-alike. */
  async locate(given: string, purpose: Purpose = {}): Promise<Place> {
    const first = this.#first;
    if (!first) {
      const message =
        'No directory is allowed. Name one on the command line (rootguard mcp DIR), or use a client that announces roots.';
      throw new RootguardError('invalid_state', message);
    }
    if (process.platform !== 'win32' && /^[a-z]:(?:[\\/]|$)/i.test(given)) {
      const advice = `this is a Windows path, and paths here look like ${first.path}`;
      throw refusal('invalid_name', { syscall: 'open', path: given, origin: first }, advice);
    }
    if (given.length > LONGEST_PATH) {
      const call = { syscall: 'open', path: shorten(given, 200) };
      throw systemError('ENAMETOOLONG', call, `a path can have ${LONGEST_PATH} characters`);
    }
    const expanded = expand(given);
    const wanted = this.cwd && !isAbsolute(expanded) ? this.cwd + sep + expanded : expanded;
    const start = this.#guards.length > 1 ? this.#holderOf(under(first.path, wanted)) : undefined;
    let { guard, path } = start ?? { guard: first, path: wanted };
    const startsThere = isAbsolute(wanted)
      ? guard.spellings.some((spelling) => wanted.startsWith(spelling + sep))
      : guard === first;
    // The path as it was given keeps the meaning of a ".." after a link, and of a trailing slash.
    if (startsThere) path = wanted;
    for (let crossings = 0; ; crossings++) {
      let found = await guard.async(follow(guard, path, purpose));
      const name = purpose.new ? path.slice(path.lastIndexOf(basename(path))) : '';
      const known = path.slice(0, path.length - name.length);
      const exact = found.isMissing ? (await guard.async(exactPath(guard, known))) + name : path;
      if (exact !== path) found = await guard.async(follow(guard, exact, purpose));
      const next = found.onward && crossings < MOST_CROSSINGS && this.#holderOf(found.onward);
      if (!next) return found;
      ({ guard, path } = next);
    }
  }

  /** A real path, or a clean one beneath it, as results show it: from `cwd` if it lies there. */
  shown(real: string, beneath = ''): string {
    const separator = beneath === '' || real.endsWith(sep) ? '' : sep;
    const whole = real + separator + (sep === '/' ? beneath : beneath.replaceAll('/', sep));
    const short = this.cwd && pathFrom(this.cwd, whole);
    if (!short) return printable(whole);
    // Passed back as they are, these would be taken for the home directory or a drive.
    return printable(/^(?:~|[a-z]:)/i.test(short) ? `.${sep}${short}` : short);
  }

  #holderOf(absolute: string): { guard: Guard; path: string } | undefined {
    for (const { spellings, path: real } of this.#guards) {
      for (const spelling of spellings) {
        const inside = pathFrom(spelling, absolute);
        if (inside === undefined) continue;
        const guard = this.#guards.find((outer) => pathFrom(outer.path, real) !== undefined);
        return { guard: guard as Guard, path: under(real, inside) };
      }
    }
    return undefined;
  }
}
