// rootguard/adapters/deepagents: a workspace as a backend of Deep Agents.
import { posix } from 'node:path';
import {
  applyGrepMaxCount,
  BaseSandbox,
  type ExecuteResponse,
  type FileData,
  type FileInfo,
  type FileOperationError,
  type GrepMatch,
  normalizeReadPagination,
  type SandboxBackendProtocolV2,
} from 'deepagents';
import type { Sandbox, SandboxOptions, Workspace } from 'rootguard';
import { startScript, Transcript } from './scripts.js';
import { fromModel, hidingHost, TOP, textOf, toModel } from './stable-paths.js';

/** Options of `createBackend`: those of `ws.sandbox`, and a time limit. */
export interface BackendOptions extends SandboxOptions {
  /** Milliseconds until a command is killed. Default: 120,000. */
  timeout?: number | undefined;
}

/** A backend, with the lifecycle that the framework's own sandboxes have. */
export interface Backend extends SandboxBackendProtocolV2 {
  /** False once the backend is closed or the run has stopped. */
  readonly isRunning: boolean;
  /** Ends its commands and refuses new ones. The run stays as it is. */
  close(): Promise<void>;
}

type FileDataV2 = Extract<FileData, { mimeType: string }>;

const LARGEST_SEARCHED = 64 * 1024 * 1024;

/** `**` alone passes over directories such as .github. */
const atAnyDepth = (name: string): string[] => [`**/${name}`, `**/.!(git)/**/${name}`];

const withLf = (text: string): string => text.replaceAll('\r\n', '\n');

const CODES: Record<string, FileOperationError> = {
  ENOENT: 'file_not_found',
  EACCES: 'permission_denied',
  EISDIR: 'is_directory',
};
/** The words that the framework's own backends use for these failures. */
const WORDING: Record<string, string> = {
  ENOENT: 'File not found. ',
  no_match: 'String not found. ',
  ambiguous_match: 'Multiple occurrences found; replace_all replaces them all. ',
};

const codeOf = ({ code = '' }: { code?: string }): FileOperationError =>
  CODES[code] ?? 'invalid_path';

// The framework keeps long results and old messages in these directories at the top.
const SET_ASIDE = /^\/(?=(?:large_tool_results|conversation_history)(?:\/|$))/;
const inside = (path: string): string => fromModel(path.replace(SET_ASIDE, 'work/.deepagents/'));

