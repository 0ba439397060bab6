// Recognises the installations of version and package managers by their layout.
import { homedir } from 'node:os';
import { basename, dirname } from 'node:path';
import * as direct from '../../guard/direct.js';
import { failed } from '../../guard/failure.js';
import type { Listing } from '../../guard/listing.js';
import { host, mountOf } from '../host.js';

/** What commands need of one installation. Paths that do not exist are passed over. */
export interface Installation {
  paths: string[];
  env?: Record<string, string | undefined>;
}

// Where npm, pip, conda, Maven and the like keep registries, tokens and data inside a prefix.
const PRIVATE = /^(?:\..*|etc|var|envs|pkgs|conda-meta|condarc.*|pip\.conf|init\.d)$/;
// Managers that keep each version of each program in a prefix of its own.
const VERSIONED = new RegExp(
  `^(.*/(?:${[
    '(?:mise|\\.?asdf)/installs/[^/]+/[^/]+',
    '\\.sdkman/candidates/[^/]+/[^/]+',
    'hostedtoolcache/[^/]+/[^/]+/[^/]+',
    '(?:uv/(?:python|tools)|pipx/venvs|\\.rvm/(?:rubies|gems)|\\.rubies|\\.ghcup/ghc)/[^/]+',
    '(?:\\.[a-z]+env/versions|\\.rustup/toolchains)/[^/]+',
  ].join('|')}))(?:/|$)`,
);
const HOMEBREW = ['bin', 'sbin', 'lib', 'include', 'opt', 'share', 'Cellar'];
const HOMEBREW_CERTIFICATES = ['etc/openssl@3', 'etc/ca-certificates'];

export function listingOf(directory: string): Listing {
  const listing = host().sync(direct.list(host(), directory.slice(1)).attempt());
  return failed(listing) ? { names: [], types: '' } : listing;
}

const realOf = (path: string): string => mountOf(path, 'read')?.path ?? path;
const exists = (path: string): boolean => mountOf(path, 'read') !== undefined;
const beneath = (top: string, names: string[]): string[] => names.map((name) => `${top}/${name}`);

/**
 * Maven fails on settings that it can see and not read, as a command does without mounts. They are
 * shown if they are as Maven ships them, with no server, proxy or profile outside the comments.
 */
export function mavenSettings(directory = '/etc/maven'): Installation {
  const path = `${directory}/settings.xml`;
  const file = host().sync(direct.readFile(host(), path.slice(1), { maxBytes: 65536 }).attempt());
  const text = failed(file) ? '' : file.toString().replace(/<!--.*?(?:-->|$)/gs, '');
  const isStock = text.includes('<settings') && !/<(?:server|proxy|profile)\b|@/.test(text);
  return { paths: isStock ? [path] : [] };
}

/** `paths`, or their directory in one piece if they are all of its entries. */
function wholeIfAll(directory: string, names: string[], paths: string[]): string[] {
  const isAll = paths.length === names.length && paths.every((it) => dirname(it) === directory);
  return isAll ? [directory] : paths;
}

/** A prefix whole or, if it holds settings, each of its other entries. */
function withoutSettings(prefix: string): string[] {
  const { names } = listingOf(prefix);
  const paths = names.flatMap((name) => {
    if (PRIVATE.test(name)) return [];
    if (name === 'settings.xml') return mavenSettings(prefix).paths;
    return name === 'conf' ? withoutSettings(`${prefix}/conf`) : [`${prefix}/${name}`];
  });
  return wholeIfAll(prefix, names, paths);
}

/** A directory of prefixes, whole if none of them holds settings. */
function versionsIn(directory: string): string[] {
  const { names } = listingOf(directory);
  return wholeIfAll(directory, names, beneath(directory, names).flatMap(withoutSettings));
}

function inherited(...names: string[]): Record<string, string | undefined> {
  return Object.fromEntries(names.map((name) => [name, process.env[name]]));
}

