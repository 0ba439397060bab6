// rootguard run and rootguard resume.
import { isatty } from 'node:tty';
import { hasCode } from '../errors.js';
import { workingSandbox } from '../sandbox/confine.js';
import { grantedView } from '../sandbox/grants.js';
import { mountOf } from '../sandbox/host.js';
import { STAGED } from '../workspace/run/commands.js';
import type { Delivery, ProgressEvent, Staging, Watch } from '../workspace/types.js';
import type { Workspace } from '../workspace/workspace.js';
import { adviceOn, wantsTerminal } from './advice.js';
import type { Call } from './arguments.js';
import { attend, exitCodeOf } from './attend.js';
import { EXITS, Failure, usageError } from './exit.js';
import { blameMissingSource, readManifest } from './manifest-file.js';
import { tellDelivered, tellStopped } from './outcome.js';
import { allowancesOf, currentVersionsOf, type Recipe, recipeOf, type Saved } from './recipe.js';
import { directoryOf, suggestion, workspacesOf } from './state.js';
import { note, size, status } from './terminal.js';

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

/** The first signal stops the run in good order. A second ends the process, which is safe too. */
function watchForSignals(): Attention {
  const interruption = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.once(signal, () => {
      // The terminal has echoed ^C.
      if (signal === 'SIGINT' && process.stderr.isTTY) note('');
      interruption.abort(
        new Failure('interrupted', `Interrupted by ${signal}.`, [], exitCodeOf(signal)),
      );
    });
  }
  return { signal: interruption.signal, onProgress: showProgress };
}

/** Finds the mistakes that need no run, so that none is made or changed for them. */
function checkEarly(call: Call, recipe: Recipe): void {
  currentVersionsOf(call);
  const allowances = allowancesOf(recipe);
  const own = process.platform !== 'win32' && mountOf(directoryOf(call), 'none');
  const hidden = own ? [own.path] : [];
  workingSandbox();
  grantedView(allowances, hidden);
}

async function work(
  call: Call,
  ws: Workspace,
  recipe: Recipe,
  watch: Attention,
): Promise<Delivery> {
  const stop = AbortSignal.any([watch.signal, ws.signal]);
  const allowances = allowancesOf(recipe);
  const { command, cwd, interactive, verify } = recipe;
  if (!interactive && isatty(0) && wantsTerminal(command))
    note(`${command[0]} gets no input. To type at it, add --interactive.`);
  const output = call.has('json') ? 2 : 1;
  const code = await attend(
    ws,
    command,
    { ...allowances, cwd },
    { interactive, input: true, output },
    stop,
  );
  if (code !== 0) {
    const advice = adviceOn(command, code);
    const failure = new Failure('command_failed', `The command exited with ${code}.`, advice);
    throw Object.assign(failure, { exitCode: code });
  }

  let refusal: Failure | undefined;
  async function runVerifier(_: unknown, { directory }: Staging): Promise<void> {
    const options = { ...allowances, shell: true, [STAGED]: directory };
    const code = await attend(ws, [verify as string], options, { input: false, output: 2 }, stop);
    if (code === 0) return;
    const message = `The --verify command exited with ${code}, so nothing was delivered.`;
    refusal = new Failure(
      'verification_failed',
      message,
      adviceOn((verify as string).split(' '), code),
    );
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
    delivery = await work(call, ws, recipe, watch);
  } catch (error) {
    if (!hasCode(error, 'interrupted')) await ws.fail(error);
    await ws.close();
    return tellStopped(call, ws, error);
  }
  await ws.close();
  tellDelivered(call, ws, delivery);
  return EXITS.ok.code;
}

export async function run(call: Call): Promise<number> {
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

export async function resume(call: Call): Promise<number> {
  const workspaces = workspacesOf(call);
  const { id, delivery, progress } = await workspaces.inspect(call.args[0] as string);
  if (delivery) {
    const advice = `For its files: ${suggestion(call, ['get', id, '-o', 'DIR'])}`;
    throw new Failure('invalid_state', `${id} is delivered, and that is final.`, [advice]);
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