/** The `backend` option of `createDeepAgent`. Its commands share a sandbox until the run stops. */
export function createBackend(ws: Workspace, options: BackendOptions = {}): Backend {
  const { root } = ws;
  const fs = root.fs.promises;
  const { timeout = 120_000, ...sandboxOptions } = options;
  let sandbox: Promise<Sandbox> | undefined;
  let isClosed = false;

  /** The framework wants a failure as a value, whose text it shows to the model. */
  const answer = <T>(work: () => Promise<T>): Promise<T | { error: string }> =>
    hidingHost(root, work).catch((error) => ({
      error: (WORDING[error.code] ?? '') + error.message,
    }));

  // Only BaseSandbox knows which names the framework sends and expects as binary.
  const media = new (class extends BaseSandbox {
    id = ws.id;
    execute = execute;
    downloadFiles = (paths: string[]) =>
      Promise.all(
        paths.map(async (path) => ({
          path,
          content: await fs.readFile(inside(path)),
          error: null,
        })),
      );
    uploadFiles = (files: [string, Uint8Array][]) =>
      Promise.all(
        files.map(([path, bytes]) =>
          root.write(inside(path), bytes).then(() => ({ path, error: null })),
        ),
      );
  })();

  async function execute(command: string): Promise<ExecuteResponse> {
    if (isClosed) throw new Error('The backend is closed.');
    const transcript = new Transcript();
    sandbox ??= ws.sandbox(sandboxOptions).catch((error) => {
      // The next command tries again.
      sandbox = undefined;
      throw error;
    });
    const { ended } = startScript(root, await sandbox, command, { timeout }, transcript.add);
    const { exitCode, timedOut } = await ended;
    if (timedOut) transcript.add(`\n[Killed after ${timeout / 1000} seconds.]`);
    const { text, isCut } = transcript.take();
    return { output: text, exitCode, truncated: isCut };
  }

  async function readRaw(path: string): Promise<FileDataV2> {
    const data = (await media.readRaw(path)).data as FileDataV2;
    if (typeof data.content === 'string' && data.content.includes('\ufffd'))
      textOf(path, await fs.readFile(inside(path)));
    const { birthtime, mtime } = await fs.stat(inside(path));
    return { ...data, created_at: birthtime.toISOString(), modified_at: mtime.toISOString() };
  }

  async function describe(directory: string, name: string): Promise<FileInfo> {
    const at = posix.join(inside(directory), name);
    const stats = await fs.stat(at).catch(() => fs.lstat(at));
    const is_dir = stats.isDirectory();
    const path = `${toModel(directory, name)}${is_dir ? '/' : ''}`;
    return { path, is_dir, size: stats.size, modified_at: stats.mtime.toISOString() };
  }

  async function find(patterns: string[], directory: string): Promise<FileInfo[]> {
    await fs.access(inside(directory));
    const relative = patterns.map((pattern) =>
      pattern.startsWith('/') ? posix.relative(toModel(directory), toModel(pattern)) : pattern,
    );
    const found = [];
    for await (const name of fs.glob(relative, { cwd: inside(directory) }))
      if (name !== '.') found.push(name);
    return Promise.all(found.sort().map((name) => describe(directory, name)));
  }

  return {
    id: ws.id,
    supportsGrepIgnoreCase: true,
    get isRunning() {
      return !isClosed && ws.status === 'running';
    },
    async close() {
      isClosed = true;
      await (await sandbox?.catch(() => {}))?.close();
    },
    execute: (command) =>
      hidingHost(root, () => execute(command)).catch((error) => ({
        output: error.message,
        exitCode: 1,
        truncated: false,
      })),
    ls: (path) =>
      answer(async () => {
        // To the framework, a missing directory is an empty one.
        const names = await fs.readdir(inside(path)).catch((error): string[] => {
          if (error.code !== 'ENOENT') throw error;
          return [];
        });
        return { files: await Promise.all(names.sort().map((name) => describe(path, name))) };
      }),
    glob: (pattern, path = TOP) => answer(async () => ({ files: await find([pattern], path) })),
    grep: (pattern, path, glob, maxCount, { ignoreCase = false } = {}) =>
      answer(async () => {
        const top = path ?? TOP;
        const fold = (text: string): string => (ignoreCase ? text.toLowerCase() : text);
        const files = (await fs.stat(inside(top))).isFile()
          ? [await describe(top, '')]
          : await find(glob?.includes('/') ? [glob] : atAnyDepth(glob ?? '{*,.*}'), top);
        const matches: GrepMatch[] = [];
        let truncated = false;
        for (const { path, is_dir, size = 0 } of files) {
          if (is_dir || matches.length > (maxCount ?? Infinity)) continue;
          const bytes =
            size <= LARGEST_SEARCHED && (await fs.readFile(inside(path)).catch(() => {}));
          if (!bytes) truncated = true;
          else if (!bytes.includes(0))
            for (const [index, text] of bytes.toString().split(/\r?\n/).entries())
              if (fold(text).includes(fold(pattern))) matches.push({ path, line: index + 1, text });
        }
        return applyGrepMaxCount({ result: { matches, truncated }, maxCount });
      }),
    readRaw: (path) => answer(async () => ({ data: await readRaw(path) })),
    read: (path, from = 0, most = 500) =>
      answer(async () => {
        const { content, mimeType } = await readRaw(path);
        if (typeof content !== 'string' || content === '') return { content, mimeType };
        const { offset, limit } = normalizeReadPagination(from, most);
        const lines = content.replace(/\n$/, '').split('\n');
        const totalLines = lines.length;
        if (offset >= totalLines) throw new Error(`${path} has only ${totalLines} lines.`);
        const endLine = Math.min(offset + limit, totalLines);
        return {
          content: lines.slice(offset, endLine).join('\n'),
          mimeType,
          ...(limit > 0 && { totalLines, startLine: offset + 1, endLine }),
          ...(limit > 0 && endLine < totalLines && { nextOffset: endLine }),
        };
      }),
    write: (path, content) => answer(() => media.write(path, content)),
    edit: (path, oldText, newText, all = false) =>
      answer(async () => {
        const { data, version: ifVersion } = await root.read(inside(path));
        if (oldText === '' && data.length === 0)
          await root.write(inside(path), newText, { ifVersion });
        else await root.edit(inside(path), [{ oldText, newText, all }], { ifVersion });
        const count = withLf(data.toString()).split(withLf(oldText)).length - 1;
        return { path, filesUpdate: null, occurrences: Math.max(count, oldText ? 1 : 0) };
      }),
    delete: (path) =>
      answer(async () => {
        await fs.rm(inside(path), { recursive: true });
        return { path, filesUpdate: null };
      }),
    uploadFiles: (files) =>
      Promise.all(
        files.map(async ([path, bytes]) => ({
          path,
          error: await root.write(inside(path), bytes).then(() => null, codeOf),
        })),
      ),
    downloadFiles: (paths) =>
      Promise.all(
        paths.map((path) =>
          fs.readFile(inside(path)).then(
            (content) => ({ path, content, error: null }),
            (error) => ({ path, content: null, error: codeOf(error) }),
          ),
        ),
      ),
  };
}