/** pyenv, and rbenv, nodenv, goenv and jenv, which are built the same way. */
function shimmed(root: string): Installation {
  const manager = /[a-z]+env/.exec(basename(root))?.[0] ?? 'pyenv';
  const parts = ['shims', 'bin', 'libexec', 'plugins', 'version'];
  // The "exec" hook rewrites the shims after each `pip install`, and fails it if it cannot.
  const hooks = listingOf(`${root}/${manager}.d`).names.filter((name) => name !== 'exec');
  parts.push(...hooks.map((name) => `${manager}.d/${name}`));
  const variable = manager.toUpperCase();
  return {
    paths: [...beneath(root, parts), ...versionsIn(`${root}/versions`)],
    env: { ...inherited(`${variable}_VERSION`), [`${variable}_ROOT`]: root },
  };
}

/** asdf's shims find a version in the project's .tool-versions, or else in these variables. */
function asdf(root: string): Installation {
  const installs = beneath(`${root}/installs`, listingOf(`${root}/installs`).names);
  const chosen = Object.keys(process.env).filter((name) => /^ASDF_\w+_VERSION$/.test(name));
  return {
    paths: [...beneath(root, ['shims', 'bin', 'lib', 'plugins']), ...installs.flatMap(versionsIn)],
    env: { ...inherited(...chosen), ASDF_DATA_DIR: root },
  };
}

/** Cargo's home holds registry tokens, so commands get one of their own in their home. */
function rustup(bin: string): Installation {
  const home = realOf(process.env.RUSTUP_HOME || `${homedir()}/.rustup`);
  return {
    // Its settings.toml says only which toolchain is the default, and it fails without update-hashes.
    paths: [bin, ...beneath(home, ['toolchains', 'settings.toml', 'update-hashes'])],
    env: { ...inherited('RUSTUP_TOOLCHAIN'), RUSTUP_HOME: home },
  };
}

/** The installation that a real path lies in, where the path alone tells. */
export function installationAround(path: string): Installation | undefined {
  const prefix = VERSIONED.exec(path)?.[1];
  if (prefix) return { paths: withoutSettings(prefix) };
  const globalPackage = /^.*?\/lib\/node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0];
  return globalPackage ? { paths: [globalPackage] } : undefined;
}

/** The installation that a real directory of the PATH belongs to. */
export function installationOf(directory: string): Installation | undefined {
  const prefix = dirname(directory);
  const has = (name: string): boolean => exists(`${prefix}/${name}`);
  if (basename(directory) === 'shims') {
    if (has('versions')) return shimmed(prefix);
    if (has('installs') && has('plugins')) return asdf(prefix);
  }
  if (/\/\.?cargo\/bin$/.test(directory) || prefix === process.env.CARGO_HOME)
    return rustup(directory);
  if (/\/(?:\.bun|\.deno|\.pixi|\.ghcup|go)\/bin$/.test(directory) && !has('pkg/tool'))
    return { paths: [directory, `${prefix}/install/global/node_modules`] };
  // The home directory and ~/.local hold much besides programs, whatever is installed into them.
  if (!/^(?:s|conda)?bin$/.test(basename(directory)) || /\/\.local$/.test(prefix))
    return installationAround(directory);
  if (has('Cellar')) return { paths: beneath(prefix, [...HOMEBREW, ...HOMEBREW_CERTIFICATES]) };
  // Node from nvm, fnm, n or Volta.
  if (has('include/node') && !has('conda-meta'))
    return { paths: beneath(prefix, ['bin', 'lib', 'include']) };
  const isGo = has('pkg/tool') && has('VERSION');
  const isJava = has('release') && has('bin/java');
  if (has('conda-meta') || isGo || isJava) return { paths: withoutSettings(prefix) };
  // A virtual environment can be made in a project's own directory.
  if (has('pyvenv.cfg')) return { paths: beneath(prefix, ['bin', 'lib', 'lib64', 'pyvenv.cfg']) };
  return installationAround(directory);
}

/** The Pythons that uv downloads, which virtual environments link to. */
export function uvPythons(): Installation {
  const data = process.env.XDG_DATA_HOME || `${homedir()}/.local/share`;
  const directory = process.env.UV_PYTHON_INSTALL_DIR || `${data}/uv/python`;
  return { paths: [realOf(directory)] };
}
