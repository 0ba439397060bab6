// Runs a model's shell script, with the run's directory known as /workspace in both directions.
import type { ChildProcess } from 'node:child_process';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import type { Root, Sandbox } from 'rootguard';
import { fromModel, hideHost, TOP } from './stable-paths.js';

const TOP_IN_SCRIPT = /(?<![\w./~}*)\]-])\/workspace(?![\w.-])/g;
const NEEDS_NO_QUOTES = /^[\p{L}\p{N}_@%+=:,./-]+$/u;
const PREFERRING_BASH = 'exec "$(command -v bash || echo sh)" -c "$1" sh';

/** How long output is awaited after a script's exit. A process in its background may hold the pipes. */
const DRAIN_MS = 100;

export interface ScriptOptions {
  cwd?: string | undefined;
  env?: NodeJS.ProcessEnv | undefined;
  timeout?: number | undefined;
  tty?: boolean | undefined;
  hasInput?: boolean | undefined;
}

export interface Script {
  child: ChildProcess;
  ended: Promise<{ exitCode: number; killed: boolean; timedOut: boolean }>;
}

type Emit = (text: string) => void;

/** Commands see the run at its real path. */
function withRealPath(root: Root, script: string): string {
  return script.replace(TOP_IN_SCRIPT, () => {
    // How to quote depends on what surrounds the path, and a script may pass it to another shell.
    if (!NEEDS_NO_QUOTES.test(root.path))
      throw new Error(`Commands cannot name ${TOP} here. They start in it, so use relative paths.`);
    return root.path;
  });
}

/** Passes on a stream's text, and gives a function that passes on what is still held back. */
function relay(root: Root, stream: Readable | null, emit: Emit): () => void {
  let held = '';
  const emitUpTo = (end: number): void => {
    if (end > 0) emit(held.slice(0, end));
    held = held.slice(end);
  };
  stream?.setEncoding('utf8').on('data', (chunk: string) => {
    // A chunk may end in the middle of the host's path.
    held = hideHost(root, held + chunk);
    let end = Math.max(held.length - root.path.length, 0);
    while (!root.path.startsWith(held.slice(end))) end++;
    emitUpTo(end);
  });
  return () => emitUpTo(held.length);
}

export function startScript(
  root: Root,
  sandbox: Sandbox,
  script: string,
  { cwd = '.', env, timeout, tty, hasInput }: ScriptOptions,
  onStdout: Emit,
  onStderr = onStdout,
): Script {
  const child = sandbox.spawn('sh', ['-c', PREFERRING_BASH, 'sh', withRealPath(root, script)], {
    cwd: fromModel(cwd),
    env,
    ...(tty ? { tty } : { stdio: [hasInput ? 'pipe' : 'ignore', 'pipe', 'pipe'] }),
  });
  const flushes = [relay(root, child.stdout, onStdout), relay(root, child.stderr, onStderr)];
  child.stdin?.on('error', () => {});
  let timedOut = false;
  const timer = timeout ? setTimeout(() => (timedOut = child.kill('SIGKILL')), timeout) : undefined;
  const ended = new Promise<void>((resolve) => {
    child
      .on('close', resolve)
      .on('exit', () => setTimeout(() => setImmediate(resolve), DRAIN_MS).unref());
    child.on('error', (error) => resolve(onStderr(hideHost(root, error.message))));
  }).then(() => {
    clearTimeout(timer);
    for (const flush of flushes) flush();
    const { exitCode, signalCode } = child;
    const bySignal = signalCode && 128 + constants.signals[signalCode];
    return { exitCode: bySignal ?? exitCode ?? 1, killed: signalCode !== null, timedOut };
  });
  return { child, ended };
}

/** A script's output. Beyond a limit, its start and its end are kept. */
export class Transcript {
  #text = '';
  #isCut = false;

  constructor(readonly limit = 100_000) {}

  readonly add = (text: string): void => {
    this.#text += text;
    if (this.#text.length > 2 * this.limit) this.#cut(this.limit);
  };

  /** Gives what was added since the last call. */
  take(limit = this.limit): { text: string; isCut: boolean } {
    if (this.#text.length > limit) this.#cut(limit);
    const taken = { text: this.#text, isCut: this.#isCut };
    this.#text = '';
    this.#isCut = false;
    return taken;
  }

  #cut(limit: number): void {
    const half = Math.ceil(Math.min(limit, this.limit) / 2);
    this.#text =
      `${this.#text.slice(0, half)}\n[Output was cut here.]\n${this.#text.slice(-half)}`.toWellFormed();
    this.#isCut = true;
  }
}
