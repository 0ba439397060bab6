// The tools that run shell commands in a workspace's sandbox.
import { isAbsolute } from 'node:path';
import { z } from 'zod';
import { lazily } from '../concurrency.js';
import { RootguardError } from '../errors.js';
import { invalidOption, kind } from '../options.js';
import { checkSandboxOptions, type SandboxOptions } from '../sandbox/options.js';
import type { Sandbox } from '../sandbox/sandbox.js';
import type { Workspace } from '../workspace/workspace.js';
import { Job } from './command-job.js';
import { Shell } from './command-shell.js';
import { withNotes } from './output.js';
import type { Session } from './session.js';
import { describeTool, READ_ONLY, type ToolAnnotations, type ToolMaker } from './tool.js';

/** How the command tools run commands. The model cannot widen any of it. */
export interface CommandOptions extends SandboxOptions {
  /** Milliseconds until a command in the foreground is killed. Default: 120,000. */
  timeout?: number | undefined;
  /** An open sandbox of the workspace to use, so that you can `expose` its ports. */
  sandbox?: Sandbox | undefined;
}

const LONGEST_TIMER = 2 ** 31 - 1;
// Linux takes no argument longer than 128 KiB.
const LONGEST_COMMAND = 100_000;
const MOST_IN_BACKGROUND = 32;
const MOST_UNSENT_INPUT = 1_000_000;
/** How long a call waits for a background command's first words. */
const FIRST_OUTPUT_MS = 1000;
/** How long a command has to clean up before it is killed. */
const GRACE_MS = 2000;

const OWN_OPTIONS = {
  timeout: kind(
    `a number of milliseconds from 1 to ${LONGEST_TIMER}`,
    (value) => typeof value === 'number' && value > 0 && value <= LONGEST_TIMER,
  ),
  sandbox: kind('an open sandbox', (value) => typeof Object(value).expose === 'function'),
};

const idArgument = z.int().min(1).describe('The id that run_command gave.');

function result(output: string, note: string): string {
  return output === '' ? `[${note}]` : withNotes(output, note);
}

function describeNetwork(network: SandboxOptions['network']): string {
  if (network === true) return '';
  if (!network || network.length === 0) return ' There is no network beyond its own localhost.';
  return ` Beyond its own localhost, it reaches only these hosts: ${network.join(', ')}.`;
}

/** The commands of one conversation. */
class Jobs {
  readonly shell = new Shell();
  readonly #background = new Map<number, Job>();
  #lastId = 0;

  constructor(readonly sandbox: () => Promise<Sandbox>) {}

  async start(command: string, cwd: string | undefined, isBackground: boolean, session: Session) {
    const args = this.shell.argumentsFor(command, { hasOwnDirectory: !!cwd, isBackground });
    const top = session.directories.cwd;
    const child = (await this.sandbox()).spawn(this.shell.path, args, {
      cwd: top && cwd && !isAbsolute(cwd) ? `${top}/${cwd}` : cwd || top,
      stdio: [isBackground ? 'pipe' : 'ignore', 'pipe', 'pipe'],
    });
    return new Job(child, session.maxOutput);
  }

  async startInBackground(command: string, cwd: string | undefined, session: Session) {
    if (this.#background.size >= MOST_IN_BACKGROUND) {
      const message = `There are ${MOST_IN_BACKGROUND} commands in the background. End one with stop_command.`;
      throw new RootguardError('limit_exceeded', message);
    }
    const job = await this.start(command, cwd, true, session);
    this.#background.set(++this.#lastId, job);
    return this.#lastId;
  }

