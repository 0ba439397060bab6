// A policy in force on Linux: the commands of one launcher.
import { createServer, type Server, Socket } from 'node:net';
import { systemError } from '../../errors.js';
import {
  type Ending,
  type Job,
  type Policy,
  type Running,
  type Session,
  unavailable,
} from '../backend.js';
import { closeAll } from '../descriptors.js';
import { Connection, type Message } from './connection.js';
import { encode, encodeJob, encodePolicy, ScopeTable } from './encode.js';

const { signals } = process.getBuiltinModule('node:os').constants;
// As in native/launcher/policy.h.
const PROXY_PORT = 31280;

export interface Launch {
  name: 'namespaces' | 'landlock';
  /** What to change if the launcher cannot set the sandbox up. */
  fix: string;
  /** Called when the launcher starts. Gives the policy with its view arranged. */
  policy(): Policy;
  hasProxy: boolean;
  toProxy(socket: Socket): void;
}

interface Started {
  pid?: number;
  ending?: Ending;
  settle(ending: Ending): void;
}

export class LauncherSession implements Session {
  readonly proxyPort: number | undefined;
  readonly ended: Promise<void>;
  readonly #launch: Launch;
  readonly #connection: Connection;
  readonly #commands = new Map<string, Started>();
  readonly #connecting = new Map<string, (result: Socket | Error) => void>();
  #proxy: Server | undefined;
  #failure: Error | undefined;
  #isGone = false;
  #count = 0;

  constructor(launch: Launch) {
    const scopes = new ScopeTable();
    let settle!: () => void;
    this.ended = new Promise((resolve) => {
      settle = resolve;
    });
    this.proxyPort = launch.hasProxy ? PROXY_PORT : undefined;
    this.#launch = launch;
    this.#connection = new Connection({
      policy: () => encodePolicy(launch.name, launch.policy(), scopes),
      message: (message) => this.#handle(message),
      question: (fields) => scopes.answer(fields),
      gone: (error) => {
        this.#failure ??= error;
        this.#abandonAll();
        settle();
      },
    });
    this.#connection.open();
  }

  pids(): number[] {
    return this.#connection.pid === undefined ? [] : [this.#connection.pid];
  }

  run(job: Job): Running & { endingNow(): Ending | undefined } {
    const id = `${this.#count++}`;
    const connection = this.#connection;
    const command = {} as Started;
    const ending = new Promise<Ending>((resolve) => {
      command.settle = (how) => {
        this.#commands.delete(id);
        command.ending = how;
        resolve(how);
      };
    });
    this.#commands.set(id, command);
    connection.send(
      encodeJob(id, job),
      job.descriptors.filter((fd) => fd !== undefined),
    );
    if (this.#isGone) this.#abandonAll();
    return {
      ending,
      pid() {
        connection.waitUntil(() => command.pid !== undefined || command.ending !== undefined);
        return command.pid;
      },
      kill: (signal) => connection.send(encode(['kill', id, signal])),
      resize: ({ columns, rows }) => connection.send(encode(['resize', id, columns, rows])),
      endingNow: () => {
        connection.waitUntil(() => command.ending !== undefined);
        return command.ending ?? (this.#failure && { error: this.#failure });
      },
    };
  }

  connect(port: number): Promise<Socket> {
    return new Promise((resolve, reject) => {
      const id = `${this.#count++}`;
      this.#connecting.set(id, (result) => {
        this.#connecting.delete(id);
        if (result instanceof Error) reject(result);
        else resolve(result);
      });
      this.#connection.send(encode(['connect', id, port]));
      if (this.#isGone) this.#abandonAll();
    });
  }

  end(isLast: boolean): void {
    this.#connection.end(isLast ? 'SIGTERM' : 'SIGUSR1');
  }

  #handle({ fields: [verb, id = '', first, second], sender, fd }: Message): void {
    const command = this.#commands.get(id);
    const errorOf = (syscall: string): Error => systemError(-Number(first), { syscall });
    if (verb === 'started' && command) command.pid = sender;
    else if (verb === 'unstarted') command?.settle({ error: errorOf('spawn') });
    else if (verb === 'exited')
      command?.settle(second === '0' ? { code: Number(first) } : { signal: Number(second) });
    else if (verb === 'failed') {
      const cause = errorOf(id).message.replace(`, ${id}`, '');
      this.#failure ??= unavailable(`${id} failed (${cause})`, this.#launch.fix);
    } else if (verb === 'connected' && this.#connecting.has(id)) {
      const socket =
        fd >= 0 && new Socket({ fd, readable: true, writable: true, allowHalfOpen: true });
      this.#connecting.get(id)?.(socket || errorOf('connect'));
    } else if (verb === 'proxy' && fd >= 0) {
      this.#proxy = createServer({ allowHalfOpen: true, noDelay: true }, this.#launch.toProxy);
      // In a cluster's worker, a descriptor would otherwise be taken for the primary's.
      this.#proxy
        .on('error', () => {})
        .listen({ fd, exclusive: true })
        .unref();
    } else closeAll([fd]);
  }

  #abandonAll(): void {
    this.#isGone = true;
    this.#proxy?.close();
    const error = this.#failure;
    for (const { settle } of this.#commands.values())
      settle(error ? { error } : { signal: signals.SIGKILL });
    for (const settle of this.#connecting.values())
      settle(systemError('ECONNREFUSED', { syscall: 'connect' }));
  }
}
