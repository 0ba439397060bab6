// rootguard run and rootguard resume.
import { isatty } from 'node:tty';
import { hasCode } from '../errors.js';
import type { Delivery, ProgressEvent, Staging, Watch } from '../workspace/types.js';
import type { Workspace } from '../workspace/workspace.js';
import { adviceOn, wantsTerminal } from './advice.js';
import {
  ALLOWANCES,
  checkAllowances,
  limitMessage,
  NO_NETWORK,
  RefusedHosts,
  sandboxOptionsOf,
} from './allowances.js';
import type { Call } from './arguments.js';
import { abortOnSignals, attend } from './attend.js';
import { EXITS, Failure, usageError } from './exit.js';
import { blameMissingSource, readManifest } from './manifest-file.js';
import { tellDelivered, tellStopped, unappliedIn } from './outcome.js';
import { currentVersionsOf, type Recipe, recipeOf, type Saved } from './recipe.js';
import { suggestion, workspacesOf } from './state.js';
import { note, size, status } from './terminal.js';
import { COMMON, type Commands, type Option } from './usage.js';
import { wrappedProject } from './wrap-project.js';

type Attention = Watch & { signal: AbortSignal };

const PHASES = {
  pin: 'Pinning',
  check: 'Checking',
  stage: 'Copying the outputs',
  store: 'Storing the outputs',
  checkpoint: 'Storing the run',
  restore: 'Restoring the run',
};

function showProgress({ phase, input, bytes, totalBytes }: ProgressEvent): void {
  const total = totalBytes ? ` of ${size(totalBytes)}` : '';
  status(`${PHASES[phase]}${input ? ` ${input}` : ''}: ${size(bytes)}${total}`);
}

/** Shows the progress of long calls, and stops them at a signal. */
export function watchForSignals(): Attention {
  return { signal: abortOnSignals(), onProgress: showProgress };
}

/** Finds the mistakes that need no run, so that none is made or changed for them. */
function checkEarly(call: Call, recipe: Recipe): void {
  currentVersionsOf(call);
  checkAllowances(call, recipe);
}

async function runAndDeliver(
  call: Call,
  ws: Workspace,
  recipe: Recipe,
  watch: Attention,
): Promise<Delivery> {
  const stop = AbortSignal.any([watch.signal, ws.signal]);
  const refused = new RefusedHosts();
  const options = sandboxOptionsOf(recipe, refused);
  const { command, cwd, interactive, verify } = recipe;
  if (!interactive && isatty(0) && wantsTerminal(command))
    note(`${command[0]} gets no input. To type at it, add --interactive.`);
  const output = call.has('json') ? 2 : 1;
  const how = { cwd, interactive, input: true, output, stop } as const;
  const { code, limit } = await attend(await ws.sandbox(options), command, how);
  if (code !== 0 || limit) {
    const message = limit ? limitMessage(limit) : `The command exited with ${code}.`;
    const advice = [...adviceOn(command, code), ...refused.lines()];
    throw Object.assign(new Failure('command_failed', message, advice), { exitCode: code, limit });
  }

  let refusal: Failure | undefined;
  async function runVerifier(_: unknown, staging: Staging): Promise<void> {
    const script = verify as string;
    const sandbox = await staging.sandbox(options);
    const unattended = { input: false, output: 2, stop } as const;
    const { code, limit } = await attend(sandbox, ['/bin/sh', '-c', script], unattended);
    if (code === 0 && !limit) return;
    const ending = limit ? `passed the limit on ${limit}` : `exited with ${code}`;
    const message = `The --verify command ${ending}, so nothing was delivered.`;
    const advice = [...adviceOn(script.split(' '), code), ...refused.lines()];
    refusal = new Failure('verification_failed', message, advice);
    throw refusal;
  }
  const currentVersions = currentVersionsOf(call);
  return ws
    .deliver({ ...watch, currentVersions, verify: verify ? runVerifier : undefined })
    .catch((error) => {
      stop.throwIfAborted();
      throw refusal ?? error;
    });
}

