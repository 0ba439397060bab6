// A run in the hands of its controller.
import { hasCode } from '../errors.js';
import { Guard } from '../guard/guard.js';
import { ANYTHING, FUNCTION, invalidOption, kind, readOptions, SIGNAL } from '../options.js';
import { Root } from '../root.js';
import type {
  Command,
  ExecOptions,
  ExecResult,
  Sandbox,
  SandboxOptions,
  SpawnOptions,
} from '../sandbox/types.js';
import { applyChanges, readApplyOptions } from './changes/apply.js';
import { readChangesOptions } from './changes/changes.js';
import { commitChanges, readCommitOptions } from './changes/commit.js';
import { mergeSource, repin } from './changes/merge.js';
import type {
  Applied,
  ApplyOptions,
  Changes,
  ChangesOptions,
  CommitOptions,
  Committed,
  Merged,
} from './changes/types.js';
import { checkpoint } from './checkpoint/checkpoint.js';
import { readForkOptions } from './checkpoint/fork.js';
import { checkpointOf, checkpointsOf, REF } from './checkpoint/refs.js';
import { restore } from './checkpoint/restore.js';
import { showChanges } from './checkpoint/since.js';
import type {
  Checkpoint,
  CheckpointInfo,
  CheckpointOptions,
  ForkOptions,
  Restored,
} from './checkpoint/types.js';
import { previousRef } from './checkpoint/undo.js';
import { deliveryOf } from './delivery/artifacts.js';
import { deliver, pinOf } from './delivery/deliver.js';
import type { DeliverOptions, Delivery } from './delivery/types.js';
import { isInOwnRepository } from './inputs/own-repositories.js';
import { inputOf } from './inputs/pinned.js';
import { inputAgain } from './inputs/repin.js';
import { deferStreamErrors } from './inputs/streams.js';
import { observerFor } from './journal/observe.js';
import type { Happening } from './journal/types.js';
import { rulesOf } from './manifest/manifest.js';
import type { InputSource, Pin, PinnedManifest } from './manifest/types.js';
import { retire } from './reaper/retire.js';
import type { Claim } from './run/claim.js';
import { Commands } from './run/commands.js';
import type { RunDirectory } from './run/directory.js';
import { Lifecycle } from './run/lifecycle.js';
import { messageOf } from './run/store-client.js';
import { checkWatch, WATCH } from './run/tracker.js';
import type { Status, Watch } from './run/types.js';
import { withCommands } from './run/verifier.js';

type Fork = (claim: Claim, parent: RunDirectory, options: ForkOptions) => Promise<Workspace>;

const LONGEST_LABEL = 200;
const LABEL = kind(
  `a string of at most ${LONGEST_LABEL} characters`,
  (value) => typeof value === 'string' && value.length <= LONGEST_LABEL,
);

