// How a command describes itself, once for both the parser and --help.
import type { Call } from './arguments.js';

export interface Option {
  help: string;
  /** The placeholder of its value. Without one it is a switch. */
  value?: string;
  short?: string;
  multiple?: true;
}

export interface Usage {
  /** The placeholders of its arguments. Those in brackets may be left out, and dots mean many. */
  takes: string[];
  /** How the words after `--` are shown, if it runs a command. */
  command?: string;
  details?: string[];
  options: Record<string, Option>;
}

export interface Command extends Usage {
  /** Resolves to the exit code, or to nothing for success. */
  run(call: Call): Promise<number> | Promise<void>;
}

/** What a command's file exports as `commands`, by the names that are typed. */
export type Commands = Record<string, Command>;

export const HELP: Record<string, Option> = { help: { short: 'h', help: 'Show this help' } };

export const COMMON: Record<string, Option> = {
  dir: {
    value: 'DIR',
    help: 'Where runs are kept (default: $ROOTGUARD_DIR, or your state directory)',
  },
  json: { help: 'Print the result, or the error, as JSON' },
  ...HELP,
};

export function synopsis(name: string, { takes, command }: Usage): string {
  return ['rootguard', name, ...takes, '[OPTIONS]', command ?? []].flat().join(' ');
}
