// rootguard/adapters/mastra: a workspace as the filesystem and the sandbox of a Mastra Workspace.
import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import {
  type CommandResult,
  DirectoryNotEmptyError,
  DirectoryNotFoundError,
  type FileEntry,
  FileExistsError,
  FileNotFoundError,
  IsDirectoryError,
  type ListOptions,
  MastraSandbox,
  NotDirectoryError,
  ProcessHandle,
  type ProviderStatus,
  SandboxProcessManager,
  type SpawnProcessOptions,
  StaleFileError,
  type WorkspaceFilesystem,
  type WorkspaceSandbox,
} from '@mastra/core/workspace';
import type { Root, Sandbox, SandboxOptions, Workspace } from 'rootguard';
import { mediaTypeOf } from '../files/media.js';
import { type Script, startScript } from './scripts.js';
import {
  fromModel,
  hidingHost,
  INSTRUCTIONS,
  rootOf,
  TOP,
  textOf,
  toModel,
} from './stable-paths.js';

type Failure = new (path: string) => Error;

const FAILURES: Record<string, Failure> = {
  EEXIST: FileExistsError,
  ERR_FS_CP_EEXIST: FileExistsError,
  EISDIR: IsDirectoryError,
  ERR_FS_EISDIR: IsDirectoryError,
  ENOTDIR: NotDirectoryError,
  ENOTEMPTY: DirectoryNotEmptyError,
};

/** Mastra wants an id for each instance, and a run can have several. */
const idFor = (place: Root | Workspace): string =>
  `rootguard-${'id' in place ? place.id : 'root'}-${randomUUID().slice(0, 8)}`;

/** The `filesystem` option of Mastra's `Workspace`. */
export function createFilesystem(place: Root | Workspace): WorkspaceFilesystem {
  const root = rootOf(place);
  const fs = root.fs.promises;
  const exists = (path: string) =>
    new Promise<boolean>((resolve) => root.fs.exists(fromModel(path), resolve));
  const makeParent = (path: string) =>
    fs.mkdir(posix.dirname(fromModel(path)), { recursive: true });

  /** Mastra tells ordinary failures by their class. A refusal keeps its own message. */
  const at = <T>(
    path: string,
    work: (path: string) => Promise<T>,
    Missing: Failure = FileNotFoundError,
  ): Promise<T> =>
    hidingHost(root, () => work(fromModel(path))).catch((error) => {
      const Known = error.code === 'ENOENT' ? Missing : FAILURES[error.code];
      throw Known && error.syscall ? new Known(path) : error;
    });

  async function list(path: string, options: ListOptions, prefix = ''): Promise<FileEntry[]> {
    const { recursive, maxDepth = Infinity, extension } = options;
    const endings = extension && [extension].flat().map((ending) => ending.replace(/^\.?/, '.'));
    const found = (await fs.readdir(path, { withFileTypes: true })).map(async (entry) => {
      const [name, inner] = [prefix + entry.name, posix.join(path, entry.name)];
      const stats = await fs.stat(inner).catch(() => undefined);
      const link = entry.isSymbolicLink() && { isSymlink: true };
      if (!stats?.isDirectory()) {
        const isWanted = !endings || endings.some((ending) => name.endsWith(ending));
        return isWanted ? [{ name, type: 'file' as const, size: stats?.size, ...link }] : [];
      }
      const deeper = { ...options, maxDepth: maxDepth - 1 };
      const below = recursive && !link && maxDepth > 0 ? await list(inner, deeper, `${name}/`) : [];
      return [{ name, type: 'directory' as const, ...link }, ...below];
    });
    return (await Promise.all(found)).flat();
  }

  return {
    id: idFor(place),
    name: 'rootguard',
    provider: 'rootguard',
    status: 'ready',
    getInstructions: () => (place === root ? `Your files are in ${TOP}.` : INSTRUCTIONS),
    exists,
    readFile: (path, { encoding } = {}) =>
      at(path, async (inner) => {
        const bytes = await fs.readFile(inner);
        if (/^utf-?8$/.test(encoding ?? '')) return textOf(path, bytes);
        return encoding ? bytes.toString(encoding) : bytes;
      }),
    writeFile: (path, content, { recursive, overwrite, expectedMtime } = {}) =>
      at(
        path,
        async (inner) => {
          if (recursive === false) await fs.access(posix.dirname(inner));
          const mtime = expectedMtime && (await exists(path)) && (await fs.stat(inner)).mtime;
          if (mtime && +mtime !== +expectedMtime)
            throw new StaleFileError(path, expectedMtime, mtime);
          await root
            .write(inner, content, overwrite === false ? { ifVersion: null } : {})
            .catch((error) => {
              throw error.code === 'version_conflict' ? new FileExistsError(path) : error;
            });
        },
        DirectoryNotFoundError,
      ),
    appendFile: (path, content) =>
      at(path, async (inner) => {
        await makeParent(path);
        await fs.appendFile(inner, content);
      }),
    deleteFile: (path, { force = false } = {}) => at(path, (inner) => fs.rm(inner, { force })),
    copyFile: (from, to, { overwrite = true, recursive = false } = {}) =>
      at(from, async (inner) => {
        if (!overwrite && (await exists(to))) throw new FileExistsError(to);
        await fs.cp(inner, fromModel(to), { recursive, verbatimSymlinks: true });
      }),
    moveFile: (from, to, { overwrite = true } = {}) =>
      at(from, async (inner) => {
        if (!overwrite && (await exists(to))) throw new FileExistsError(to);
        await makeParent(to);
        await fs.rename(inner, fromModel(to));
      }),
    mkdir: (path, { recursive = true } = {}) =>
      at(
        path,
        async (inner) => void (await fs.mkdir(inner, { recursive })),
        DirectoryNotFoundError,
      ),
    rmdir: (path, { recursive, force } = {}) =>
      at(
        path,
        async (inner) => {
          if (force && !(await exists(path))) return;
          if (!(await fs.stat(inner)).isDirectory()) throw new NotDirectoryError(path);
          await (recursive ? fs.rm(inner, { recursive }) : fs.rmdir(inner));
        },
        DirectoryNotFoundError,
      ),
    readdir: (path, options = {}) =>
      at(path, (inner) => list(inner, options), DirectoryNotFoundError),
    stat: (path) =>
      at(path, async (inner) => {
        const stats = await fs.stat(inner);
        return {
          name: posix.basename(toModel(path)),
          path: toModel(path),
          type: stats.isDirectory() ? 'directory' : 'file',
          size: stats.size,
          createdAt: stats.birthtime,
          modifiedAt: stats.mtime,
          mimeType: stats.isFile() ? mediaTypeOf(path) : undefined,
        };
      }),
  };
}

