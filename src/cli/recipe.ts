// How a run's command is to be run. It is kept as the run's progress, so that resume can repeat it.
import type { RunDetails } from '../workspace/types.js';
import { type Allowances, allowancesOf, splitSetting } from './allowances.js';
import type { Call } from './arguments.js';
import { usageError } from './exit.js';

export interface Recipe extends Allowances {
  command: string[];
  verify?: string | undefined;
  cwd?: string | undefined;
  interactive?: boolean;
}

/** The progress of a run, which has a recipe unless a program made the run. */
export type Saved = { commandLine?: Recipe } | undefined;

/** Whether the run has a `--verify` command that it has not passed. */
export function isUnverified({ progress, status }: RunDetails): boolean {
  return (progress as Saved)?.commandLine?.verify !== undefined && status !== 'delivered';
}

/** What was typed, on top of what the run had. */
export function recipeOf(call: Call, earlier: Recipe = { command: [] }): Recipe {
  const isNew = call.command.length > 0;
  return {
    command: isNew ? call.command : earlier.command,
    verify: call.one('verify') ?? earlier.verify,
    cwd: call.one('cwd') ?? earlier.cwd,
    interactive: call.has('interactive') || (!isNew && earlier.interactive === true),
    ...allowancesOf(call, earlier),
  };
}

export function currentVersionsOf(call: Call): Record<string, string> {
  const versions = call.all('current').map(splitSetting);
  if (versions.every(([, version]) => version)) return Object.fromEntries(versions);
  throw usageError(
    "--current takes an input's name and its version, as in --current order.json=12",
  );
}
