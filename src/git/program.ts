// Runs the git program. It gets none of the caller's GIT_ variables, no transport, and no
// configuration but that of the git directory that it is given.
import { spawn } from 'node:child_process';
import { hasCode } from '../errors.js';
import { fromBytes, toBytes } from '../native/names.js';

const OLDEST = [2, 34] as const;
const LONGEST_COMPLAINT = 2000;

const ISOLATED = {
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_ATTR_NOSYSTEM: '1',
  GIT_ALLOW_PROTOCOL: 'none',
  GIT_NO_LAZY_FETCH: '1',
  GIT_NO_REPLACE_OBJECTS: '1',
  GIT_TERMINAL_PROMPT: '0',
  // git looks for ignore and attribute files beneath these two.
  HOME: undefined,
  XDG_CONFIG_HOME: undefined,
  LC_ALL: 'C',
};

interface GitCall {
  /** Standard input. A list is sent with a NUL after each item. */
  input?: string | Uint8Array | readonly string[] | undefined;
  env?: NodeJS.ProcessEnv | undefined;
  /** Exit code 1 means "none" or "no", as for `check-ignore`. */
  mayFindNothing?: boolean;
  /** Milliseconds after which git is ended. */
  timeout?: number;
}

/** git ended with an error. The message is what it said. */
export class GitError extends Error {}

function bytesOf(input: GitCall['input'] = ''): Uint8Array {
  if (input instanceof Uint8Array) return input;
  return toBytes(typeof input === 'string' ? input : input.map((item) => `${item}\0`).join(''));
}

export class Git {
  /**
   * git starts in `home`, a directory of ours, so that a relative entry of PATH finds no planted
   * program. `options` come before each command's name.
   */
  constructor(
    private readonly home: string,
    private readonly signal: AbortSignal | undefined,
    private readonly options: readonly string[] = [],
  ) {}

  /** git on this git directory, and on `workTree` if the command needs one. */
  on(directory: string, workTree = directory): Git {
    const options = ['-C', workTree, `--git-dir=${directory}`, `--work-tree=${workTree}`];
    return new Git(this.home, this.signal, options);
  }

  /** Gives standard output as it comes. Leaving the loop early ends git. */
  async *stream(args: readonly string[], call: GitCall = {}): AsyncGenerator<Buffer> {
    this.signal?.throwIfAborted();
    const inherited = Object.entries(process.env).filter(([name]) => !/^GIT_/i.test(name));
    const child = spawn('git', [...this.options, ...args], {
      cwd: this.home,
      env: { ...Object.fromEntries(inherited), ...ISOLATED, ...call.env },
      signal: this.signal,
      timeout: call.timeout,
      killSignal: 'SIGKILL',
      windowsHide: true,
    });
    const ended = new Promise<unknown>((resolve) =>
      child.on('error', resolve).on('close', resolve),
    );
    if (child.pid === undefined) throw await ended;
    let complaint = '';
    child.stderr.setEncoding('utf8').on('data', (text) => {
      complaint = (complaint + text).slice(-LONGEST_COMPLAINT);
    });
    // git may fail before it has read its input, and its exit code says so.
    child.stdin.on('error', () => {}).end(bytesOf(call.input));
    try {
      yield* child.stdout;
      const code = await ended;
      this.signal?.throwIfAborted();
      if (code === 0 || (code === 1 && call.mayFindNothing)) return;
      throw new GitError(
        `git ${args[0]}: ${complaint.trim() || `it ended with ${code ?? 'no answer'}`}`,
      );
    } finally {
      child.kill('SIGKILL');
      await ended;
    }
  }

  async bytes(args: readonly string[], call?: GitCall): Promise<Buffer> {
    const chunks: Buffer[] = [];
    for await (const chunk of this.stream(args, call)) chunks.push(chunk);
    return Buffer.concat(chunks);
  }

  /** Standard output without its last newline. */
  async text(args: readonly string[], call?: GitCall): Promise<string> {
    return fromBytes(await this.bytes(args, call)).replace(/\n$/, '');
  }

  /** The output of a command that was given `-z`. */
  async fields(args: readonly string[], call?: GitCall): Promise<string[]> {
    return fromBytes(await this.bytes(args, call))
      .split('\0')
      .slice(0, -1);
  }

  blob(id: string): Promise<Buffer> {
    return this.bytes(['cat-file', 'blob', id]);
  }

  /** Why git cannot be used here, if it cannot. */
  async fault(): Promise<string | undefined> {
    const needed = `git ${OLDEST.join('.')} or later`;
    try {
      const said = await this.text(['version']);
      const [major = 0, minor = 0] = said.match(/\d+/g)?.map(Number) ?? [];
      if (major > OLDEST[0] || (major === OLDEST[0] && minor >= OLDEST[1])) return undefined;
      return `needs ${needed}, and this is ${said}`;
    } catch (error) {
      // On macOS, a git that is not installed is a program that fails.
      if (!hasCode(error, 'ENOENT') && !(error instanceof GitError)) throw error;
      return `needs ${needed}, which is not installed`;
    }
  }
}
