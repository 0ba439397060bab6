// One command of a model's, with the output that the model has yet to read.
import { drained, HeadAndTail } from '../sandbox/output.js';
import type { Command, LimitName } from '../sandbox/types.js';

const LIMITS: Record<LimitName, string> = {
  memory: 'used more memory than the limit allows',
  processes: 'started more processes than the limit allows',
  disk: 'used more disk than the limit allows; remove what is not needed',
};

const cutNote = (lost: number): string =>
  `Cut: ${lost} bytes left out here. To see all, send the output to a file under work/ and read that.`;

export class Job {
  /** How it ended, once it has. */
  ending: string | undefined;
  /** Settles when the shell has exited and what it wrote has been read. */
  readonly ended: Promise<void>;
  #unread: HeadAndTail;
  readonly #waiters = new Set<() => void>();

  constructor(
    readonly child: Command,
    maxOutput: number,
  ) {
    this.#unread = new HeadAndTail(maxOutput);
    for (const stream of [child.stdout, child.stderr]) {
      // With an encoding, no character is split between two reads.
      stream?.setEncoding('utf8').on('data', (text: string) => {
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
      await drained();
      for (const stream of [child.stdout, child.stderr])
        (stream as { unref?(): void } | null)?.unref?.();
      this.ending = child.limit ? `Killed, because commands ${LIMITS[child.limit]}.` : ending;
      this.#wake();
    });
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
    const text = this.#unread.text(cutNote);
    this.#unread = new HeadAndTail(this.#unread.limit);
    return text.replace(/\n$/, '');
  }

  async kill(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.ended;
  }
}