class Process extends ProcessHandle {
  exitCode: number | undefined;
  readonly #script: Script;
  readonly #result: Promise<CommandResult>;

  constructor(
    readonly pid: string,
    root: Root,
    sandbox: Sandbox,
    command: string,
    options: SpawnProcessOptions,
  ) {
    super(options);
    const startedAt = Date.now();
    const how = { ...options, hasInput: options.stdinMode !== 'ignore' };
    this.#script = startScript(
      root,
      sandbox,
      command,
      how,
      (text) => this.emitStdout(text),
      (text) => this.emitStderr(text),
    );
    this.#result = this.#script.ended.then((end) => {
      this.exitCode = end.exitCode;
      const { stdout, stderr } = this;
      return {
        ...end,
        success: end.exitCode === 0,
        stdout,
        stderr,
        executionTimeMs: Date.now() - startedAt,
      };
    });
  }

  override wait(): Promise<CommandResult> {
    return this.#result;
  }

  async kill(): Promise<boolean> {
    return this.exitCode === undefined && this.#script.child.kill('SIGKILL');
  }

  async sendStdin(data: string): Promise<void> {
    const { stdin } = this.#script.child;
    if (!stdin || this.exitCode !== undefined)
      throw new Error(`Process ${this.pid} takes no input.`);
    await new Promise<void>((resolve, reject) =>
      stdin.write(data, (error) => (error ? reject(error) : resolve())),
    );
  }

  override async closeStdin(): Promise<void> {
    this.#script.child.stdin?.end();
  }
}

class Processes extends SandboxProcessManager<RunSandbox> {
  #count = 0;

  override spawn(command: string, options: SpawnProcessOptions = {}): Promise<ProcessHandle> {
    const { ws, opened } = this.sandbox;
    return hidingHost(ws.root, async () => {
      const process = new Process(`${++this.#count}`, ws.root, opened as Sandbox, command, options);
      this._tracked.set(process.pid, process);
      return process;
    });
  }

  override async list() {
    const processes = [...this._tracked.values()];
    return processes.map(({ pid, command, exitCode }) => ({
      pid,
      command,
      exitCode,
      running: exitCode === undefined,
    }));
  }
}

class RunSandbox extends MastraSandbox {
  readonly id: string;
  override readonly name = 'rootguard';
  readonly provider = 'rootguard';
  status: ProviderStatus = 'pending';
  opened: Sandbox | undefined;
  override readonly networking = {
    getPortUrl: async (port: number) =>
      this.opened ? `http://127.0.0.1:${(await this.opened.expose(port)).port}` : null,
  };

  constructor(
    readonly ws: Workspace,
    readonly options: SandboxOptions | undefined,
  ) {
    super({ name: 'rootguard', processes: new Processes(), workingDirectory: TOP });
    this.id = idFor(ws);
  }

  override async start(): Promise<void> {
    this.opened = await this.ws.sandbox(this.options);
  }

  override async stop(): Promise<void> {
    await this.opened?.close();
    this.opened = undefined;
  }

  override destroy(): Promise<void> {
    return this.stop();
  }

  override getInstructions(): string {
    return `Commands start in ${TOP}. They can change only work/ and outputs/.`;
  }
}

/** The `sandbox` option of Mastra's `Workspace`. Destroying it ends its commands and leaves the run. */
export function createSandbox(ws: Workspace, options?: SandboxOptions): WorkspaceSandbox {
  return new RunSandbox(ws, options);
}
