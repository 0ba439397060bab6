// The options of every command that runs a program confined: what it may reach and use.
import { resolve } from 'node:path';
import { workingSandbox } from '../sandbox/backends.js';
import { grantedView } from '../sandbox/grants.js';
import { mountOf } from '../sandbox/host.js';
import type { LimitName, Limits } from '../sandbox/limits/options.js';
import type { SandboxOptions } from '../sandbox/options.js';
import { checkNetwork } from '../sandbox/proxy/hosts.js';
import type { Call } from './arguments.js';
import { usageError } from './exit.js';
import { directoryOf } from './state.js';
import { quoted, some } from './terminal.js';
import type { Option } from './usage.js';

/** As JSON, so that a run can keep them. */
export interface Allowances {
  network?: boolean;
  allow?: string[];
  /** As typed: the value of a bare name is never stored. */
  env?: string[];
  read?: string[];
  write?: string[];
  limits?: Limits;
  toolchains?: boolean;
}

export const ALLOWANCES: Record<string, Option> = {
  allow: { value: 'HOST', multiple: true, help: 'Let commands reach this host, or *.HOST:PORT' },
  network: { help: "Let commands use the machine's whole network" },
  env: { value: 'NAME[=VALUE]', short: 'e', multiple: true, help: 'Pass on or set a variable' },
  read: { value: 'PATH', multiple: true, help: 'Let commands read this as well' },
  write: { value: 'PATH', multiple: true, help: 'Let commands change this as well' },
  memory: { value: 'SIZE', help: 'End commands that hold more memory, such as 2G' },
  processes: { value: 'COUNT', help: 'End commands that have more processes' },
  disk: { value: 'SIZE', help: 'End commands that add more to the disk' },
  'no-toolchains': { help: "Hide the PATH's pyenv, nvm, rustup and the like" },
};

export const NO_NETWORK: Record<string, Option> = {
  'no-network': { help: 'Take the network and the allowed hosts away again' },
};

export function splitSetting(setting: string): [name: string, value?: string] {
  return setting.split(/=(.*)/s, 2) as [string, string?];
}

function limitOf(call: Call, name: LimitName): number | undefined {
  const text = call.one(name);
  if (text === undefined) return undefined;
  const form = name === 'processes' ? /^(\d+)$/ : /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/i;
  const [, number, unit = ' '] = form.exec(text) ?? [];
  const amount = Math.round(Number(number) * 1024 ** ' kmgt'.indexOf(unit.toLowerCase()));
  if (Number.isSafeInteger(amount) && amount > 0) return amount;
  const example = name === 'processes' ? 'a count, such as 200' : 'a size, such as 500M or 2G';
  throw usageError(`--${name} takes ${example}.`);
}

/** What was typed, on top of what the run had, but for paths that are gone. */
export function allowancesOf(call: Call, earlier: Allowances = {}): Required<Allowances> {
  if (call.has('network') && call.has('allow'))
    throw usageError('--network already allows every host. Give it or --allow, not both.');
  const paths = (key: 'read' | 'write'): string[] => [
    ...new Set([
      ...(earlier[key] ?? []).filter((path) => mountOf(path, key)),
      ...call.all(key).map((path) => resolve(path)),
    ]),
  ];
  const settings = [...(earlier.env ?? []), ...call.all('env')];
  const limits = { ...earlier.limits };
  for (const name of ['memory', 'processes', 'disk'] as const)
    if (call.has(name)) limits[name] = limitOf(call, name);
  const before = call.has('no-network') ? {} : earlier;
  const typedHosts = call.all('allow').flatMap((hosts) => hosts.split(/\s*,\s*/));
  const keepsNetwork = call.has('network') || (before.network === true && !call.has('allow'));
  return {
    network: keepsNetwork && !call.has('no-network'),
    allow: [...new Set([...(before.allow ?? []), ...typedHosts])],
    env: [...new Map(settings.map((setting) => [splitSetting(setting)[0], setting])).values()],
    read: paths('read'),
    write: paths('write'),
    limits,
    toolchains: !call.has('no-toolchains') && earlier.toolchains !== false,
  };
}

/** Collects the hosts that commands asked for in vain. */
export class RefusedHosts {
  readonly #hosts = new Set<string>();

  readonly note = ({ host, allowed }: { host: string; allowed: boolean }): void => {
    if (!allowed && this.#hosts.size < 100) this.#hosts.add(host);
  };

  get hosts(): string[] {
    return [...this.#hosts];
  }

  /** What to tell the user of them. */
  lines(): string[] {
    const { hosts } = this;
    if (hosts.length === 0) return [];
    return [`Refused hosts: ${some(hosts)}. To allow one: --allow ${quoted(hosts[0] as string)}`];
  }
}

/** Even with no host allowed there is a proxy, so that a refused program is told why. */
export function sandboxOptionsOf(allowances: Allowances, refused?: RefusedHosts): SandboxOptions {
  const { network, allow = [], env = [], read, write, limits, toolchains } = allowances;
  const variables = env.map((setting) => {
    const [name, value = process.env[name]] = splitSetting(setting);
    if (typeof value === 'string') return [name, value];
    throw usageError(
      `--env ${name} passes on a variable that is not set. Export it, or give ${name}=VALUE.`,
    );
  });
  return {
    network: network || allow,
    env: Object.fromEntries(variables),
    read,
    write,
    limits,
    toolchains,
    onNetwork: refused?.note,
  };
}

/** Finds the mistakes that need no run, so that none is made or changed for them. */
export function checkAllowances(call: Call, allowances: Allowances): void {
  const options = sandboxOptionsOf(allowances);
  checkNetwork(options.network);
  const own = process.platform !== 'win32' && mountOf(directoryOf(call), 'none');
  workingSandbox();
  grantedView(options, own ? [own.path] : []);
}

export function limitMessage(limit: LimitName): string {
  const reserve = limit === 'disk' ? ', or was filling the disk' : '';
  return `The command was ended, because it passed the limit on ${limit}${reserve}.`;
}
