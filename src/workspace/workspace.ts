// A run in the hands of its controller.
import type { ChildProcess } from 'node:child_process';
import { hasCode } from '../errors.js';
import { Guard } from '../guard/guard.js';
import { runAsync } from '../native/task.js';
import { invalidOption } from '../options.js';
import { Root } from '../root.js';
import { applyChanges, checkApplyOptions } from './changes/apply.js';
import { changesOf } from './changes/changes.js';
import { checkpoint } from './checkpoint/checkpoint.js';
import { checkpointOf, deliveryOf } from './delivery/artifacts.js';
import { deliver, labelOf } from './delivery/deliver.js';
import { repin } from './inputs/repin.js';
import { muffle } from './inputs/streams.js';
import { rulesOf } from './manifest/manifest.js';
import { isSpent, retire } from './reaper/retire.js';
import { Commands, type SpawnOptions } from './run/commands.js';
import type { RunDirectory } from './run/directory.js';
import type { Hold } from './run/hold.js';
import { messageOf } from './run/home.js';
import { checkWatch } from './run/meter.js';
import { Tenure } from './run/tenure.js';
import type {
  Applied,
  ApplyOptions,
  Changes,
  Checkpoint,
  DeliverOptions,
  Delivery,
  InputSource,
  Pin,
  PinnedManifest,
  Status,
  Watch,
} from './types.js';

/** One run: its directory, and the calls that take it from inputs to a delivery. */
export class Workspace {
  readonly id: string;
  /** The run's directory. */
  readonly path: string;
  /** The run's directory under the manifest's rules. Give the agent this, never the workspace. */
  readonly root: Root;
  readonly #run: RunDirectory;
  readonly #commands: Commands;
  readonly #tenure: Tenure;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(hold: Hold, run: RunDirectory, hidden: string[]) {
    const rules = rulesOf(run.manifest);
    const guard = Guard.open(run.guard.path, rules);
    this.id = run.id;
    this.path = guard.path;
    this.root = new Root(guard);
    this.#run = run;
    this.#commands = new Commands({ guard: run.guard, rules, hidden });
    this.#tenure = new Tenure(hold, run, (why) => {
      guard.seal(why);
      return this.#commands.stop();
    });
  }

  get status(): Status {
    return this.#tenure.status;
  }

  /** Aborts when the run leaves `running`. */
  get signal(): AbortSignal {
    return this.#tenure.signal;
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
    await this.#tenure.holding('save progress', () => this.#run.save({ progress: saved }));
  }

  /** Starts a command that the operating system confines to the run. It stops when the run does. */
  spawn(command: string, args?: readonly string[], options?: SpawnOptions): ChildProcess;
  spawn(command: string, options?: SpawnOptions): ChildProcess;
  spawn(
    command: string,
    args?: readonly string[] | SpawnOptions,
    options?: SpawnOptions,
  ): ChildProcess {
    if (this.status !== 'running') throw this.#tenure.cannot('start a command');
    return this.#commands.spawn(command, args as string[], options);
  }

  /** Checks the inputs and the outputs, stores the outputs, and ends the run. */
  async deliver(options: DeliverOptions = {}): Promise<Delivery> {
    checkWatch(options, 'deliver', ['verify', 'currentVersions']);
    if (options.verify !== undefined && typeof options.verify !== 'function')
      throw invalidOption('verify', 'a function');
    const tenure = this.#tenure;
    const stored = await tenure.delivering((hold, queue) =>
      deliver(hold, this.#run, queue, tenure.watching(options)),
    );
    return deliveryOf(tenure.home, this.id, stored);
  }

  /** Pins an input again: from `source`, or by default from the path that it came from. */
  async repin(name: string, source: InputSource = {}, options: Watch = {}): Promise<Pin> {
    muffle([source]);
    checkWatch(options, 'repin');
    const tenure = this.#tenure;
    return tenure.holding('repin', async (hold) => {
      if (this.status !== 'running') throw tenure.cannot('repin');
      return labelOf(await repin(hold, this.#run, name, source, tenure.watching(options)));
    });
  }

  /** How `work/NAME` differs from the editable input as it was pinned or last applied. */
  changes(name: string): Promise<Changes> {
    return this.#tenure.holding('show changes', () => runAsync(changesOf(this.#run, name)));
  }

  /** Writes an editable input's changes to its source, unless any of them conflicts. */
  async apply(name: string, options: ApplyOptions = {}): Promise<Applied> {
    checkApplyOptions(options);
    return this.#tenure.holding('apply', (hold) => applyChanges(hold, this.#run, name, options));
  }

  /** Stores the run and its progress, so that it can be resumed without its directory. */
  async checkpoint(options: Watch = {}): Promise<Checkpoint> {
    checkWatch(options, 'checkpoint');
    const watch = this.#tenure.watching(options);
    const stored = await this.#tenure.holding('checkpoint', (hold) =>
      checkpoint(hold, this.#run, watch),
    );
    return checkpointOf(this.id, stored);
  }

  /** Stops a running run as `cancelled`. It can be resumed. */
  cancel(reason?: unknown): Promise<void> {
    return this.#tenure.stop('cancelled', reason);
  }

  /** Stops a running run as `failed`. It can be resumed. */
  fail(error: unknown): Promise<void> {
    return this.#tenure.stop('failed', error);
  }

  /** Suspends a running run. The directory goes only if all that it holds was delivered or applied. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const run = this.#run;
    try {
      await this.#tenure.stop('suspended');
      if (this.status !== 'delivered') return;
      await this.#tenure.holding('close', async (hold) => {
        if (hold.record && (await isSpent(run, hold.record))) {
          this.root.close();
          await retire(hold, run, true);
        }
      });
    } catch (error) {
      // The run is another's now, or the reaper has been here: nothing is left to close.
      if (!hasCode(error, 'workspace_busy', 'invalid_state')) throw error;
    } finally {
      await this.#tenure.end();
      this.root.close();
      run.guard.close();
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
