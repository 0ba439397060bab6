// A run's commands, confined by its manifest.

import { RootguardError } from '../../errors.js';
import type { Guard } from '../../guard/guard.js';
import type { Scope } from '../../guard/scope.js';
import type { Task } from '../../native/task.js';
import { workingSandbox } from '../../sandbox/backends.js';
import type { Command } from '../../sandbox/child.js';
import { type ExecResult, runScript } from '../../sandbox/exec.js';
import { Limiter } from '../../sandbox/limits/index.js';
import {
  COMMAND,
  checkSandboxOptions,
  type ExecOptions,
  pickOptions,
  type SandboxOptions,
  SCRIPT,
  type SpawnOptions,
} from '../../sandbox/options.js';
import { Sandbox } from '../../sandbox/sandbox.js';
import { accessTo, type Mount } from '../../sandbox/view.js';
import { childPath, walk } from '../../tree/walk.js';
import { pinnedGitDirs, scopeWithoutReserved } from '../manifest/manifest.js';
import type { RunDirectory } from './directory.js';
import type { Activity } from './stat-index.js';

/**
 * The option that names a directory to stand in for the run's. It holds `outputs`, which is shown
 * read-only, a `work` to throw away, and links to the run's `inputs` and `manifest.json`.
 */
export const STAND_IN = Symbol('stand-in');

type Staging = { [STAND_IN]?: string };

const directory = (path: string, access: Mount['access']): Mount => ({
  path,
  access,
  isDirectory: true,
});

/** A run of format 1 has no record of its repositories, so each that it has counts as pinned. */
function* findRepositories(guard: Guard): Task<string[]> {
  const found: string[] = [];
  yield* walk(guard, {
    reclaim: true,
    visit(folder, name) {
      if (folder.path === '') return name === 'work';
      if (name === '.git') found.push(childPath(folder, name));
      return name !== '.git';
    },
  });
  return found;
}

export class Commands {
  readonly #run: RunDirectory;
  readonly #hidden: readonly string[];
  readonly #writable: string[];
  readonly #limiter: Limiter;
  readonly #sandboxes = new Set<Sandbox>();
  /** For each sandbox that may have a process, the promise that it has none. */
  readonly #running = new Set<Promise<void>>();
  /** The user's own rules. Those of the root that concern `.git` and bookkeeping need no walk here. */
  #scope: Scope | undefined;
  #foundRepositories: string[] | undefined;
  #isStopped = false;
  #started = 0;

  /** `hidden` are the real paths that a command must never see. */
  constructor(run: RunDirectory, hidden: readonly string[]) {
    this.#run = run;
    this.#hidden = hidden;
    this.#writable = ['work', 'outputs'].map((name) => `${run.guard.path}/${name}`);
    this.#limiter = new Limiter(run.manifest.limits, this.#writable);
  }

  open(options?: SandboxOptions & Staging): Sandbox {
    return this.#open(checkSandboxOptions(options), options, false);
  }

  spawn(
    command: string,
    args: readonly string[] | SpawnOptions = [],
    options?: SpawnOptions & Staging,
  ): Command {
    if (!Array.isArray(args)) return this.spawn(command, [], args as SpawnOptions);
    const checked = checkSandboxOptions(options, 'spawn', COMMAND);
    const sandbox = this.#open(checked, options, true);
    try {
      return sandbox.spawn(command, args, pickOptions(checked, COMMAND));
    } catch (error) {
      void sandbox.close();
      throw error;
    }
  }

  async exec(script: string, options?: ExecOptions & Staging): Promise<ExecResult> {
    const checked = checkSandboxOptions(options, 'exec', SCRIPT);
    const { input, maxBuffer, signal, shell, ...forSpawn } = { ...options };
    return runScript(
      (command, args, wiring) => this.spawn(command, args, { ...forSpawn, ...wiring }),
      script,
      pickOptions(checked, SCRIPT),
    );
  }

