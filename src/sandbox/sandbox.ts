// A confined place that many commands share.
import type { Socket } from 'node:net';
import { RootguardError, systemError } from '../errors.js';
import { mkdirs } from '../guard/entries.js';
import type { Guard } from '../guard/guard.js';
import { realpath, stat } from '../guard/metadata.js';
import type { HardLinks } from '../guard/rules.js';
import type { Task } from '../native/task.js';
import { invalidOption, readOptions } from '../options.js';
import { removeTree } from '../tree/remove.js';
import type { Backend, Ending, Running, SandboxBackend, Session } from './backend.js';
import { type Command, createChild, nameOfSignal } from './child.js';
import { type ExecResult, runScript } from './exec.js';
import { type Exposed, forward } from './expose.js';
import { host } from './host.js';
import { Limiter, type Membership } from './limits/index.js';
import type { LimitName } from './limits/options.js';
import {
  argvOf,
  COMMAND,
  type CommandOptions,
  isShortCount,
  type SandboxOptions,
  SCRIPT,
  type ScriptOptions,
  variablesOf,
} from './options.js';
import { Surroundings } from './policy.js';
import { HostProxy } from './proxy/index.js';
import { runOnTerminal } from './relay.js';
import type { Mount } from './view.js';

/** @internal The run or root that a sandbox is opened on. */
export interface Site {
  backend: Backend;
  /** Working directories are found through this. */
  guard: Guard;
  /** Where commands see the guard's directory, if that is elsewhere. */
  shownAt?: string | undefined;
  /** Real paths that a command must never see. */
  hidden: readonly string[];
  /** Where its files were copied from. */
  sources?: readonly string[];
  hardLinks: HardLinks;
  /** The real paths of what commands can change there, and the limiter that all of them are under. */
  writable: readonly string[];
  limiter: Limiter;
  /** What they can change there that belongs to this sandbox alone. */
  throwAway?: readonly string[];
  /** Asked again for each session. */
  mounts(): Mount[];
  /** Hears of each command, and of when all that it may have left behind has ended. */
  onCommand?(ended: Promise<void>): void;
  onClosed?(): void;
  record?: ((event: SandboxEvent) => void) | undefined;
}

/** What a run's journal hears of its sandboxes. */
export type SandboxEvent =
  | { type: 'network'; host: string; allowed: boolean }
  | {
      type: 'command';
      args: string[];
      startedAt: string;
      exitCode: number | null;
      signal: string | null;
      limit?: string | undefined;
    };

/** A session, with what lasts as long as it does. */
interface Live {
  session: Session;
  memberships: Membership[];
  variables: [name: string, value: string][];
  /** Each command that has not been reported as ended, and the promise of that. */
  commands: Map<Command, Promise<unknown>>;
  ended: Promise<void>;
  isInterrupted?: boolean;
}

const { signals } = process.getBuiltinModule('node:os').constants;
const HARMLESS = (['CHLD', 'CONT', 'STOP', 'TSTP', 'TTIN', 'TTOU', 'URG', 'WINCH'] as const).map(
  (name) => signals[`SIG${name}`],
);
const DEFAULT_SIZE = { columns: 80, rows: 24 };

function* workingDirectory(guard: Guard, cwd: string): Task<string> {
  const real = yield* realpath(guard, cwd, 'chdir');
  if ((yield* stat(guard, real)).isDirectory()) return real;
  throw systemError('ENOTDIR', { syscall: 'chdir', path: cwd });
}

/** Its home, temporary directory, loopback and background processes last until it is closed. */
export class Sandbox {
  /** How its commands are confined. */
  readonly backend: SandboxBackend;
  readonly #site: Site;
  readonly #options: SandboxOptions;
  readonly #isSingle: boolean;
  readonly #surroundings: Surroundings;
  readonly #limiters: Limiter[];
  readonly #proxy: HostProxy | undefined;
  readonly #exposed = new Set<Exposed>();
  /** The session that takes new commands. */
  #live: Live | undefined;
  /** That session, and those that are still ending. */
  readonly #lives = new Set<Live>();
  #proxyVariables: { port: number; variables: Record<string, string> } | undefined;
  #closing: Promise<void> | undefined;

