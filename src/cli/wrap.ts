// rootguard wrap: runs a command in a copy of a project, and then asks what to do with its changes.
import { homedir } from 'node:os';
import { delimiter, isAbsolute, join, relative } from 'node:path';
import { isatty } from 'node:tty';
import { hasCode } from '../errors.js';
import { mkdirs } from '../guard/entries.js';
import { compileRules } from '../guard/rules.js';
import { isWithin } from '../guard/spelling.js';
import { host, mountOf } from '../sandbox/host.js';
import type { SandboxOptions } from '../sandbox/options.js';
import type { Watch } from '../workspace/types.js';
import type { Workspace } from '../workspace/workspace.js';
import { NOT_FOUND, shellAdvice } from './advice.js';
import {
  ALLOWANCES,
  checkAllowances,
  limitMessage,
  NO_NETWORK,
  RefusedHosts,
  sandboxOptionsOf,
} from './allowances.js';
import type { Call } from './arguments.js';
import { attend } from './attend.js';
import { Failure, report, usageError } from './exit.js';
import { findProgram, pathsOfProgram } from './program.js';
import { type Recipe, recipeOf } from './recipe.js';
import { HIDING } from './rules.js';
import { watchForSignals } from './run.js';
import { directoryOf, suggestion, workspacesOf } from './state.js';
import { counted, note, quoted } from './terminal.js';
import { COMMON, type Commands } from './usage.js';
import { lastRun, ownerFor, PROJECT, runsOf } from './wrap-project.js';
import { review } from './wrap-review.js';

/** The progress of a run of `wrap`. */
interface Turns {
  commandLine: Recipe;
  turns: number;
}

const COPY = `work/${PROJECT}`;
const RUNS_PER_REMINDER = 5;

/** The real path of the project. */
function projectOf(call: Call): string {
  const [given = '.'] = call.args;
  const found = given === '' ? undefined : mountOf(given, 'read');
  if (!found?.isDirectory) {
    const meant = [given, ...call.command].map(quoted).join(' ');
    throw usageError(
      `${quoted(given)} is not a directory.`,
      `The command goes after "--", as in: rootguard wrap -- ${meant}`,
    );
  }
  if (isWithin(mountOf(homedir(), 'read')?.path ?? '/', found.path)) {
    const message = `${found.path} holds all of your home directory, which is too much to copy for a command.`;
    throw usageError(
      message,
      'Go to a project first, or name one: rootguard wrap DIR -- COMMAND...',
    );
  }
  return found.path;
}

/** A mistyped name must not cost a copy, nor hide the project's last run behind an empty one. */
function checkProgram({ command, env = [] }: Recipe): void {
  const [name = ''] = command;
  const isOwnPath = env.some((setting) => setting.startsWith('PATH='));
  if (name.includes('/') || isOwnPath || findProgram(name)) return;
  const message = `There is no program ${quoted(name)} on your PATH.`;
  throw new Failure('command_failed', message, shellAdvice(name), NOT_FOUND);
}

/** A new run becomes the project's last, so the work that is waiting in the one before is named. */
async function mentionEarlierRuns(call: Call, project: string): Promise<void> {
  const workspaces = workspacesOf(call);
  const runs = runsOf(await workspaces.list(), project);
  const [last] = runs;
  // This is only a reminder, and the run may be busy or gone.
  const changes = last && (await workspaces.changes(last.id, PROJECT).catch(() => undefined));
  if (last && changes?.files.length) {
    const waiting = counted(changes.files.length, 'unapplied change');
    note(`${last.id} still has ${waiting}: ${suggestion(call, ['diff', last.id])}`);
  }
  if (runs.length > 0 && runs.length % RUNS_PER_REMINDER === 0)
    note(`Copies stay until you clear those older than a week: ${suggestion(call, ['reap'])}`);
}

async function startRun(call: Call, project: string, watch: Watch): Promise<Workspace> {
  const [deny, readOnly] = [call.all('deny'), call.all('protect')];
  // Mistakes are reported in the user's own spelling, an absolute path among them.
  compileRules({ deny, readOnly }, 'rootguard wrap', project);
  await mentionEarlierRuns(call, project);
  const ws = await workspacesOf(call).create(
    {
      owner: ownerFor(project),
      inputs: { [PROJECT]: { from: project, editable: true, ignore: 'git' } },
      allowGitWrites: true,
      deny: deny.map(inCopy),
      readOnly: readOnly.map(inCopy),
      keep: '7d',
    },
    watch,
  );
  note(`Started ${ws.id} on a copy of ${project}.`);
  return ws;
}

/** A rule of the user's starts at the project, and one of the manifest at the run. */
function inCopy(glob: string): string {
  return glob.startsWith('/') ? `/${COPY}${glob}` : `/${COPY}/**/${glob}`;
}

