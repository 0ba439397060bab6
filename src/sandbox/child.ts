// A ChildProcess for a command that Node did not start.
//
// Node's own class makes the streams, the IPC channel and the events. Only its handle, which would
// fork this process, is replaced.
import type { ChildProcess, StdioOptions } from 'node:child_process';
import { type Ending, type Running, unavailable } from './backend.js';
import { calls, checked, closeAll, pipe, socketPair } from './descriptors.js';
import type { LimitName } from './limits/options.js';

/** A confined command. */
export interface Command extends ChildProcess {
  /** Sets the size of its terminal, if it has one. */
  resize(columns: number, rows: number): void;
  /** The limit that ended it, if one did. */
  limit?: LimitName;
}

/** One entry of `stdio`, as Node has read it. */
interface Stream {
  type: 'ignore' | 'pipe' | 'overlapped' | 'inherit' | 'fd' | 'wrap';
  ipc?: boolean;
  fd?: number;
  handle: { fd: number; open(fd: number): number; close(): void };
}

interface Internals {
  _handle: { onexit(code: number, signal: string | null): void };
  spawn(options: object): void;
}

interface Wiring {
  stdio?: StdioOptions | undefined;
  signal?: AbortSignal | undefined;
  timeout?: number | undefined;
  killSignal?: NodeJS.Signals | number | undefined;
}

const { errno, signals } = process.getBuiltinModule('node:os').constants;
const FOR_EVER_MS = 2 ** 30;

/** The command's end of a stream. Node's pipes are sockets, which /dev/stderr cannot open. */
function endFor(stream: Stream, index: number): number | undefined {
  if (stream.type === 'ignore') return undefined;
  if (stream.type !== 'pipe' && stream.type !== 'overlapped')
    return checked(calls().duplicate(stream.fd ?? stream.handle.fd), 'spawn');
  const ends = stream.ipc || index > 2 ? socketPair('stream') : pipe();
  const [ours, theirs] = index === 0 ? [ends[1], ends[0]] : ends;
  stream.handle.open(ours);
  return theirs;
}

function endsFor(streams: Stream[]): (number | undefined)[] {
  const ends: (number | undefined)[] = [];
  try {
    for (const [index, stream] of streams.entries()) ends.push(endFor(stream, index));
    return ends;
  } catch (error) {
    closeAll(ends);
    for (const stream of streams) if (stream.type === 'pipe') stream.handle.close();
    throw error;
  }
}

/** Node has no names for real-time signals, so those are reported as SIGKILL. */
export function nameOfSignal(number: number): NodeJS.Signals {
  const names = Object.keys(signals) as NodeJS.Signals[];
  return names.find((name) => signals[name] === number) ?? 'SIGKILL';
}

/** As `child_process.spawn` does with these options. */
function stopWhenAsked(child: ChildProcess, { signal, timeout, killSignal }: Wiring): void {
  if (timeout) {
    const timer = setTimeout(() => child.kill(killSignal), timeout);
    child.once('close', () => clearTimeout(timer)).once('exit', () => clearTimeout(timer));
  }
  if (!signal) return;
  const abort = (): void => {
    if (!child.kill(killSignal)) return;
    const error = new Error('The operation was aborted', { cause: signal.reason });
    child.emit('error', Object.assign(error, { name: 'AbortError', code: 'ABORT_ERR' }));
  };
  if (signal.aborted) process.nextTick(abort);
  else signal.addEventListener('abort', abort, { once: true });
  child.once('exit', () => signal.removeEventListener('abort', abort));
}

/** `run` gets the command's descriptors and its environment, to which Node adds an IPC channel's. */
export function createChild(
  argv: string[],
  env: string[],
  wiring: Wiring,
  run: (descriptors: (number | undefined)[], env: string[]) => Running,
): Command {
  const { ChildProcess } = process.getBuiltinModule('node:child_process');
  const child = new ChildProcess() as Command & Internals;
  if (!child._handle?.onexit)
    throw unavailable("this runtime's ChildProcess is not Node's", 'Start commands from Node.');
  const { onexit } = child._handle;
  const { stdio = 'pipe' } = wiring;
  const options = {
    file: argv[0],
    args: argv,
    envPairs: env,
    stdio: (Array.isArray(stdio) ? [...stdio] : stdio) as unknown,
  };
  let running!: Running;
  let keepAlive: NodeJS.Timeout | undefined;
  const handle = {
    onexit,
    spawn(): number {
      running = run(endsFor(options.stdio as Stream[]), options.envPairs);
      keepAlive = setInterval(() => {}, FOR_EVER_MS);
      return 0;
    },
    kill(signal: number): number {
      if (signal !== 0) running.kill(signal);
      return 0;
    },
    ref: () => keepAlive?.ref(),
    unref: () => keepAlive?.unref(),
    close: () => clearInterval(keepAlive),
  };
  child._handle = handle;
  child.spawn(options);
  Object.defineProperty(child, 'pid', { get: () => running.pid(), enumerable: true });
  child.resize = (columns, rows) => running.resize({ columns, rows });
  stopWhenAsked(child, wiring);

  // Node makes the event's error from a number, and this gives it the real cause.
  const fail = (cause: NodeJS.ErrnoException): void => {
    const { emit } = child;
    child.emit = (event: string, ...args: unknown[]): boolean =>
      Reflect.apply(emit, child, event === 'error' ? [event, cause] : [event, ...args]);
    onexit(cause.errno ?? -errno.EPERM, null);
  };
  const report = (ending: Ending): void => {
    if ('code' in ending) onexit(ending.code, null);
    else if ('signal' in ending) onexit(0, nameOfSignal(ending.signal));
    else fail(ending.error);
  };
  // Outside the promise, so that what a listener throws is an uncaught exception, as with Node's.
  void running.ending.then((ending) => process.nextTick(report, ending));
  return child;
}