/** One run: its directory, and the calls that take it from inputs to a delivery. */
export class Workspace {
  readonly id: string;
  /** The run's directory. */
  readonly path: string;
  /** The run's directory under the manifest's rules. Give the agent this, never the workspace. */
  readonly root: Root;
  readonly #run: RunDirectory;
  readonly #commands: Commands;
  readonly #lifecycle: Lifecycle;
  readonly #fork: Fork;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(claim: Claim, run: RunDirectory, hidden: string[], fork: Fork) {
    const rules = rulesOf(run.manifest);
    const guard = Guard.open(run.guard.path, rules);
    guard.allowRemoval((path) => isInOwnRepository(run, path));
    const record = (event: Happening): void => {
      if (!guard.sealed) run.journal.add(event);
    };
    guard.belongTo(run.id);
    guard.observe(observerFor(record, run.manifest.journal === 'reads'));
    this.id = run.id;
    this.path = guard.path;
    this.root = new Root(guard);
    this.#run = run;
    this.#fork = fork;
    this.#commands = new Commands(run, hidden);
    run.index.activity = () => this.#commands.activity;
    this.#lifecycle = new Lifecycle(claim, run, (why) => {
      guard.seal(why);
      return this.#commands.stop();
    });
  }

  get status(): Status {
    return this.#lifecycle.status;
  }

  /** Aborts when the run leaves `running`. */
  get signal(): AbortSignal {
    return this.#lifecycle.signal;
  }

  /** A copy of what `manifest.json` holds. */
  get manifest(): PinnedManifest {
    return JSON.parse(this.#run.manifestText);
  }

  /** What `saveProgress` last saved, in this process or an earlier one. */
  get progress(): unknown {
    return structuredClone(this.#run.state.progress);
  }

  /** Durably saves the controller's own state, as JSON, where the agent cannot see it. */
  async saveProgress(progress: unknown): Promise<void> {
    let text: string | undefined;
    try {
      text = JSON.stringify(progress);
    } catch (cause) {
      throw invalidOption('progress', `a JSON value (${messageOf(cause)})`);
    }
    if (text === undefined) throw invalidOption('progress', 'a JSON value');
    const saved = JSON.parse(text);
    await this.#lifecycle.withClaim('save progress', () => this.#run.save({ progress: saved }));
  }

  /** Starts a command that the operating system confines to the run. It stops when the run does. */
  spawn(command: string, args?: readonly string[], options?: SpawnOptions): Command;
  spawn(command: string, options?: SpawnOptions): Command;
  spawn(command: string, args?: readonly string[] | SpawnOptions, options?: SpawnOptions): Command {
    if (this.status !== 'running') throw this.#lifecycle.cannot('start a command');
    return this.#commands.spawn(command, args as string[], options);
  }

  /** Runs a shell script as `spawn` would, and gives its exit code and what it printed. */
  async exec(script: string, options?: ExecOptions): Promise<ExecResult> {
    if (this.status !== 'running') throw this.#lifecycle.cannot('start a command');
    return this.#commands.exec(script, options);
  }

  /** Opens a sandbox for many commands, which share a home, a loopback and background processes. */
  async sandbox(options?: SandboxOptions): Promise<Sandbox> {
    if (this.status !== 'running') throw this.#lifecycle.cannot('open a sandbox');
    return this.#commands.open(options);
  }

  /** Checks the inputs and the outputs, stores the outputs, and ends the run. */
  async deliver(options: DeliverOptions = {}): Promise<Delivery> {
    checkWatch(options, 'deliver', { verify: FUNCTION, currentVersions: ANYTHING });
    const lifecycle = this.#lifecycle;
    const verify = options.verify && withCommands(options.verify, this.#run, this.#commands);
    const stored = await lifecycle.delivering((claim, queue) =>
      deliver(claim, this.#run, queue, lifecycle.withRunSignal({ ...options, verify })),
    );
    return deliveryOf(lifecycle.context, this.id, stored);
  }

  /** Pins an input again: from `source`, or by default from the path that it came from. */
  async repin(name: string, source: InputSource = {}, options: Watch = {}): Promise<Pin> {
    deferStreamErrors([source]);
    checkWatch(options, 'repin');
    const lifecycle = this.#lifecycle;
    return lifecycle.withClaim('repin', async (claim) => {
      if (this.status !== 'running') throw lifecycle.cannot('repin');
      const input = inputAgain(this.#run, name, source);
      const watch = lifecycle.withRunSignal(options);
      return pinOf(await this.#withoutCommands(() => repin(claim, this.#run, name, input, watch)));
    });
  }

  /** How `work/NAME` differs from the editable input as it was pinned or last applied. */
  async changes(name: string, options?: ChangesOptions): Promise<Changes> {
    const how = readChangesOptions(options);
    return this.#lifecycle.withClaim('show changes', (claim) =>
      showChanges(claim, this.#run, name, how),
    );
  }

  /** Writes an editable input's changes to its source, unless any of them conflicts. */
  async apply(name: string, options?: ApplyOptions): Promise<Applied> {
    const how = readApplyOptions(options);
    return this.#lifecycle.withClaim('apply', (claim) => applyChanges(claim, this.#run, name, how));
  }

  /** Pins an editable input's source again, and carries the unapplied changes over. */
  async merge(name: string, options: Watch = {}): Promise<Merged> {
    checkWatch(options, 'merge');
    const lifecycle = this.#lifecycle;
    return lifecycle.withClaim('merge', (claim) => {
      inputOf(this.#run, name);
      const watch = lifecycle.withRunSignal(options);
      return this.#withoutCommands(() => mergeSource(claim, this.#run, name, watch));
    });
  }

  /** A command would go on in the directory that `replace` takes away, even one that starts meanwhile. */
  async #withoutCommands<T>(replace: () => Promise<T>): Promise<T> {
    await this.#commands.endAll();
    return replace().finally(() => this.#commands.endAll());
  }

  /** Puts an editable input's changes on a new branch of its source's repository. */
  async commit(name: string, options: CommitOptions): Promise<Committed> {
    const how = readCommitOptions(options);
    return this.#lifecycle.withClaim('commit', (claim) =>
      commitChanges(claim, this.#run, name, how),
    );
  }

  /** Stores the run and its progress, to restore, to fork from, or to resume without the directory. */
  async checkpoint(options?: CheckpointOptions): Promise<Checkpoint> {
    const given = readOptions(options, { label: LABEL, ...WATCH }, 'checkpoint');
    const watched = this.#lifecycle.withRunSignal(given);
    const stored = await this.#lifecycle.withClaim('checkpoint', (claim) =>
      checkpoint(claim, this.#run, watched),
    );
    return checkpointOf(this.id, stored);
  }

  /** The checkpoints that the run keeps, oldest first. */
  checkpoints(): Promise<CheckpointInfo[]> {
    return this.#lifecycle.withClaim('list checkpoints', async ({ record }) =>
      checkpointsOf(this.id, record?.checkpoint),
    );
  }

  /** Ends the run's commands, takes a checkpoint, and brings the run back to the checkpoint `ref`. */
  async restore(ref: string, options?: Watch): Promise<Restored> {
    if (!REF.accepts(ref)) throw invalidOption('ref', REF.wanted);
    return this.#restore(ref, readOptions(options, WATCH, 'restore'));
  }

  /** Restores the newest checkpoint whose files differ from the run's. Each call goes further back. */
  async undo(options?: Watch): Promise<Restored> {
    return this.#restore(undefined, readOptions(options, WATCH, 'undo'));
  }

  #restore(ref: string | undefined, options: Watch): Promise<Restored> {
    const lifecycle = this.#lifecycle;
    const watch = lifecycle.withRunSignal(options);
    const hooks = {
      endCommands: () => this.#commands.endAll(),
      fail: (error: unknown) => lifecycle.stopInBackground('failed', error),
    };
    return lifecycle.withClaim('restore', async (claim) => {
      if (this.status !== 'running') throw lifecycle.cannot('restore');
      const chosen = ref ?? (await previousRef(claim, this.#run, watch.signal));
      return restore(claim, this.#run, chosen, hooks, watch);
    });
  }

  /** Starts a run of its own with this one's manifest, pins, files and progress. */
  async fork(options?: ForkOptions): Promise<Workspace> {
    const watched = this.#lifecycle.withRunSignal(readForkOptions(options));
    return this.#lifecycle.withClaim('fork', (claim) => this.#fork(claim, this.#run, watched));
  }

  /** Stops a running run as `cancelled`. It can be resumed. */
  cancel(reason?: unknown): Promise<void> {
    return this.#lifecycle.stop('cancelled', reason);
  }

  /** Stops a running run as `failed`. It can be resumed. */
  fail(error: unknown): Promise<void> {
    return this.#lifecycle.stop('failed', error);
  }

  /**
   * Suspends a running run. The directory goes only if all that it holds was delivered, applied or
   * committed. An abort ends the look at that, and the directory stays.
   */
  async close(options?: Pick<Watch, 'signal'>): Promise<void> {
    const { signal } = readOptions(options, { signal: SIGNAL }, 'close');
    this.#closing ??= this.#close(signal);
    return this.#closing;
  }

  async #close(signal: AbortSignal | undefined): Promise<void> {
    const run = this.#run;
    try {
      await this.#lifecycle.stop('suspended');
      if (this.status !== 'delivered') return;
      await this.#lifecycle.withClaim('close', (claim) =>
        retire(claim, run, { signal, beforeRemoval: () => this.root.close() }),
      );
    } catch (error) {
      // The run is another's now, or the reaper has been here: nothing is left to close.
      if (!hasCode(error, 'workspace_busy', 'invalid_state')) throw error;
    } finally {
      await this.#lifecycle.end();
      this.root.close();
      run.guard.close();
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