async function findEarlier(call: Call, project: string): Promise<{ id: string } & Turns> {
  const rule = ['deny', 'protect'].find((option) => call.has(option));
  if (rule)
    throw usageError(`--${rule} is settled when a run starts, so --continue cannot take it.`);
  const { id, progress } = await workspacesOf(call).inspect(await lastRun(call, project));
  return { id, commandLine: { command: [] }, turns: 0, ...(progress as Partial<Turns>) };
}

/** The sandbox for a turn, in which paths into the project lead into its copy. */
function placeOf(call: Call, ws: Workspace, recipe: Recipe, refused: RefusedHosts) {
  const project = ws.manifest.inputs[PROJECT]?.from as string;
  const translate = (path: string): string =>
    isAbsolute(path) && isWithin(path, project)
      ? join(ws.path, COPY, relative(project, path))
      : path;
  const home = join(directoryOf(call), 'homes', ownerFor(project));
  host().sync(mkdirs(host(), home, 0o700));
  const [program = '', ...args] = recipe.command;
  const given = sandboxOptionsOf(recipe, refused);
  const directories = (process.env.PATH ?? '').split(delimiter);
  // An activated virtual environment, or `npm run`, puts directories of the project on the PATH.
  const isActivated = directories.some((directory) => translate(directory) !== directory);
  const PATH = isActivated ? directories.map(translate).join(delimiter) : undefined;
  const options: SandboxOptions = {
    ...given,
    home,
    env: { ...(PATH && { PATH }), ...given.env },
    read: [...(given.read ?? []), ...pathsOfProgram(program, project)],
  };
  return { options, argv: [translate(program), ...args] };
}

async function wrap(call: Call): Promise<number> {
  const project = projectOf(call);
  const earlier = call.has('continue') ? await findEarlier(call, project) : undefined;
  const recipe = { ...recipeOf(call, earlier?.commandLine), cwd: COPY };
  if (recipe.command.length === 0)
    throw usageError('The command to run is missing. It goes after "--": rootguard wrap -- bash');
  checkAllowances(call, recipe);
  if (!earlier) checkProgram(recipe);

  const watch = watchForSignals();
  const workspaces = workspacesOf(call);
  const ws = earlier
    ? await workspaces.resume(earlier.id, { ...watch, authorize: () => true })
    : await startRun(call, project, watch);
  if (earlier) note(`Continuing ${ws.id}.`);
  try {
    const turns = (earlier?.turns ?? 0) + 1;
    await ws.saveProgress({ commandLine: recipe, turns } satisfies Turns);
    await ws.checkpoint({ ...watch, label: `before turn ${turns}` });

    const refused = new RefusedHosts();
    const { options, argv } = placeOf(call, ws, recipe, refused);
    const { code, limit } = await attend(await ws.sandbox(options), argv, {
      cwd: COPY,
      interactive: true,
      input: true,
      output: call.has('json') ? 2 : 1,
      stop: watch.signal,
    });
    if (limit) note(limitMessage(limit));
    else if (code !== 0) note(`The command exited with ${code}.`);
    if (code === NOT_FOUND)
      note('If it lies outside the project and your toolchains, add --read with its directory.');
    note(...refused.lines());
    const isAsking = isatty(0) && isatty(2) && !call.has('json');
    const exitCode = limit ? code || 1 : code;
    const facts = { exitCode, limit, refusedHosts: refused.hosts };
    await review(call, ws, { isAsking, facts, signal: watch.signal });
    return exitCode;
  } catch (error) {
    const code = report(error, call.has('json'), { id: ws.id });
    const isConflict = hasCode(error, 'version_conflict');
    const next = isConflict ? ['merge', ws.id] : ['wrap', ...call.args, '--continue'];
    note(`${ws.id} is kept. To go on: ${suggestion(call, next)}`);
    return code;
  } finally {
    await ws.close();
  }
}

export const commands: Commands = {
  wrap: {
    takes: ['[DIR]'],
    command: '[-- COMMAND...]',
    details: [
      'Copies the project (default: the working directory) and runs the command in the copy, on your',
      'terminal, with a repository that it may use and a home that lasts between runs. Nothing reaches',
      'the project until you say so. The exit code is that of the command.',
      '',
      '  rootguard wrap --allow api.example.com -e API_KEY -- my-agent',
    ],
    options: {
      continue: { short: 'c', help: "Give the project's last run another turn" },
      apply: { help: 'Apply the changes without asking, if the command succeeds' },
      ...ALLOWANCES,
      ...NO_NETWORK,
      ...HIDING,
      ...COMMON,
    },
    run: wrap,
  },
};
