// Makes the programs on the controller's PATH the same programs inside a sandbox.
import { homedir } from 'node:os';
import { dirname, isAbsolute } from 'node:path';
import { isWithin } from '../../guard/spelling.js';
import { writableAbove } from '../grants.js';
import { mountOf } from '../host.js';
import type { Alias, Mount } from '../view.js';
import {
  type Installation,
  installationAround,
  installationOf,
  listingOf,
  mavenSettings,
  uvPythons,
} from './installations.js';

interface Toolchains {
  mounts: Mount[];
  aliases: Alias[];
  /** The variables for a sandbox with this home and temporary directory, and its proxy's port. */
  env(home: string, tmp: string, proxyPort?: number): Record<string, string>;
}

// Every command can read these already.
const SYSTEM = /^\/(?:usr|s?bin|nix\/store)(?:\/|$)/;
// Looking takes milliseconds, and a controller may outlive the versions that it saw.
const FRESH_MS = 60_000;

const cache = new Map<string, Toolchains>();
let freshUntil = 0;

/** Java takes its home from the user database, and no proxy from the environment. */
function javaOptions(home: string, tmp: string, proxyPort: number | undefined): string {
  const proxies = (proxyPort ? ['http', 'https'] : []).flatMap((scheme) => [
    `-D${scheme}.proxyHost=127.0.0.1`,
    `-D${scheme}.proxyPort=${proxyPort}`,
  ]);
  const quoted = (path: string): string => `"${path.replaceAll('"', `"'"'"`)}"`;
  return [`-Duser.home=${quoted(home)}`, `-Djava.io.tmpdir=${quoted(tmp)}`, ...proxies].join(' ');
}

function find(hidden: readonly string[]): Toolchains {
  const mounts: Mount[] = [];
  const aliases: Alias[] = [];
  const variables: Record<string, string> = {};
  // What a command could have written must not decide what the next one sees.
  const isTrusted = (path: string): boolean =>
    !writableAbove(path) && !hidden.some((top) => isWithin(path, top));
  const realOf = (path: string): string | undefined => {
    const real = isAbsolute(path) && isTrusted(path) && mountOf(path, 'read')?.path;
    return real && isTrusted(real) ? real : undefined;
  };
  const home = mountOf(homedir(), 'read')?.path ?? '/';

  function show({ paths, env = {} }: Installation): void {
    for (const path of paths) {
      const real = realOf(path);
      // A prefix that is the home directory itself would show all that is in it.
      if (!real || isWithin(home, real) || dirname(real) === home) continue;
      // A link is kept and not followed: a command of an earlier process may have planted it.
      if (real !== path) aliases.push({ path, real });
      else if (!SYSTEM.test(real)) mounts.push(mountOf(real, 'read') as Mount);
    }
    for (const [name, value] of Object.entries(env)) if (value) variables[name] ??= value;
  }

  /** Links that lead into an installation, such as those that pipx and uv put in ~/.local/bin. */
  function showLinks(directory: string): void {
    const { names, types } = listingOf(directory);
    for (const name of names.filter((_, i) => types[i] === 'l')) {
      const path = `${directory}/${name}`;
      const real = realOf(path);
      const installation = real && installationAround(real);
      if (!installation) continue;
      show(installation);
      aliases.push({ path, real });
    }
  }

  const { PATH = '', JAVA_HOME } = process.env;
  let hasJava = false;
  for (const directory of new Set([...PATH.split(':'), `${JAVA_HOME}/bin`])) {
    const real = realOf(directory);
    if (!real) continue;
    hasJava ||= mountOf(`${real}/java`, 'read') !== undefined;
    const isSystem = SYSTEM.test(real);
    const installation = isSystem ? undefined : installationOf(real);
    if (installation) show(installation);
    else if (!isSystem || real === '/usr/local/bin') showLinks(real);
    if (real !== directory && !SYSTEM.test(directory)) aliases.push({ path: directory, real });
  }
  show(uvPythons());
  if (hasJava) show(mavenSettings());
  const java = JAVA_HOME && realOf(`${JAVA_HOME}/bin`);
  if (java && (SYSTEM.test(java) || mounts.some(({ path }) => isWithin(java, path))))
    variables.JAVA_HOME = realOf(JAVA_HOME) as string;

  return {
    mounts,
    aliases,
    env: (ownHome, tmp, proxyPort) => ({
      ...variables,
      ...(hasJava && { JAVA_TOOL_OPTIONS: javaOptions(ownHome, tmp, proxyPort) }),
    }),
  };
}

/** Nothing beneath `hidden` is shown. */
export function toolchains(hidden: readonly string[]): Toolchains {
  const key = [process.env.PATH, process.env.HOME, ...hidden].join('\0');
  if (performance.now() > freshUntil) {
    cache.clear();
    freshUntil = performance.now() + FRESH_MS;
  }
  const found = cache.get(key) ?? find(hidden);
  cache.set(key, found);
  // A sandbox may have been opened on one of them since.
  return { ...found, mounts: found.mounts.filter(({ path }) => !writableAbove(path)) };
}
