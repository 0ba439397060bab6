// Runs a script to its end, and gathers what it prints.
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import type { Command } from './child.js';
import type { LimitName } from './limits/options.js';
import { type CommandOptions, checkScript, type ScriptOptions } from './options.js';
import { drained, HeadAndTail } from './output.js';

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

/** Gathers a stream until the function that it gives is called. */
function capture(stream: Readable, limit: number): () => HeadAndTail {
  const output = new HeadAndTail(limit);
  stream.on('data', output.add);
  return () => {
    // What a background process prints later is dropped, and does not keep this process alive.
    stream.off('data', output.add);
    if (!stream.destroyed) (stream as Readable & { unref(): void }).unref();
    return output;
  };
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
  const finishOut = capture(child.stdout as Readable, maxBuffer);
  const finishErr = capture(child.stderr as Readable, maxBuffer);
  const closed = new Promise((resolve) => child.once('close', resolve));
  const stop = (): unknown => child.kill(killSignal);
  signal?.addEventListener('abort', stop);
  await once(child, 'exit').finally(() => signal?.removeEventListener('abort', stop));
  await Promise.race([closed, drained()]);
  const [out, err] = [finishOut(), finishErr()];
  const note = (lost: number): string => `${lost} bytes left out`;
  signal?.throwIfAborted();
  return {
    exitCode: child.exitCode,
    signal: child.signalCode,
    stdout: out.text(note),
    stderr: err.text(note),
    ...(child.limit && { limit: child.limit }),
    ...((out.isCut || err.isCut) && { truncated: true }),
  };
}
