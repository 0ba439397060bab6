// rootguard/adapters/openai-agents: a workspace as a sandbox client of the OpenAI Agents SDK.
import { posix } from 'node:path';
import { applyDiff, type Editor, UserError } from '@openai/agents';
import {
  dir,
  Manifest,
  normalizeSandboxClientCreateArgs,
  recordExposedPortEndpoint,
  type SandboxClient,
  type SandboxClientCreateArgs,
  type SandboxSession,
} from '@openai/agents/sandbox';
import type { Root, Sandbox, SandboxOptions, Workspace } from 'rootguard';
import { mediaTypeOf } from '../files/media.js';
import { type Script, startScript, Transcript } from './scripts.js';
import { fromModel, hidingHost, LAYOUT, TOP, textOf, toModel } from './stable-paths.js';

const CHARACTERS_PER_TOKEN = 4;
const IMAGE = /^image\/(?:png|jpeg|gif|webp)$/;
const LARGEST_IMAGE = 10 * 1024 * 1024;

function editorOf(root: Root): Editor {
  const answer = (work: () => Promise<unknown>) =>
    hidingHost(root, work).then(
      () => ({ status: 'completed' as const }),
      (error) => ({ status: 'failed' as const, output: error.message }),
    );
  return {
    createFile: ({ path, diff }) =>
      answer(() => root.write(fromModel(path), applyDiff('', diff, 'create'), { ifVersion: null })),
    updateFile: ({ path, diff, moveTo }) =>
      answer(async () => {
        const from = fromModel(path);
        const { data, version } = await root.read(from);
        const [, mark = '', text = ''] = /^(\ufeff?)(.*)$/s.exec(textOf(path, data)) ?? [];
        const patched = mark + applyDiff(text, diff);
        if (!moveTo || toModel(moveTo) === toModel(path))
          return root.write(from, patched, { ifVersion: version });
        // Without this, a file that cannot be removed would be left in both places.
        await root.fs.promises.access(from, root.fs.constants.W_OK);
        const { mode } = await root.fs.promises.stat(from);
        await root.write(fromModel(moveTo), patched, { ifVersion: null, mode: mode & 0o777 });
        return root.fs.promises.unlink(from);
      }),
    deleteFile: ({ path }) => answer(() => root.fs.promises.unlink(fromModel(path))),
  };
}

function sessionOf(root: Root, sandbox: Sandbox, env: Record<string, string>): SandboxSession {
  const fs = root.fs.promises;
  const running = new Map<number, Script & { transcript: Transcript }>();
  let lastId = 0;

  /** Waits for a script to end, or for the time that the model gave, and reports in the SDK's form. */
  async function report(id: number, waitMs: number, maxTokens = Infinity): Promise<string> {
    const script = running.get(id);
    if (!script) throw new Error(`No process with session ID ${id} is running.`);
    let timer: NodeJS.Timeout | undefined;
    const waited = new Promise<void>((resolve) => {
      timer = setTimeout(resolve, Math.min(waitMs, 2 ** 31 - 1));
    });
    const end = await Promise.race([script.ended, waited]);
    clearTimeout(timer);
    if (end) running.delete(id);
    const status = end ? `exited with code ${end.exitCode}` : `running with session ID ${id}`;
    const { text } = script.transcript.take(maxTokens * CHARACTERS_PER_TOKEN);
    return `Process ${status}\nOutput:\n${text}`;
  }

  const entries = Object.entries(LAYOUT).map(([name, description]) => [name, dir({ description })]);
  const state = { manifest: new Manifest({ root: TOP, entries: Object.fromEntries(entries) }) };
  return {
    state,
    supportsPty: () => true,
    createEditor: () => editorOf(root),
    execCommand: ({ cmd, workdir, tty, yieldTimeMs = 10_000, maxOutputTokens }) =>
      hidingHost(root, () => {
        const transcript = new Transcript();
        const script = startScript(root, sandbox, cmd, { cwd: workdir, env, tty }, transcript.add);
        running.set(++lastId, { ...script, transcript });
        return report(lastId, yieldTimeMs, maxOutputTokens);
      }),
    async writeStdin({ sessionId, chars, yieldTimeMs = 250, maxOutputTokens }) {
      const child = running.get(sessionId)?.child;
      if (chars && child?.stdin) child.stdin.write(chars);
      else if (chars === '\x03') child?.kill('SIGINT');
      else if (chars && child) throw new Error('Only a command started with tty=true takes input.');
      return report(sessionId, yieldTimeMs, maxOutputTokens);
    },
    viewImage: ({ path }) =>
      hidingHost(root, async () => {
        const { size } = await fs.stat(fromModel(path));
        const mediaType = mediaTypeOf(path);
        if (!IMAGE.test(mediaType) || size > LARGEST_IMAGE)
          throw new Error(`${path} is not a PNG, JPEG, GIF or WebP image of at most 10 MiB.`);
        const data = await fs.readFile(fromModel(path));
        return { type: 'image', image: { data, mediaType } };
      }),
    readFile: ({ path, maxBytes }) =>
      hidingHost(root, async () => (await fs.readFile(fromModel(path))).subarray(0, maxBytes)),
    listDir: ({ path }) =>
      hidingHost(root, async () =>
        (await fs.readdir(fromModel(path), { withFileTypes: true })).map((entry) => ({
          name: entry.name,
          path: posix.join(fromModel(path), entry.name),
          type: entry.isDirectory() ? 'dir' : entry.isFile() ? 'file' : 'other',
        })),
      ),
    pathExists: (path) => new Promise((resolve) => root.fs.exists(fromModel(path), resolve)),
    directoryExists: (path) =>
      fs.stat(fromModel(path)).then(
        (stats) => stats.isDirectory(),
        () => false,
      ),
    async resolveExposedPort(port) {
      const exposed = await sandbox.expose(port);
      return recordExposedPortEndpoint(state, { host: '127.0.0.1', port: exposed.port }, port);
    },
    close: () => sandbox.close(),
  };
}

/** The `sandbox.client` option of `run`. Each of its sessions is a sandbox on the same workspace. */
export function createSandboxClient(ws: Workspace, options?: SandboxOptions): SandboxClient {
  return {
    backendId: 'rootguard',
    supportsDefaultOptions: true,
    async create(args?: SandboxClientCreateArgs | Manifest) {
      const { manifest } = normalizeSandboxClientCreateArgs(args);
      const { root, entries, users, groups, extraPathGrants } = manifest;
      if (root !== TOP || [Object.keys(entries), users, groups, extraPathGrants].flat().length > 0)
        throw new UserError(
          "With rootguard, the SDK's manifest can set only `environment`. Give files as the workspace's inputs, and more paths as `read` or `write`.",
        );
      const env = await manifest.resolveEnvironment();
      return sessionOf(ws.root, await ws.sandbox(options), env);
    },
  };
}
