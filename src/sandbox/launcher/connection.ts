// One launcher process, and the channels to it.
import { Socket } from 'node:net';
import { availableParallelism } from 'node:os';
import { calls, checked, closeAll, pipe, socketPair } from '../descriptors.js';
import { decode } from './encode.js';
import { startLauncher } from './program.js';

export interface Message {
  fields: string[];
  /** The pid of the process that sent it. */
  sender: number;
  /** The descriptor that came with it, or -1. */
  fd: number;
}

interface Listener {
  /** The first message to send. */
  policy(): Buffer;
  message(message: Message): void;
  /** Gives the reply to a question of the broker's. */
  question(fields: string[]): Buffer;
  /** The launcher and all that it started have ended, or it could not be started. */
  gone(error?: Error): void;
}

const { errno } = process.getBuiltinModule('node:os').constants;
// Starting a launcher holds this thread until the new process has been given a processor. So only
// a few set up at a time, and the others start as those become ready.
const MOST_SETTING_UP = 2 * availableParallelism();
const LONGEST_WAIT_MS = 30_000;

const settingUp = new Set<Connection>();
const waiting = new Set<Connection>();

export class Connection {
  pid: number | undefined;
  readonly #listener: Listener;
  readonly #outbox: [body: Buffer, attached: number[]][] = [];
  #control = -1;
  #questions = -1;
  #doorbell: Socket | undefined;
  #retry: NodeJS.Timeout | undefined;
  #isGone = false;

  constructor(listener: Listener) {
    this.#listener = listener;
  }

  /** Starts the launcher now, or when its turn comes. */
  open(): void {
    if (settingUp.size < MOST_SETTING_UP) this.#start();
    else waiting.add(this);
  }

  /** Takes over the descriptors. */
  send(body: Buffer, attached: number[] = []): void {
    this.#outbox.push([body, attached]);
    if (this.pid !== undefined || this.#isGone) this.#flush();
  }

  /** Blocks this thread until `isDone`, or until the launcher has gone or fallen silent. */
  waitUntil(isDone: () => boolean): void {
    if (waiting.has(this)) this.#start();
    const deadline = performance.now() + LONGEST_WAIT_MS;
    while (!isDone() && !this.#isGone && performance.now() < deadline) {
      this.#flush();
      if (!this.#receive(1)) return;
    }
  }

  /** SIGUSR1 has the launcher leave its scratch directory, and SIGTERM remove it. */
  end(signal: 'SIGTERM' | 'SIGUSR1'): void {
    if (this.#isGone) return;
    this.#doorbell?.ref();
    if (this.pid === undefined) this.#finish();
    else process.kill(this.pid, signal);
  }

  #start(): void {
    waiting.delete(this);
    const theirs: number[] = [];
    let bell: number | undefined;
    try {
      [this.#control, theirs[0]] = socketPair('channel');
      [bell, theirs[1]] = pipe();
      [this.#questions, theirs[2]] = socketPair('channel');
      this.pid = checked<number>(startLauncher(theirs), 'spawn');
    } catch (error) {
      closeAll([bell]);
      this.#finish(error as Error);
      return;
    } finally {
      closeAll(theirs);
    }
    settingUp.add(this);
    this.#outbox.unshift([this.#listener.policy(), []]);
    this.#flush();
    this.#doorbell = new Socket({ fd: bell, readable: true, writable: false })
      .on('data', () => this.#receive(0))
      .on('error', () => {})
      .on('close', () => {
        this.#receive(0);
        this.#finish();
      })
      .unref();
  }

  #flush(): void {
    for (let next = this.#outbox[0]; next; next = this.#outbox[0]) {
      const sent = this.#isGone ? -errno.EPIPE : calls().send(this.#control, ...next);
      if (sent < 0 && ![errno.EPIPE, errno.ECONNRESET].includes(-sent)) {
        // The channel is full, or the kernel is short of something for the moment.
        this.#retry ??= setTimeout(() => {
          this.#retry = undefined;
          this.#flush();
        }, 1);
        return;
      }
      closeAll(next[1]);
      this.#outbox.shift();
    }
  }

  /** Handles all that has come. Gives false once the launcher has closed its end. */
  #receive(waitMs: number): boolean {
    if (this.#isGone) return false;
    const question = calls().receive(this.#questions, 0);
    if (Array.isArray(question))
      calls().send(this.#questions, this.#listener.question(decode(question[0])), []);
    for (let wait = waitMs; ; wait = 0) {
      const received = calls().receive(this.#control, wait);
      if (!Array.isArray(received)) return received !== 0;
      const fields = decode(received[0]);
      this.#listener.message({ fields, sender: received[1], fd: received[2] });
      if (fields[0] === 'ready') this.#passTurnOn();
    }
  }

  #passTurnOn(): void {
    if (!settingUp.delete(this)) return;
    for (const next of waiting) {
      if (settingUp.size >= MOST_SETTING_UP) break;
      next.#start();
    }
  }

  #finish(error?: Error): void {
    this.#isGone = true;
    waiting.delete(this);
    this.#flush();
    closeAll([this.#control, this.#questions]);
    this.#passTurnOn();
    this.#reap(error);
  }

  /** A process closes its descriptors a moment before it can be reaped. */
  #reap(error: Error | undefined): void {
    if (this.pid !== undefined && calls().reap(this.pid) === 0) {
      setTimeout(() => this.#reap(error), 1);
      return;
    }
    this.pid = undefined;
    this.#listener.gone(error);
  }
}