  get activity(): Activity {
    return { running: this.#running.size, started: this.#started };
  }

  /** Kills every command, and settles when none of their processes is left. Sandboxes stay open. */
  async endAll(): Promise<void> {
    const sandboxes = [...this.#sandboxes];
    await Promise.all(sandboxes.map((sandbox) => sandbox.interrupt().then(() => sandbox.drain())));
  }

  /** As `endAll`, but it closes every sandbox, and no more can be opened. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    await Promise.all([...this.#sandboxes].map((sandbox) => sandbox.close()));
  }

  #open(options: SandboxOptions, staging: Staging | undefined, isSingle: boolean): Sandbox {
    if (this.#isStopped)
      throw new RootguardError('invalid_state', 'The run has stopped, so it starts no command.');
    const backend = workingSandbox();
    const standIn = staging?.[STAND_IN];
    const mounts = (): Mount[] =>
      standIn ? this.#mountsWithStandIn(standIn, backend.hasMounts) : this.#mounts();
    const sandbox: Sandbox = new Sandbox(
      {
        backend,
        guard: this.#run.guard,
        shownAt: backend.hasMounts ? undefined : standIn,
        hidden: this.#hidden,
        sources: Object.values(this.#run.manifest.inputs).flatMap(({ from }) => from ?? []),
        record: (event) => this.#run.journal.add(event),
        hardLinks: 'allow',
        writable: this.#writable,
        limiter: this.#limiter,
        throwAway: standIn ? [`${standIn}/work`] : [],
        mounts,
        onCommand: (ended) => {
          this.#started++;
          if (!this.#running.has(ended)) void ended.then(() => this.#running.delete(ended));
          this.#running.add(ended);
        },
        onClosed: () => this.#sandboxes.delete(sandbox),
      },
      options,
      isSingle,
    );
    this.#sandboxes.add(sandbox);
    return sandbox;
  }

  /** The run's directory and its parts. What `work` and `outputs` allow is at most `most`. */
  #parts(most: 'read' | 'write', changeable: readonly string[]): Mount[] {
    const { guard, manifest } = this.#run;
    const { writable, readOnly, deny } = manifest;
    this.#scope ??= scopeWithoutReserved({ writable, readOnly, deny });
    const top = this.#scope;
    const parts = ['inputs', 'manifest.json', ...changeable].map((name): Mount => {
      const path = `${guard.path}/${name}`;
      const scope = top.child(name);
      const access = changeable.includes(name) ? most : 'read';
      if (scope.awaited.length > 0 && changeable.includes(name))
        return { ...directory(path, access), scope };
      const isDirectory = name !== 'manifest.json';
      return { path, access: scope.isWritable ? access : accessTo(scope), isDirectory };
    });
    return [directory(guard.path, 'names'), ...parts];
  }

  #mounts(): Mount[] {
    const { guard } = this.#run;
    const parts = this.#parts('write', ['work', 'outputs']);
    const repositories = this.#pinnedRepositories().flatMap((path): Mount[] => {
      const scope = (this.#scope as Scope).at(path);
      return scope.isWritable ? [directory(`${guard.path}/${path}`, 'read')] : [];
    });
    return [...parts, ...repositories];
  }

  #mountsWithStandIn(standIn: string, hasMounts: boolean): Mount[] {
    const own = [directory('outputs', 'read'), directory('work', 'write')];
    const top = hasMounts ? this.#run.guard.path : standIn;
    return [
      ...this.#parts('read', hasMounts ? [] : ['work']),
      ...(hasMounts ? [] : [directory(standIn, 'read')]),
      ...own.map(({ path, access }) => ({
        ...directory(`${top}/${path}`, access),
        source: `${standIn}/${path}`,
      })),
    ];
  }

  #pinnedRepositories(): string[] {
    const { guard, manifest } = this.#run;
    if (manifest.allowGitWrites) return [];
    const recorded = pinnedGitDirs(manifest);
    const isUnknown = Object.values(manifest.inputs).some(
      ({ editable, type, repositories }) => editable && type === 'directory' && !repositories,
    );
    if (!isUnknown) return recorded;
    this.#foundRepositories ??= guard.sync(findRepositories(guard));
    return [...recorded, ...this.#foundRepositories];
  }
}
