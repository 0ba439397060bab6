// Runs one confined command in the foreground.
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { isatty } from 'node:tty';
import type { Command, LimitName, Sandbox } from '../sandbox/types.js';
import { Failure } from './exit.js';
import { lendTerminal, sizeOf } from './raw-mode.js';
import { clearStatus, note, relay } from './terminal.js';

const { signals } = process.getBuiltinModule('node:os').constants;

export interface Attendance {
  cwd?: string | undefined;
  /** It gets a terminal of its own, joined to ours. Otherwise what it prints there is filtered. */
  interactive?: boolean | undefined;
  /** Whether it reads our standard input. */
  input: boolean;
  /** Where its standard output goes. */
  output: 1 | 2;
  /** Aborting it kills the command, and `attend` throws the reason. */
  stop?: AbortSignal;
  /** The command may clean up after a first signal. A second ends this process, and so it. */
  passesSignals?: boolean;
}

export interface Ending {
  code: number;
  limit: LimitName | undefined;
}

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + signals[signal];
}

/** The first signal stops the run in good order. A second ends the process, which is safe too. */
export function abortOnSignals(): AbortSignal {
  const interruption = new AbortController();
  for (const signal of STOP_SIGNALS) {
    process.once(signal, () => {
      // The terminal has echoed ^C.
      if (signal === 'SIGINT' && process.stderr.isTTY) note('');
      interruption.abort(
        new Failure('interrupted', `Interrupted by ${signal}.`, [], exitCodeOf(signal)),
      );
    });
  }
  return interruption.signal;
}

const streamOf = (fd: number): NodeJS.WriteStream => (fd === 1 ? process.stdout : process.stderr);

/** A command that has started, and what to do once nothing of it runs any more. */
type Started = [child: Command, finish: () => Promise<unknown>];

function startOnTerminal(sandbox: Sandbox, argv: string[], { cwd, output }: Attendance): Started {
  const screen = streamOf(output);
  const takeBack = lendTerminal(screen);
  try {
    const child = sandbox.spawn(argv[0] as string, argv.slice(1), {
      cwd,
      env: { COLORTERM: process.env.COLORTERM },
      tty: sizeOf(screen),
      stdio: [0, output, 'ignore'],
    });
    const resize = (): void => child.resize(sizeOf(screen).columns, sizeOf(screen).rows);
    screen.on('resize', resize);
    return [
      child,
      async () => {
        screen.off('resize', resize);
        takeBack();
      },
    ];
  } catch (error) {
    takeBack();
    throw error;
  }
}

/** Files and pipes are handed over as they are. Our terminal never is. */
function startOnStreams(sandbox: Sandbox, argv: string[], how: Attendance): Started {
  const isTyped = how.input && how.interactive && isatty(0);
  const outputs = [how.output, 2];
  const child = sandbox.spawn(argv[0] as string, argv.slice(1), {
    cwd: how.cwd,
    stdio: [
      isTyped ? 'pipe' : how.input && !isatty(0) ? 0 : 'ignore',
      ...outputs.map((fd) => (isatty(fd) ? 'pipe' : fd)),
    ],
  });
  if (child.stdin) process.stdin.pipe(child.stdin.on('error', () => {}));
  const relays = outputs.map((fd, i) => {
    const from = child.stdio[i + 1] as Readable | null;
    return from && relay(from, streamOf(fd));
  });
  return [
    child,
    () => {
      if (isTyped) process.stdin.unpipe().pause();
      return Promise.all(relays);
    },
  ];
}

/** Runs the command to its end and closes the sandbox, with all that the command left running. */
export async function attend(sandbox: Sandbox, argv: string[], how: Attendance): Promise<Ending> {
  const { stop } = how;
  const close = (): Promise<void> => sandbox.close();
  let child: Command | undefined;
  let finish: Started[1] | undefined;
  try {
    stop?.throwIfAborted();
    stop?.addEventListener('abort', close);
    clearStatus();
    const hasTerminal = how.interactive && isatty(0) && isatty(how.output);
    // The command's output may bring a signal before the call that starts it has returned.
    for (const signal of how.passesSignals ? STOP_SIGNALS : [])
      process.once(signal, () => child?.kill(signal));
    [child, finish] = (hasTerminal ? startOnTerminal : startOnStreams)(sandbox, argv, how);
    const [code, signal] = await once(child, 'exit');
    stop?.throwIfAborted();
    return { code: code ?? exitCodeOf(signal), limit: child.limit };
  } finally {
    stop?.removeEventListener('abort', close);
    await close().finally(finish);
  }
}
