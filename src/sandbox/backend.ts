// The one policy from which every back end is derived, and what each of them has to do.
import type { Socket } from 'node:net';
import { RootguardError } from '../errors.js';
import type { HardLinks } from '../guard/rules.js';
import type { View } from './view.js';

/** How commands are confined. */
export type SandboxBackend = 'namespaces' | 'landlock' | 'seatbelt';

export interface Policy {
  view: View;
  network: 'none' | 'proxy' | 'all';
  /** Holds beneath the mounts that have a scope. */
  hardLinks: HardLinks;
  /** The sandbox's own directory, in which the back end makes `home` and `tmp`. */
  scratch: string;
  /** Everything ends when the first command does. */
  isSingle: boolean;
  cgroups: string[];
}

/** The size of a terminal, in characters. */
export interface TerminalSize {
  columns: number;
  rows: number;
}

export interface Job {
  argv: string[];
  /** Absolute. */
  cwd: string;
  /** All of the environment, as `NAME=value`. */
  env: string[];
  terminal: TerminalSize | undefined;
  /** By number. The session closes them. With a terminal, 2 is its relay's control socket. */
  descriptors: (number | undefined)[];
}

/** An exit code, the number of a signal, or why the command never started. */
export type Ending = { code: number } | { signal: number } | { error: Error };

export interface Running {
  /** May wait for the command to start. */
  pid(): number | undefined;
  kill(signal: number): void;
  resize(size: TerminalSize): void;
  ending: Promise<Ending>;
}

/** A policy in force. A sandbox starts another when its commands have been ended. */
export interface Session {
  /** Where commands find the proxy, if the policy has one. */
  readonly proxyPort: number | undefined;
  /** Settles when no process is left. */
  readonly ended: Promise<void>;
  /** The processes from which all others descend. */
  pids(): number[];
  run(job: Job): Running;
  /** Connects to a port on which a command listens. */
  connect(port: number): Promise<Socket>;
  /** Kills every process. Unless it is the last, another session may use the scratch directory. */
  end(isLast: boolean): void;
}

export interface Backend {
  name: SandboxBackend;
  /** It has a private /tmp, and can show one directory in place of another. */
  hasMounts: boolean;
  /** What a better back end would add. */
  lacks: readonly string[];
  /** Runs a command for real, and throws `sandbox_unavailable` if that fails. */
  check(): void;
  /** `toProxy` gets each connection that a command makes to the proxy. */
  start(policy: Policy, toProxy: (socket: Socket) => void): Session;
}

export function unavailable(reason: string, fix: string): RootguardError {
  const message = `Commands cannot be confined here, so none is run: ${reason}. ${fix}`;
  return new RootguardError('sandbox_unavailable', message, { reason, fix });
}
