// What each kind of sandbox is asked to do, and what it answers.
import { RootguardError } from '../errors.js';
import type { View } from './view.js';

export interface Job {
  argv: string[];
  /** Absolute. */
  cwd: string;
  /** All of the environment, but for the home and temporary directories, which it may override. */
  env: Record<string, string>;
  network: boolean;
  view: View;
  /** Where runs are kept. No program there is trusted to confine. */
  hidden: readonly string[];
}

export interface Launch {
  /** The program that confines, with its arguments. */
  argv: string[];
  /** What it finds after the lifeline: descriptors, or bytes to read from a pipe. */
  extras: (number | Buffer | undefined)[];
  /** Called once the process has its own copies of the descriptors. */
  started?(): void;
  /** Called once it is killed or over, with what it wrote to the lifeline. */
  ended(said: string): Promise<void>;
}

export interface Sandbox {
  name: 'bubblewrap' | 'seatbelt';
  /** The job's view is arranged. `lifeline` is the number of a descriptor that leads back to this process. */
  prepare(job: Job, lifeline: number): Launch;
  /** Throws unless the sandbox works here. `attempt` gives what a failed trial wrote. */
  check(attempt: (argv: string[]) => string | undefined): void;
}

export function unavailable(reason: string, fix: string): RootguardError {
  const message = `Commands cannot be confined here, so none is run: ${reason}. ${fix}`;
  return new RootguardError('sandbox_unavailable', message, { reason, fix });
}

/** Arguments for `env` that run `argv`. It would take a name with "=" in it for a variable. */
export function afterEnv(argv: string[]): string[] {
  return /=|^-/.test(argv[0] as string) ? ['/bin/sh', '-c', 'exec "$0" "$@"', ...argv] : argv;
}
