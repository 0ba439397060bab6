// How a run's command is to be run. It is kept as the run's progress, so that resume can repeat it.
import { resolve } from 'node:path';
import { mountOf } from '../sandbox/host.js';
import type { SpawnOptions } from '../sandbox/options.js';
import type { RunDetails } from '../workspace/types.js';
import type { Call } from './arguments.js';
import { usageError } from './exit.js';

export interface Recipe {
  command: string[];
  verify?: string | undefined;
  cwd?: string | undefined;
  interactive?: boolean;
  network?: boolean;
  /** As typed: the value of a bare name is never stored. */
  env?: string[];
  read?: string[];
  write?: string[];
}

/** The progress of a run, which has a recipe unless a program made the run. */
export type Saved = { commandLine?: Recipe } | undefined;

/** Whether the run has a `--verify` command that it has not passed. */
export function isUnverified({ progress, status }: RunDetails): boolean {
  return (progress as Saved)?.commandLine?.verify !== undefined && status !== 'delivered';
}

/** What was typed, on top of what the run had, but for paths that are gone. */
export function recipeOf(call: Call, earlier: Recipe = { command: [] }): Recipe {
  const isNew = call.command.length > 0;
  const paths = (key: 'read' | 'write'): string[] => [
    ...new Set([
      ...(earlier[key] ?? []).filter((path) => mountOf(path, key)),
      ...call.all(key).map((path) => resolve(path)),
    ]),
  ];
  const settings = [...(earlier.env ?? []), ...call.all('env')];
  return {
    command: isNew ? call.command : earlier.command,
    verify: call.one('verify') ?? earlier.verify,
    cwd: call.one('cwd') ?? earlier.cwd,
    interactive: call.has('interactive') || (!isNew && earlier.interactive === true),
    network: !call.has('no-network') && (call.has('network') || earlier.network === true),
    env: [...new Map(settings.map((setting) => [split(setting)[0], setting])).values()],
    read: paths('read'),
    write: paths('write'),
  };
}

function split(setting: string): [name: string, value?: string] {
  return setting.split(/=(.*)/s, 2) as [string, string?];
}

/** The options that the command and its verifier share. */
export function allowancesOf({ network, env = [], read, write }: Recipe): SpawnOptions {
  const variables = env.map((setting) => {
    const [name, value = process.env[name]] = split(setting);
    if (typeof value === 'string') return [name, value];
    throw usageError(
      `--env ${name} passes on a variable that is not set. Export it, or give ${name}=VALUE.`,
    );
  });
  return { network, read, write, env: Object.fromEntries(variables) };
}

export function currentVersionsOf(call: Call): Record<string, string> {
  const versions = call.all('current').map(split);
  if (versions.every(([, version]) => version)) return Object.fromEntries(versions);
  throw usageError(
    "--current takes an input's name and its version, as in --current order.json=12",
  );
}
