// Runs a script to its end, and gathers what it prints.
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { setImmediate, setTimeout } from 'node:timers/promises';
import type { Command } from './child.js';
import type { LimitName } from './limits/options.js';
import { type CommandOptions, checkScript, type ScriptOptions } from './options.js';

/** How a script ended, and what it printed. */
export interface ExecResult {
  /** Null if it was killed from outside the sandbox. */
  exitCode: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
  /** The limit that ended it, if one did. */
  limit?: LimitName;
  /** The middle of an output was left out, to keep within `maxBuffer`. */
  truncated?: true;
}

const DEFAULT_MAX_BUFFER = 2 ** 20;
const STARTS_PER_TURN = 8;
const TERMINAL_GRACE_MS = 2000;

/** Keeps the start and the end of a stream, since errors and summaries come last. */
class Capture {
  readonly #half: number;
  readonly #head: Buffer[] = [];
  readonly #tail: Buffer[] = [];
  #tailSize = 0;
  #size = 0;

  constructor(
    readonly stream: Readable,
    readonly limit: number,
  ) {
    this.#half = Math.ceil(limit / 2);
    stream.on('data', this.#add);
  }

  readonly #add = (chunk: Buffer): void => {
    const room = Math.max(this.#half - this.#size, 0);
    this.#size += chunk.length;
    if (room > 0) this.#head.push(chunk.subarray(0, room));
    if (room >= chunk.length) return;
    this.#tail.push(chunk.subarray(room));
    this.#tailSize += chunk.length - room;
    if (this.#tailSize <= 2 * this.#half) return;
    const kept = Buffer.concat(this.#tail.splice(0)).subarray(this.#tailSize - this.#half);
    this.#tail.push(kept);
    this.#tailSize = kept.length;
  };

  get isCut(): boolean {
    return this.#size > this.limit;
  }

  /** What a background process prints later is dropped, and does not keep this process alive. */
  finish(): string {
    this.stream.off('data', this.#add);
    if (!this.stream.destroyed) (this.stream as Readable & { unref(): void }).unref();
    if (!this.isCut) return Buffer.concat([...this.#head, ...this.#tail]).toString();
    const tail = Buffer.concat(this.#tail).subarray(this.#tailSize - (this.limit - this.#half));
    return `${Buffer.concat(this.#head)}\n[${this.#size - this.limit} bytes left out]\n${tail}`;
  }
}

let startsInTurn = 0;
let nextTurn: Promise<void> | undefined;

/** Lets the event loop turn between every few starts, however many are asked for at once. */
async function takeTurn(): Promise<void> {
  while (startsInTurn >= STARTS_PER_TURN) await nextTurn;
  if (startsInTurn++ > 0) return;
  nextTurn = setImmediate().then(() => {
    startsInTurn = 0;
  });
}

export async function runScript(
  spawn: (command: string, args: string[], options: CommandOptions) => Command,
  script: string,
  { shell = '/bin/sh', input, maxBuffer = DEFAULT_MAX_BUFFER, signal, ...options }: ScriptOptions,
): Promise<ExecResult> {
  checkScript(script);
  await takeTurn();
  signal?.throwIfAborted();
  const { killSignal = 'SIGKILL' } = options;
  const stdio: CommandOptions['stdio'] = [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'];
  const child = spawn(shell, ['-c', '--', script], { ...options, killSignal, stdio });
  // A script need not read its input.
  child.stdin?.on('error', () => {}).end(input);
  const out = new Capture(child.stdout as Readable, maxBuffer);
  const err = new Capture(child.stderr as Readable, maxBuffer);
  const closed = new Promise((resolve) => child.once('close', resolve));
  const stop = (): unknown => child.kill(killSignal);
  signal?.addEventListener('abort', stop);
  await once(child, 'exit').finally(() => signal?.removeEventListener('abort', stop));
  // A background process may hold the pipes open. All that the script wrote is in them by now, and
  // the next whole turn of the event loop reads it. What a terminal shows is relayed, and comes later.
  const drained = (): Promise<void> => setImmediate().then(() => setImmediate());
  const relayed = (): Promise<void> => setTimeout(TERMINAL_GRACE_MS, undefined, { ref: false });
  await Promise.race([closed, options.tty ? relayed().then(drained) : drained()]);
  const [stdout, stderr] = [out.finish(), err.finish()];
  signal?.throwIfAborted();
  return {
    exitCode: child.exitCode,
    signal: child.signalCode,
    stdout,
    stderr,
    ...(child.limit && { limit: child.limit }),
    ...((out.isCut || err.isCut) && { truncated: true }),
  };
}
