// One command of a model's, with the output that the model has yet to read.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Command, LimitName } from '../sandbox/types.js';

const LIMITS: Record<LimitName, string> = {
  memory: 'used more memory than the limit allows',
  processes: 'started more processes than the limit allows',
  disk: 'used more disk than the limit allows; remove what is not needed',
};
// A pipe holds at most 1 MiB, and each turn of the event loop reads 64 KiB or more.
const MOST_DRAINING_TURNS = 32;

/** The start and the end of a stream of any length. */
class HeadAndTail {
  #head = Buffer.alloc(0);
  #tail = Buffer.alloc(0);
  size = 0;

  constructor(readonly half: number) {}

  add(chunk: Buffer): void {
    this.size += chunk.length;
    const room = this.half - this.#head.length;
    if (room > 0) this.#head = Buffer.concat([this.#head, chunk.subarray(0, room)]);
    this.#tail = Buffer.concat([this.#tail, chunk.subarray(room)]).subarray(-this.half);
  }

  toString(): string {
    const lost = this.size - this.#head.length - this.#tail.length;
    if (lost === 0) return Buffer.concat([this.#head, this.#tail]).toString();
    const note = `Cut: ${lost} bytes left out here. To see all, send the output to a file under work/ and read that.`;
    return `${this.#head}\n[${note}]\n${this.#tail}`;
  }
}

export class Job {
  /** How it ended, once it has. */
  ending: string | undefined;
  /** Settles when the shell has exited and what it wrote has been read. */
  readonly ended: Promise<void>;
  #unread: HeadAndTail;
  #received = 0;
  readonly #waiters = new Set<() => void>();

  constructor(
    readonly child: Command,
    maxOutput: number,
  ) {
    this.#unread = new HeadAndTail(maxOutput >> 1);
    for (const stream of [child.stdout, child.stderr]) {
      // With an encoding, no character is split between two reads.
      stream?.setEncoding('utf8').on('data', (text: string) => {
        this.#received++;
        // A process that the command left behind is still read, or its next write would kill it.
        if (this.ending !== undefined) return;
        this.#unread.add(Buffer.from(text));
        this.#wake();
      });
    }
    child.stdin?.on('error', () => {});
    this.ended = new Promise<string>((resolve) => {
      child.once('error', (error) => resolve(`It could not be started: ${error.message}`));
      child.once('exit', (code, signal) =>
        resolve(signal ? `Killed by ${signal}.` : `Exit code ${code}.`),
      );
    }).then(async (ending) => {
      await this.#drain();
      this.ending = child.limit ? `Killed, because commands ${LIMITS[child.limit]}.` : ending;
      this.#wake();
    });
  }

  /** Reads what the pipes held at the exit. Processes that were left behind may keep them open. */
  async #drain(): Promise<void> {
    for (let turn = 0, seen = -1; turn < MOST_DRAINING_TURNS && seen !== this.#received; turn++) {
      seen = this.#received;
      // Only the second of these is sure to come after the loop has polled.
      await nextTurn();
      await nextTurn();
    }
    for (const stream of [this.child.stdout, this.child.stderr])
      (stream as { unref?(): void } | null)?.unref?.();
  }

  #wake(): void {
    for (const wake of this.#waiters) wake();
  }

  /** Waits up to `ms` for the end or, with `forOutput`, also for something to read. */
  async wait(ms: number, forOutput: boolean, signal?: AbortSignal): Promise<void> {
    await new Promise<void>((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', finish);
        this.#waiters.delete(look);
        resolve();
      };
      const look = (): void => {
        const hasNews = this.ending !== undefined || (forOutput && this.#unread.size > 0);
        if (hasNews || signal?.aborted) finish();
      };
      const timer = setTimeout(finish, ms);
      signal?.addEventListener('abort', finish);
      this.#waiters.add(look);
      look();
    });
    signal?.throwIfAborted();
  }

  /** The output since the last call. */
  take(): string {
    const text = this.#unread.toString();
    this.#unread = new HeadAndTail(this.#unread.half);
    return text.replace(/\n$/, '');
  }

  async kill(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.ended;
  }
}
