// macOS: a policy becomes a profile, under which sandbox-exec starts each command.
import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { hasCode, systemError } from '../errors.js';
import { mkdirs } from '../guard/entries.js';
import {
  type Backend,
  type Ending,
  type Job,
  type Policy,
  type Running,
  type Session,
  unavailable,
} from './backend.js';
import { calls, checked, closeAll } from './descriptors.js';
import { host } from './host.js';
import { commandLine, profileOf } from './profile.js';
import { withRulesAsMounts } from './rules-as-mounts.js';
import { systemView } from './system.js';
import { arrange } from './view.js';

const { signals } = process.getBuiltinModule('node:os').constants;

function signalGroup({ pid }: ChildProcess, signal: number): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch (error) {
    // macOS answers EPERM for a group that holds only zombies.
    if (!hasCode(error, 'ESRCH', 'EPERM')) throw error;
  }
}

const lifelineOf = (child: ChildProcess): Socket | undefined => child.stdio?.at(-1) as Socket;

/** Puts a terminal between the job and its standard streams, and gives the master. */
function giveTerminal({ terminal, descriptors }: Job): number | undefined {
  if (!terminal) return undefined;
  const ends = descriptors.splice(0, 3).map((fd) => fd ?? -1);
  const opened = calls().openTerminal(terminal.columns, terminal.rows, ...ends);
  const [master, slave] = checked<[number, number]>(opened, 'openpty');
  descriptors.unshift(slave, calls().duplicate(slave), calls().duplicate(slave));
  return master;
}

class SeatbeltSession implements Session {
  readonly proxyPort: number | undefined;
  readonly ended: Promise<void>;
  readonly #policy: Policy;
  readonly #confiner: string[];
  readonly #proxy: Server | undefined;
  /** Each group that may have a process, and the promise that it has none. */
  readonly #groups = new Map<ChildProcess, Promise<unknown>>();
  #finish!: (ended: Promise<unknown>) => void;

  constructor(policy: Policy, toProxy: (socket: Socket) => void) {
    const { scratch, network } = policy;
    const { mounts, aliases } = withRulesAsMounts(policy.view);
    for (const name of ['home', 'tmp']) host().sync(mkdirs(host(), `${scratch}/${name}`, 0o700));
    mounts.push({ path: `${scratch}/tmp`, access: 'write', isDirectory: true });
    if (network === 'proxy') {
      const [fd, port] = checked<[number, number]>(calls().listenOnLoopback(), 'listen');
      this.proxyPort = port;
      this.#proxy = createServer({ allowHalfOpen: true }, toProxy).listen({ fd, exclusive: true });
      this.#proxy.unref();
    }
    this.#policy = policy;
    const reach = this.proxyPort ?? network === 'all';
    this.#confiner = commandLine(profileOf(arrange({ mounts, aliases }), reach));
    this.ended = new Promise((resolve) => {
      this.#finish = resolve;
    }).then(() => void this.#proxy?.close());
  }

  pids(): number[] {
    return [...this.#groups.keys()].flatMap(({ pid }) => pid ?? []);
  }

  run(job: Job): Running {
    let master: number | undefined;
    let child: ChildProcess;
    try {
      master = giveTerminal(job);
      child = this.#spawn(job);
    } finally {
      closeAll(job.descriptors);
    }
    const ending = once(child, 'exit').then(
      ([code, signal]): Ending =>
        signal ? { signal: signals[signal as NodeJS.Signals] } : { code },
      (error): Ending => ({ error }),
    );
    const lifeline = lifelineOf(child);
    lifeline
      ?.on('error', () => {})
      .resume()
      .unref();
    const cut = lifeline && new Promise((resolve) => lifeline.once('close', resolve));
    child.unref();
    this.#groups.set(
      child,
      Promise.all([ending, cut]).then(() => this.#groups.delete(child)),
    );
    void ending.then(() => {
      closeAll([master]);
      master = undefined;
      if (this.#policy.isSingle) this.end();
      else for (const each of this.#groups.keys()) lifelineOf(each)?.write('\n');
    });
    return {
      ending,
      pid: () => child.pid,
      kill: (signal) => signalGroup(child, signal),
      resize: ({ columns, rows }) => master && calls().resizeTerminal(master, columns, rows),
    };
  }

  #spawn({ argv, cwd, env, terminal, descriptors }: Job): ChildProcess {
    // The lifeline closes when this process ends, however it ends, and a shell in a group of its own
    // then kills the command's. Each line on it asks whether that group is gone already. bash, unlike
    // POSIX's shell, can name a descriptor above 9.
    const at = descriptors.length;
    const closing = descriptors.map((_, fd) => `${fd}<&-`).join(' ');
    const waiting = `while read _ <&${at}; do kill -0 -- -$$ || exit; done; kill -KILL -- -$$`;
    const watcher = `set -m; { trap '' HUP; exec ${closing}; ${waiting}; } & set +m;`;
    // A session's leader gains a controlling terminal by opening it.
    const claim = terminal ? ': <>"$(tty)";' : '';
    // The directory and the environment take effect only inside the sandbox. The last shell keeps
    // env from taking a program's name for a variable or an option.
    const inside = ['/bin/sh', '-c', 'cd "$0" && exec /usr/bin/env -i -- "$@"', cwd, ...env];
    const program = /=|^-/.test(argv[0] as string)
      ? ['/bin/sh', '-c', 'exec "$0" "$@"', ...argv]
      : argv;
    const script = `${watcher} ${claim} exec "$0" "$@" ${at}>&-`;
    return spawn('/bin/bash', ['-c', script, ...this.#confiner, ...inside, ...program], {
      cwd: '/',
      env: { PATH: '/usr/bin:/bin' },
      // A session of its own has no terminal that the command could type into.
      detached: true,
      stdio: [...descriptors.map((fd) => fd ?? 'ignore'), 'pipe'],
    });
  }

  /** Loopback is the host's here, and only a command with the whole network can listen on it. */
  async connect(port: number): Promise<Socket> {
    if (this.#policy.network !== 'all') throw systemError('ECONNREFUSED', { syscall: 'connect' });
    const socket = connect({ port, host: 'localhost', allowHalfOpen: true });
    await once(socket, 'connect');
    return socket;
  }

  end(): void {
    for (const child of this.#groups.keys()) {
      child.ref();
      lifelineOf(child)?.ref().end();
      signalGroup(child, signals.SIGKILL);
    }
    this.#finish(Promise.all(this.#groups.values()));
  }
}

export const seatbelt: Backend = {
  name: 'seatbelt',
  hasMounts: false,
  lacks: ['a private /tmp', 'a loopback of its own', 'rules for names that are made later'],

  start: (policy, toProxy) => new SeatbeltSession(policy, toProxy),

  check() {
    const [program, ...args] = commandLine(profileOf(arrange(systemView()), false));
    const options = { cwd: '/', env: {}, encoding: 'utf8' } as const;
    const trial = spawnSync(program as string, [...args, '/bin/sh', '-c', ':'], options);
    if (trial.status === 0) return;
    const reason = trial.error?.message ?? (trial.stderr.trim().replace(/\.$/, '') || 'it failed');
    throw unavailable(reason, 'Seatbelt cannot be nested: run this outside any other sandbox.');
  },
};
