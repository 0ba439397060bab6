import type { StdioOptions } from 'node:child_process';
import { RootguardError } from '../errors.js';
import {
  AMOUNT,
  ANYTHING,
  arrayOf,
  BOOLEAN,
  FUNCTION,
  invalidOption,
  isObject,
  kind,
  readOptions,
  SIGNAL,
} from '../options.js';
import type { TerminalSize } from './backend.js';
import { LIMITS, type Limits } from './limits/options.js';
import { checkNetwork, type Network } from './proxy/hosts.js';

const { dirname } = process.getBuiltinModule('node:path');
const { signals } = process.getBuiltinModule('node:os').constants;

/** What the commands of a sandbox may reach. */
export interface SandboxOptions {
  /** Variables that they get beside `PATH` and the locale. Nothing else is inherited. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
  /** The hosts that they may reach, or `true` for the machine's whole network. Default: `false`. */
  network?: Network | undefined;
  /** Hears of each host that they ask the proxy for. */
  onNetwork?: ((request: { host: string; allowed: boolean }) => void) | undefined;
  /** More files and directories that they may read. */
  read?: readonly string[] | undefined;
  /** More files and directories that they may read and change. */
  write?: readonly string[] | undefined;
  /** An existing directory to use as `$HOME`, which then outlasts the sandbox. */
  home?: string | undefined;
  /** Bounds them together. Passing one ends them. */
  limits?: Limits | undefined;
  /** `false` hides the version managers' installations that are on this process's `PATH`. */
  toolchains?: boolean | undefined;
}

interface CommonOptions {
  /** Its working directory, in the run or the root. Default: the top. */
  cwd?: string | undefined;
  /** Variables for this command alone. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
  /** As in `child_process.spawn`. */
  signal?: AbortSignal | undefined;
  /** Milliseconds until it is killed. */
  timeout?: number | undefined;
  /** What `signal` and `timeout` send. Default: SIGTERM for `spawn`, and SIGKILL for `exec`. */
  killSignal?: NodeJS.Signals | number | undefined;
  /** Gives it a terminal, 80 by 24 unless told, between itself and its standard input and output. */
  tty?: boolean | TerminalSize | undefined;
}

/** How `sandbox.spawn` starts a command. */
export interface CommandOptions extends CommonOptions {
  /** Runs the command line in `/bin/sh`, or in the shell that is named. */
  shell?: boolean | string | undefined;
  /** As in `child_process.spawn`. */
  stdio?: StdioOptions | undefined;
}

/** How `sandbox.exec` runs a script. */
export interface ScriptOptions extends CommonOptions {
  /** The shell that runs it. Default: `/bin/sh`. */
  shell?: string | undefined;
  /** Its standard input. Default: none. */
  input?: string | Uint8Array | undefined;
  /** How many bytes of each output are kept, half from the start and half from the end. Default: 1 MiB. */
  maxBuffer?: number | undefined;
}

/** How `ws.spawn` starts a command, in a sandbox of its own. */
export interface SpawnOptions extends SandboxOptions, CommandOptions {}

/** How `ws.exec` runs a script, in a sandbox of its own. */
export interface ExecOptions extends SandboxOptions, ScriptOptions {}

const LOCALE = /^(?:LANG|LANGUAGE|LC_[A-Z]+|TZ)$/;
const MOST_STDIO = 64;
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

// The launcher's messages are separated by NUL.
const isText = (value: unknown): value is string =>
  typeof value === 'string' && !value.includes('\0');
const isName = (value: unknown): value is string => isText(value) && value !== '';
const isBetween = (value: unknown, least: number, most: number): boolean =>
  Number.isInteger(value) && (value as number) >= least && (value as number) <= most;

/** Ports and the sides of a terminal are 16 bits wide. */
export const isShortCount = (value: unknown): boolean => isBetween(value, 1, 0xffff);

const PATHS = arrayOf(kind('', isName), 'an array of paths');
const VARIABLES = kind('an object of names and values', isObject);

