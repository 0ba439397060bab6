// The tool that runs a shell command in a workspace's sandbox.
import { once } from 'node:events';
import { z } from 'zod';
import type { SpawnOptions } from '../sandbox/options.js';
import type { Workspace } from '../workspace/workspace.js';
import { withNotes } from './output.js';
import { describeTool, type ToolMaker } from './tool.js';

/** How `run_command` runs commands. The model cannot widen any of it. */
export interface CommandOptions extends Pick<SpawnOptions, 'env' | 'network' | 'read' | 'write'> {
  /** Milliseconds until a command is killed. Default: 120,000. */
  timeout?: number | undefined;
}

// Linux takes no argument longer than 128 KiB.
const LONGEST_COMMAND = 100_000;
// Where the command's children outlive it, they keep its output open.
const LINGER_MS = 1000;

/** The start and the end of a stream of any length. */
class Ends {
  #head = Buffer.alloc(0);
  #tail = Buffer.alloc(0);
  #size = 0;

  constructor(readonly half: number) {}

  add(chunk: Buffer): void {
    this.#size += chunk.length;
    const room = this.half - this.#head.length;
    if (room > 0) this.#head = Buffer.concat([this.#head, chunk.subarray(0, room)]);
    this.#tail = Buffer.concat([this.#tail, chunk.subarray(room)]).subarray(-this.half);
  }

  toString(): string {
    const lost = this.#size - this.#head.length - this.#tail.length;
    if (lost === 0) return Buffer.concat([this.#head, this.#tail]).toString();
    const note = `Cut: ${lost} bytes left out here. To see all, send the output to a file under work/ and read that.`;
    return `${this.#head}\n[${note}]\n${this.#tail}`;
  }
}

/** @internal */
export function runCommand(workspace: Workspace, options: CommandOptions): ToolMaker {
  const { timeout: longest = 120_000, ...grants } = options;
  const network = grants.network ? '' : ' There is no network.';
  return describeTool({
    name: 'run_command',
    title: 'Run Command',
    description: `Run a command with /bin/sh in the workspace, and get its output and exit code. It can read inputs/, and change work/ and outputs/. Nothing but files carries over to the next command.${network}`,
    input: {
      command: z.string().min(1).max(LONGEST_COMMAND),
      cwd: z.string().optional().describe('Where it starts, such as "work". Default: the top.'),
      timeoutSeconds: z
        .number()
        .positive()
        .optional()
        .describe(`When it is killed. The default and the most: ${longest / 1000}.`),
    },
    annotations: {
      readOnlyHint: false,
      idempotentHint: false,
      destructiveHint: true,
      openWorldHint: grants.network === true,
    },
    async run({ command, cwd, timeoutSeconds = Number.POSITIVE_INFINITY }, { maxOutput }, signal) {
      const timeout = Math.min(timeoutSeconds * 1000, longest);
      // One pipe keeps the two streams in their order.
      const child = workspace.spawn('/bin/sh', ['-c', `exec 2>&1; ${command}`], {
        ...grants,
        cwd,
        signal,
        killSignal: 'SIGKILL',
        stdio: ['ignore', 'pipe', 'pipe'],
      });
      const output = new Ends(maxOutput >> 1);
      const pipes = [child.stdout, child.stderr];
      for (const pipe of pipes) pipe?.on('data', (chunk) => output.add(chunk));
      let isLate = false;
      let timer = setTimeout(() => {
        isLate = child.kill('SIGKILL');
      }, timeout);
      child.once('exit', () => {
        clearTimeout(timer);
        timer = setTimeout(() => pipes.map((pipe) => pipe?.destroy()), LINGER_MS).unref();
      });
      const [code, killer] = await once(child, 'close').finally(() => clearTimeout(timer));
      const end = isLate
        ? `Killed after ${timeout / 1000} s. Do less in one command.`
        : killer
          ? `Killed by ${killer}.`
          : `Exit code ${code}.`;
      return withNotes(output.toString().replace(/\n$/, ''), end).replace(/^\n\n(?=\[)/, '');
    },
  });
}