  /** @internal `options` have been checked. A single sandbox closes with its first command. */
  constructor(site: Site, options: SandboxOptions, isSingle = false) {
    const { network, limits, onNetwork } = options;
    this.backend = site.backend.name;
    this.#site = site;
    this.#options = options;
    this.#isSingle = isSingle;
    this.#surroundings = new Surroundings(options, site.backend, site.hidden, site.sources ?? []);
    this.#limiters = [site.limiter, ...(limits ? [new Limiter(limits, site.writable)] : [])];
    this.#proxy = Array.isArray(network)
      ? new HostProxy(network, {
          connectInside: (port) => this.#connect(port),
          onRequest(host, allowed) {
            site.record?.({ type: 'network', host, allowed });
            onNetwork?.({ host, allowed });
          },
        })
      : undefined;
  }

  /** Starts a command. Signals go to all of its processes, and those that it leaves behind live on. */
  spawn(command: string, args?: readonly string[], options?: CommandOptions): Command;
  spawn(command: string, options?: CommandOptions): Command;
  spawn(
    command: string,
    args: readonly string[] | CommandOptions = [],
    given?: CommandOptions,
  ): Command {
    if (!Array.isArray(args)) return this.spawn(command, [], args as CommandOptions);
    this.#demandOpen();
    const options = readOptions(given, COMMAND, 'spawn');
    const argv = argvOf(command, args, options);
    const own = variablesOf(options.env);
    const cwd = this.#directoryOf(options.cwd);
    const terminal = options.tty === true ? DEFAULT_SIZE : options.tty || undefined;
    const live = this.#live ?? this.#start();
    const basics: Live['variables'] = [['PWD', cwd]];
    if (terminal) basics.push(['TERM', process.env.TERM || 'xterm-256color']);
    const variables = new Map([...basics, ...live.variables, ...own]);
    const pairs = Array.from(variables, ([name, value]) => `${name}=${value}`);

    let running!: Running;
    const child = createChild(argv, pairs, options, (descriptors, env) => {
      const { session } = live;
      const job = { argv, cwd, env, terminal, descriptors };
      running = this.#supervise(live, terminal ? runOnTerminal(session, job) : session.run(job));
      return running;
    });
    const startedAt = new Date().toISOString();
    const finish = (ending: Ending): void => {
      live.commands.delete(child);
      this.#site.record?.({
        type: 'command',
        args: argv,
        startedAt,
        exitCode: 'code' in ending ? ending.code : null,
        signal: 'signal' in ending ? nameOfSignal(ending.signal) : null,
        ...(child.limit && { limit: child.limit }),
      });
    };
    live.commands.set(child, running.ending.then(finish));
    this.#site.onCommand?.(live.ended);
    return child;
  }

  /** Runs a shell script. It settles when the shell exits, whatever its exit code. */
  async exec(script: string, options?: ScriptOptions): Promise<ExecResult> {
    return runScript(this.spawn.bind(this), script, readOptions(options, SCRIPT, 'exec'));
  }

  /** Forwards a new port on this process's loopback to one on which a command listens, or will. */
  async expose(port: number): Promise<Exposed> {
    if (!isShortCount(port)) throw invalidOption('port', 'a whole number from 1 to 65535');
    this.#demandOpen();
    const exposed = await forward(() => this.#connect(port));
    this.#exposed.add(exposed);
    if (this.#closing) exposed.close();
    this.#demandOpen();
    return exposed;
  }

  /** @internal Settles once the commands that `interrupt` has killed have been reported. */
  async drain(): Promise<void> {
    await Promise.all([...this.#lives].map((live) => live.isInterrupted && live.ended));
  }

  /** @internal Kills every process. The next command gets fresh mounts, and the same home. */
  async interrupt(limit?: LimitName): Promise<void> {
    this.#live = undefined;
    const lives = [...this.#lives];
    for (const live of lives) {
      live.isInterrupted = true;
      if (limit) for (const child of live.commands.keys()) child.limit ??= limit;
      live.session.end(this.#isSingle || this.#closing !== undefined);
    }
    await Promise.all(lives.map(({ session }) => session.ended));
  }

  /** Kills every process, and removes the home and temporary directories. */
  close(): Promise<void> {
    this.#closing ??= Promise.resolve().then(() => this.#release());
    void this.interrupt();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #release(): Promise<void> {
    for (const exposed of this.#exposed) exposed.close();
    this.#proxy?.close();
    await this.drain();
    // A launcher that ends normally has removed it. What cannot be removed, the system clears.
    const removal = removeTree(host(), this.#surroundings.scratch, { reclaim: true });
    await host()
      .async(removal)
      .catch(() => {});
    this.#site.onClosed?.();
  }

  #demandOpen(): void {
    const { guard } = this.#site;
    if (this.#closing || guard.closed || guard.sealed)
      throw new RootguardError('invalid_state', 'The sandbox is closed, so it starts no command.');
  }

  #directoryOf(cwd: string | undefined): string {
    const { guard, shownAt = guard.path } = this.#site;
    if (cwd === undefined) return shownAt;
    return shownAt + guard.sync(workingDirectory(guard, cwd)).slice(guard.path.length);
  }

  async #connect(port: number): Promise<Socket> {
    if (!this.#live) throw systemError('ECONNREFUSED', { syscall: 'connect' });
    return this.#live.session.connect(port);
  }

  #start(): Live {
    const { backend, hardLinks } = this.#site;
    const { scratch, network, writable, proxyDirectory } = this.#surroundings;
    const view = this.#surroundings.viewWith(this.#site.mounts());
    if (this.#proxy) host().sync(mkdirs(host(), proxyDirectory, 0o700));
    let session: Session | undefined;
    const memberships = this.#limiters.map((limiter) =>
      limiter.join({
        directories: [...writable, ...(this.#site.throwAway ?? [])],
        pids: () => session?.pids() ?? [],
        end: (limit) => this.interrupt(limit),
      }),
    );
    const leave = (): void => {
      for (const membership of memberships) membership.leave();
    };
    try {
      // A process is in one cgroup. The other limiter still finds it by polling.
      const cgroups = memberships.flatMap(({ cgroup }) => cgroup ?? []).slice(0, 1);
      const policy = { view, network, hardLinks, scratch, isSingle: this.#isSingle, cgroups };
      session = backend.start(policy, (socket) => this.#proxy?.accept(socket));
      const variables = this.#variablesFor(session.proxyPort);
      const commands: Live['commands'] = new Map();
      const ended = session.ended.then(async () => {
        if (this.#live === live) this.#live = undefined;
        await Promise.all(commands.values());
        leave();
        this.#lives.delete(live);
        if (this.#isSingle) void this.close();
      });
      const live: Live = { session, memberships, variables, commands, ended };
      this.#lives.add(live);
      this.#live = live;
      return live;
    } catch (error) {
      session?.end(false);
      leave();
      throw error;
    }
  }

  #variablesFor(port: number | undefined): Live['variables'] {
    if (this.#proxy && port && this.#proxyVariables?.port !== port) {
      const variables = this.#proxy.environment(port, this.#surroundings.proxyDirectory);
      this.#proxyVariables = { port, variables };
    }
    return [
      ...this.#surroundings.variables(port),
      ...Object.entries(this.#proxyVariables?.variables ?? {}),
      ...variablesOf(this.#options.env),
    ];
  }

  /** A signal from inside shows as a shell would show it. Only those sent from here are signals. */
  #supervise(live: Live, running: Running): Running {
    const { session, memberships } = live;
    const sent = new Set<number>();
    let fatal: number | undefined;
    let hasEnded = false;
    const interpret = async (ending: Ending): Promise<Ending> => {
      hasEnded = true;
      // A command can pass a limit and end between two looks.
      await Promise.all(memberships.map((membership) => membership.check()));
      if (!('signal' in ending)) return ending;
      if (fatal) return { signal: fatal };
      const isOurs =
        sent.has(ending.signal) || (live.isInterrupted && ending.signal === signals.SIGKILL);
      return isOurs ? ending : { code: 128 + ending.signal };
    };
    return {
      pid: () => running.pid(),
      kill: (signal) => {
        if (hasEnded) return;
        sent.add(signal);
        if (!this.#isSingle || HARMLESS.includes(signal)) return running.kill(signal);
        fatal ??= signal;
        session.end(true);
      },
      resize: (size) => {
        if (!isShortCount(size.columns) || !isShortCount(size.rows))
          throw invalidOption('resize', 'given columns and rows, each from 1 to 65535');
        if (!hasEnded) running.resize(size);
      },
      ending: running.ending.then(interpret),
    };
  }
}