const SANDBOX = {
  env: VARIABLES,
  network: ANYTHING,
  onNetwork: FUNCTION,
  read: PATHS,
  write: PATHS,
  home: kind('the path of a directory', isName),
  limits: ANYTHING,
  toolchains: BOOLEAN,
};

const COMMON = {
  cwd: kind('a path in the run directory, such as "work"', isName),
  env: VARIABLES,
  signal: SIGNAL,
  timeout: kind('a whole number of milliseconds', (it) => isBetween(it, 0, LONGEST_TIMEOUT_MS)),
  killSignal: kind('a signal, such as "SIGTERM"', (it) =>
    Object.entries(signals).some(
      ([name, number]) => it === number || (isText(it) && it.toUpperCase() === name),
    ),
  ),
  tty: kind(
    'true, false or { columns, rows }',
    (it) =>
      typeof it === 'boolean' ||
      (isObject(it) && isShortCount(it.columns) && isShortCount(it.rows)),
  ),
};

export const COMMAND = {
  ...COMMON,
  shell: kind('true, false or the name of a shell', (it) => typeof it === 'boolean' || isName(it)),
  stdio: kind(
    `"pipe", "inherit", "ignore" or an array of at most ${MOST_STDIO} entries`,
    (it) => typeof it === 'string' || (Array.isArray(it) && it.length <= MOST_STDIO),
  ),
};

export const SCRIPT = {
  ...COMMON,
  shell: kind('the name of a shell', isName),
  input: kind('a string or bytes', (it) => typeof it === 'string' || it instanceof Uint8Array),
  maxBuffer: AMOUNT,
};

/** Gives a checked copy, which has the options in `more` as well. */
export function checkSandboxOptions<T extends SandboxOptions>(
  options: T | undefined,
  where = 'sandbox',
  more: Partial<typeof COMMAND | typeof SCRIPT> = {},
): T {
  const checked = readOptions(options, { ...SANDBOX, ...more }, where);
  checkNetwork(checked.network);
  readOptions(checked.limits, LIMITS, 'The option "limits"');
  variablesOf(checked.env);
  return checked;
}

/** Those of a one-command sandbox's options that are the command's. */
export function pickOptions<T extends object>(
  options: T,
  kinds: typeof COMMAND | typeof SCRIPT,
): T {
  return Object.fromEntries(Object.entries(options).filter(([key]) => key in kinds)) as T;
}

export function argvOf(
  command: string,
  args: readonly string[],
  { shell }: CommandOptions,
): string[] {
  if (!isName(command) || ![...args].every(isText)) {
    const message = 'spawn takes a command and an array of arguments, all strings without NUL.';
    throw new RootguardError('invalid_option', message);
  }
  if (!shell) return [command, ...args];
  return [shell === true ? '/bin/sh' : shell, '-c', [command, ...args].join(' ')];
}

export function checkScript(script: unknown): void {
  if (!isText(script))
    throw new RootguardError('invalid_option', 'exec takes a script, as a string without NUL.');
}

export function variablesOf(env: SandboxOptions['env'] = {}): [name: string, value: string][] {
  const given = Object.entries(env)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]): [string, string] => [name, `${value}`]);
  for (const [name, value] of given) {
    if (!isName(name) || name.includes('=') || !isText(value))
      throw invalidOption('env', `free of NUL, and of "=" in names: see ${JSON.stringify(name)}`);
  }
  return given;
}

export function inheritedVariables(): [name: string, value: string][] {
  const names = Object.keys(process.env).filter((name) => LOCALE.test(name));
  // Version managers put shims on the PATH that a command may not see; Node itself it always can.
  const PATH = `${process.env.PATH ?? '/usr/local/bin:/usr/bin:/bin'}:${dirname(process.execPath)}`;
  return variablesOf({
    ...Object.fromEntries(names.map((name) => [name, process.env[name]])),
    PATH,
  });
}