/** Takes a run that is open to its end. `prepare` comes before the command. */
async function finish(
  call: Call,
  ws: Workspace,
  recipe: Recipe,
  watch: Attention,
  prepare: () => Promise<void>,
): Promise<number> {
  let delivery: Delivery;
  try {
    await prepare();
    delivery = await runAndDeliver(call, ws, recipe, watch);
  } catch (error) {
    if (!hasCode(error, 'interrupted')) await ws.fail(error);
    await ws.close();
    return tellStopped(call, ws, error);
  }
  const unapplied = await unappliedIn(ws).finally(() => ws.close());
  tellDelivered(call, ws, delivery, unapplied);
  return EXITS.ok.code;
}

async function run(call: Call): Promise<number> {
  const manifest = await readManifest(call.args[0] as string);
  const recipe = recipeOf(call);
  checkEarly(call, recipe);
  const watch = watchForSignals();
  const ws = await workspacesOf(call)
    .create({ ...manifest, id: call.one('id') ?? manifest.id }, watch)
    .catch((error) => {
      throw blameMissingSource(manifest, error);
    });
  note(`Started ${ws.id}.`);
  return finish(call, ws, recipe, watch, () => ws.saveProgress({ commandLine: recipe }));
}

async function resume(call: Call): Promise<number> {
  const workspaces = workspacesOf(call);
  const { id, delivery, progress, manifest } = await workspaces.inspect(call.args[0] as string);
  if (delivery) {
    const advice = `For its files: ${suggestion(call, ['get', id, '-o', 'DIR'])}`;
    throw new Failure('invalid_state', `${id} is delivered, and that is final.`, [advice]);
  }
  const project = wrappedProject(manifest);
  if (project) {
    const advice = `For another turn of the last: ${suggestion(call, ['wrap', project, '--continue'])}`;
    throw usageError(`${id} is a run of wrap, which resume would deliver and so end.`, advice);
  }
  const earlier = (progress as Saved)?.commandLine;
  const recipe = recipeOf(call, earlier);
  if (recipe.command.length === 0) {
    const advice = `Give one: ${suggestion(call, ['resume', id], '-- COMMAND...')}`;
    throw usageError(`${id} was not started here, so it has no command to repeat.`, advice);
  }
  checkEarly(call, recipe);

  const watch = watchForSignals();
  // Whoever can run this owns the directory, and with it every run there.
  const ws = await workspaces.resume(id, { ...watch, authorize: () => true });
  note(`Resumed ${id}.`);
  return finish(call, ws, recipe, watch, async () => {
    // The progress of a run that a program made is that program's.
    if (earlier || progress === undefined) await ws.saveProgress({ commandLine: recipe });
    for (const name of call.all('repin')) await ws.repin(name, {}, watch);
  });
}

const RUNNING: Record<string, Option> = {
  verify: { value: 'COMMAND', help: 'Deliver only if this shell command accepts outputs/' },
  cwd: { value: 'DIR', help: 'Start the command in this directory of the run' },
  interactive: { short: 'i', help: 'Run the command on your terminal' },
  ...ALLOWANCES,
  current: {
    value: 'NAME=VERSION',
    multiple: true,
    help: 'The present version of a "latest" data input',
  },
};

export const commands: Commands = {
  run: {
    takes: ['MANIFEST'],
    command: '-- COMMAND...',
    details: [
      'The command starts in a directory that holds inputs/ (read-only), work/ and outputs/, and',
      "sees nothing else but the system's programs. Ctrl-C leaves a run that can be resumed.",
      'MANIFEST is a JSON or YAML file, or "-" for standard input:',
      '',
      '  inputs:',
      '    notes.txt: { from: ./notes.txt }',
      '  outputs:',
      '    count.txt: {}',
      '',
      "  rootguard run job.yaml -- sh -c 'wc -l inputs/notes.txt > outputs/count.txt'",
    ],
    options: { id: { value: 'ID', help: 'Name the run' }, ...RUNNING, ...COMMON },
    run,
  },
  resume: {
    takes: ['ID'],
    command: '[-- COMMAND...]',
    details: [
      'Runs the last command again, or the one given, on the files that the run left. The options',
      'that it had still hold. To deliver what is there: rootguard resume ID -- true',
    ],
    options: {
      repin: { value: 'NAME', multiple: true, help: "Take an input's source as it is now" },
      ...NO_NETWORK,
      ...RUNNING,
      ...COMMON,
    },
    run: resume,
  },
};
