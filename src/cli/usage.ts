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
  /** The placeholders of its arguments. Those in brackets may be left out. */
  takes: string[];
  /** How the words after `--` are shown, if it runs a command. */
  command?: string;
  details?: string[];
  options: Record<string, Option>;
}

export interface Command extends Usage {
  /** Resolves to the exit code. */
  run(call: Call): Promise<number>;
}

/** What a command's file exports as `commands`, by the names that are typed. */
export type Commands = Record<string, Command>;

export const COMMON: Record<string, Option> = {
  dir: {
    value: 'DIR',
    help: 'Where runs are kept (default: $ROOTGUARD_DIR, or your state directory)',
  },
  json: { help: 'Print the result, or the error, as JSON' },
  help: { short: 'h', help: 'Show this help' },
};

const RUNNING: Record<string, Option> = {
  verify: { value: 'COMMAND', help: 'Deliver only if this shell command accepts outputs/' },
  cwd: { value: 'DIR', help: 'Start the command in this directory of the run' },
  network: { help: 'Let the commands use the network' },
  env: { value: 'NAME[=VALUE]', short: 'e', multiple: true, help: 'Pass on or set a variable' },
  read: { value: 'PATH', multiple: true, help: 'Let the commands read this as well' },
  write: { value: 'PATH', multiple: true, help: 'Let the commands change this as well' },
  interactive: { short: 'i', help: 'Give the command your terminal, unfiltered' },
  current: {
    value: 'NAME=VERSION',
    multiple: true,
    help: 'The present version of a "latest" data input',
  },
};

export const USAGES: Record<string, Usage> = {
  run: {
    takes: ['MANIFEST'],
    command: '-- COMMAND...',
    details: [
      'The command starts in a directory that holds inputs/ (read-only), work/ and outputs/, and',
      "sees nothing else but the system's programs. Ctrl-C leaves a run that can be resumed.",
      'MANIFEST is a JSON or YAML file, or "-" for standard input:',
      '',
      '  inputs:',
      '    notes.txt: { from: ./notes.txt }',
      '  outputs:',
      '    count.txt: {}',
      '',
      "  rootguard run job.yaml -- sh -c 'wc -l inputs/notes.txt > outputs/count.txt'",
    ],
    options: { id: { value: 'ID', help: 'Name the run' }, ...RUNNING, ...COMMON },
  },
  resume: {
    takes: ['ID'],
    command: '[-- COMMAND...]',
    details: [
      'Runs the last command again, or the one given, on the files that the run left. The options',
      'that it had still hold. To deliver what is there: rootguard resume ID -- true',
    ],
    options: {
      repin: { value: 'NAME', multiple: true, help: "Take an input's source as it is now" },
      'no-network': { help: 'Take the network away again' },
      ...RUNNING,
      ...COMMON,
    },
  },
  doctor: { takes: [], options: COMMON },
};

export function synopsis(name: string, { takes, command }: Usage): string {
  return ['rootguard', name, ...takes, '[OPTIONS]', command ?? []].flat().join(' ');
}
