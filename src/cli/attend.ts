// Runs one confined command in the foreground.
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { isatty } from 'node:tty';
import type { SpawnOptions } from '../sandbox/options.js';
import type { Workspace } from '../workspace/workspace.js';
import { clearStatus, relay } from './terminal.js';

const { signals } = process.getBuiltinModule('node:os').constants;

export interface Streams {
  /** The command gets the terminal itself. Otherwise it gets none, and what it prints is filtered. */
  interactive?: boolean | undefined;
  /** Whether it reads our standard input. */
  input: boolean;
  /** Where its standard output goes. */
  output: 1 | 2;
}

export function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + signals[signal];
}

/** Gives the exit code. Aborting `stop` kills the command, and throws the reason. */
export async function attend(
  ws: Workspace,
  [command, ...args]: string[],
  options: SpawnOptions,
  streams: Streams,
  stop: AbortSignal,
): Promise<number> {
  stop.throwIfAborted();
  clearStatus();
  const isShielded = (fd: number): boolean => !streams.interactive && isatty(fd);
  const outputs = [streams.output, 2];
  const child = ws.spawn(command as string, args, {
    ...options,
    stdio: [
      streams.input && !isShielded(0) ? 0 : 'ignore',
      ...outputs.map((fd) => (isShielded(fd) ? 'pipe' : fd)),
    ],
  });
  const kill = (): unknown => child.kill('SIGKILL');
  stop.addEventListener('abort', kill);
  const relays = outputs.map((fd, i) => {
    const from = child.stdio[i + 1] as Readable | null;
    return from && relay(from, fd === 1 ? process.stdout : process.stderr);
  });
  const [[code, signal]] = await Promise.all([once(child, 'close'), ...relays]);
  stop.removeEventListener('abort', kill);
  stop.throwIfAborted();
  return code ?? exitCodeOf(signal);
}