  get(id: number): Job {
    const job = this.#background.get(id);
    if (job) return job;
    const ids = [...this.#background.keys()].join(', ');
    const fault = id <= this.#lastId ? `Command ${id} has ended.` : `There is no command ${id}.`;
    throw new RootguardError('not_found', `${fault} In the background: ${ids || 'none'}.`);
  }

  /** The new output of a background command, and where it stands. One that has ended is dropped. */
  report(id: number, job: Job): string {
    if (job.ending !== undefined) this.#background.delete(id);
    return result(job.take(), job.ending ?? `Running in the background, with id ${id}.`);
  }
}

/** @internal */
export function commandTools(workspace: Workspace, options: CommandOptions = {}): ToolMaker[] {
  const {
    timeout: longest = 120_000,
    sandbox,
    ...grants
  } = checkSandboxOptions(options, 'The option "command"', OWN_OPTIONS);
  const [needless] = sandbox ? Object.keys(grants) : [];
  if (needless) throw invalidOption(needless, 'given to ws.sandbox(), where "sandbox" is given');

  const jobs = new Jobs(lazily(async () => sandbox ?? workspace.sandbox(grants)));
  const annotations: ToolAnnotations = {
    readOnlyHint: false,
    idempotentHint: false,
    destructiveHint: true,
    openWorldHint: sandbox !== undefined || Boolean(grants.network),
  };
  const atMost = (seconds: number): number => Math.min(seconds * 1000, longest);

  const runCommand = describeTool({
    name: 'run_command',
    title: 'Run Command',
    description: `Run a command with ${jobs.shell.name} in the workspace, and get its output and exit code. It can read inputs/, and change work/ and outputs/. The working directory, variables, $HOME and $TMPDIR carry over to the next command.${sandbox ? '' : describeNetwork(grants.network)}`,
    input: {
      command: z.string().min(1).max(LONGEST_COMMAND),
      cwd: z
        .string()
        .optional()
        .describe('Where this command starts, such as "work". Default: where the last cd led.'),
      timeoutSeconds: z
        .number()
        .positive()
        .optional()
        .describe(`When it is killed. The default and the most: ${longest / 1000}.`),
      background: z
        .boolean()
        .optional()
        .describe('Keep it running with no timeout, as for a server, and get its id.'),
    },
    annotations,
    async run({ command, cwd, timeoutSeconds = Infinity, background }, session, signal) {
      if (background) {
        const id = await jobs.startInBackground(command, cwd, session);
        const job = jobs.get(id);
        await job.wait(FIRST_OUTPUT_MS, true);
        return jobs.report(id, job);
      }
      const timeout = atMost(timeoutSeconds);
      const job = await jobs.start(command, cwd, false, session);
      await job.wait(timeout, false, signal).catch(async (error) => {
        await job.kill();
        throw error;
      });
      if (job.ending !== undefined) return result(job.take(), job.ending);
      await job.kill();
      const advice = 'Do less in one command, or run it with background: true.';
      return result(job.take(), `Killed after ${timeout / 1000} s. ${advice}`);
    },
  });

  const readOutput = describeTool({
    name: 'read_command_output',
    title: 'Read Command Output',
    description:
      'Get what a background command has printed since you last looked, and whether it still runs.',
    input: {
      id: idArgument,
      waitSeconds: z
        .number()
        .min(0)
        .optional()
        .describe('How long to wait if there is nothing new yet. Default: 0.'),
    },
    annotations: READ_ONLY,
    async run({ id, waitSeconds = 0 }, _, signal) {
      const job = jobs.get(id);
      await job.wait(atMost(waitSeconds), true, signal);
      return jobs.report(id, job);
    },
  });

  const writeInput = describeTool({
    name: 'write_command_input',
    title: 'Write Command Input',
    description: "Send text to a background command's standard input, and get its new output.",
    input: {
      id: idArgument,
      text: z.string().describe('Sent as it is, so end a line with a newline.'),
      close: z.boolean().optional().describe('End its input afterwards, as Ctrl-D does.'),
    },
    annotations,
    async run({ id, text, close }, _, signal) {
      const job = jobs.get(id);
      const { stdin } = job.child;
      if (job.ending !== undefined) return jobs.report(id, job);
      if (!stdin?.writable || stdin.writableLength > MOST_UNSENT_INPUT) {
        const fault = stdin?.writable ? 'is not reading its input' : 'takes no more input';
        throw new RootguardError('invalid_state', `Command ${id} ${fault}.`);
      }
      stdin.write(text);
      if (close) stdin.end();
      await job.wait(FIRST_OUTPUT_MS, true, signal);
      return jobs.report(id, job);
    },
  });

  const stopCommand = describeTool({
    name: 'stop_command',
    title: 'Stop Command',
    description: 'End a background command, with all that it started, and get its last output.',
    input: { id: idArgument },
    annotations: { ...annotations, openWorldHint: false },
    async run({ id }) {
      const job = jobs.get(id);
      job.child.kill('SIGTERM');
      await job.wait(GRACE_MS, false);
      await job.kill();
      return jobs.report(id, job);
    },
  });

  return [runCommand, readOutput, writeInput, stopCommand];
}
