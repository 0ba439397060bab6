import type { StdioOptions } from 'node:child_process';
import { RootguardError } from '../errors.js';
import { checkOptions, invalidOption, isObject } from '../options.js';

const { dirname } = process.getBuiltinModule('node:path');

/** How a confined command runs. */
export interface SpawnOptions {
  /** Its working directory, relative to the run directory. Default: the run directory. */
  cwd?: string | undefined;
  /** Variables that it gets beside `PATH` and the locale. Nothing else is inherited. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
  /** Lets it use the machine's network, loopback included. Default: `false`. */
  network?: boolean | undefined;
  /** More files and directories that it may read. */
  read?: readonly string[] | undefined;
  /** More files and directories that it may read and change. */
  write?: readonly string[] | undefined;
  /** Runs the command line in `/bin/sh`, or in the shell that is named. */
  shell?: boolean | string | undefined;
  /** As in `child_process.spawn`. */
  stdio?: StdioOptions | undefined;
  /** As in `child_process.spawn`. */
  signal?: AbortSignal | undefined;
  /** As in `child_process.spawn`: milliseconds until it is killed. */
  timeout?: number | undefined;
  /** As in `child_process.spawn`. */
  killSignal?: NodeJS.Signals | number | undefined;
}

const OPTIONS = 'cwd env network read write shell stdio signal timeout killSignal'.split(' ');
const LOCALE = /^(?:LANG|LANGUAGE|LC_[A-Z]+|TZ)$/;

// The sandbox's own options are separated by NUL.
const isText = (value: unknown): value is string =>
  typeof value === 'string' && !value.includes('\0');
const isName = (value: unknown): value is string => isText(value) && value !== '';

export function checkSpawnOptions(options: SpawnOptions): void {
  checkOptions(options, OPTIONS, 'spawn');
  const { cwd = '.', env = {}, network = false, shell = false, stdio = 'pipe' } = options;
  if (!isName(cwd)) throw invalidOption('cwd', 'a path in the run directory, such as "work"');
  if (typeof network !== 'boolean') throw invalidOption('network', 'true or false');
  if (typeof shell !== 'boolean' && !isName(shell))
    throw invalidOption('shell', 'true, false or the name of a shell');
  if (typeof stdio !== 'string' && !Array.isArray(stdio))
    throw invalidOption('stdio', '"pipe", "inherit", "ignore" or an array');
  if (!isObject(env)) throw invalidOption('env', 'an object of names and values');
  for (const key of ['read', 'write'] as const) {
    const paths = options[key] ?? [];
    if (!Array.isArray(paths) || ![...paths].every(isName))
      throw invalidOption(key, 'an array of paths');
  }
}

export function argvOf(
  command: string,
  args: readonly string[],
  { shell }: SpawnOptions,
): string[] {
  if (!isName(command) || ![...args].every(isText)) {
    const message = 'spawn takes a command and an array of arguments, all strings without NUL.';
    throw new RootguardError('invalid_option', message);
  }
  if (!shell) return [command, ...args];
  return [shell === true ? '/bin/sh' : shell, '-c', [command, ...args].join(' ')];
}

export function environmentOf({ env = {} }: SpawnOptions): Record<string, string> {
  const inherited = Object.entries(process.env).filter(([name]) => LOCALE.test(name));
  // Version managers put shims on the PATH that a command cannot see; Node itself it always can.
  const PATH = `${process.env.PATH ?? '/usr/local/bin:/usr/bin:/bin'}:${dirname(process.execPath)}`;
  const given = Object.entries(env)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => [name, `${value}`]);
  for (const [name, value] of given) {
    if (!isName(name) || name.includes('=') || !isText(value))
      throw invalidOption('env', `free of NUL, and of "=" in names: see ${JSON.stringify(name)}`);
  }
  return Object.fromEntries([...inherited, ['PATH', PATH], ...given]);
}
