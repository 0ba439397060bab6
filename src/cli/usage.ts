// What can be typed: each command once, for both the parser and --help.

export interface Option {
  help: string;
  /** The placeholder of its value. Without one it is a switch. */
  value?: string;
  short?: string;
  multiple?: true;
}

export interface Usage {
  summary: string;
  /** The placeholders of its arguments. Those in brackets may be left out. */
  takes: string[];
  /** How the words after `--` are shown, if it runs a command. */
  command?: string;
  details?: string[];
  options: Record<string, Option>;
}

const COMMON: Record<string, Option> = {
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

export const USAGES = {
  run: {
    summary: 'Pin the inputs, run a command confined, verify and deliver',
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
    summary: 'Go on with a run that stopped, and deliver it',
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
  ls: {
    summary: 'List the runs',
    takes: [],
    options: {
      status: { value: 'STATUS', help: 'Only runs with this status' },
      owner: { value: 'OWNER', help: 'Only runs with this owner' },
      ...COMMON,
    },
  },
  show: {
    summary: 'Describe a run, with the diff of its editable inputs',
    takes: ['ID'],
    options: { diff: { help: 'Print only the diff' }, ...COMMON },
  },
  get: {
    summary: 'Print or save what a run delivered',
    takes: ['REF|ID', '[NAME]'],
    details: [
      'Takes a ref, or a run and the name of one of its files. A run alone stands for all of its',
      'files, and --output is then a directory. Hashes are checked.',
    ],
    options: {
      output: { value: 'PATH', short: 'o', help: 'Save it there instead of printing it' },
      force: { short: 'f', help: 'Replace files that exist' },
      ...COMMON,
    },
  },
  apply: {
    summary: "Write a run's changes to its editable inputs back to their sources",
    takes: ['ID', '[INPUT]'],
    options: {
      only: { value: 'GLOB', multiple: true, help: 'Only the changes at or beneath this path' },
      'dry-run': { short: 'n', help: 'Look for conflicts, and write nothing' },
      ...COMMON,
    },
  },
  rm: { summary: 'Remove a run and all that is stored of it', takes: ['ID'], options: COMMON },
  reap: {
    summary: 'Remove old directories and expired deliveries',
    takes: [],
    details: ['Never touches a live run, and stores undelivered work before its directory goes.'],
    options: { 'dry-run': { short: 'n', help: 'Say what would be done' }, ...COMMON },
  },
  doctor: { summary: 'Check this machine, and say what to install', takes: [], options: COMMON },
} satisfies Record<string, Usage>;

export type CommandName = keyof typeof USAGES;

export function synopsis(name: CommandName): string {
  const { takes, command }: Usage = USAGES[name];
  return ['rootguard', name, ...takes, '[OPTIONS]', command ?? []].flat().join(' ');
}
