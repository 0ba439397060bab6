import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { openWorkspaces } from 'rootguard';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { isLinux, isWindows } from '../support/platform.js';
import { plant, scratch } from '../support/scratch.js';

/** For `test.skipIf`. */
export const hasSandbox = !isWindows;

/** For `describe.each`: the back ends of this platform, if it has a sandbox. */
export const BACKENDS = isLinux ? ['namespaces', 'landlock'] : ['seatbelt'];

/** Forces a back end, and perhaps a Landlock ABI, for the tests of a `describe` block. */
export function useBackend(name, abi = '') {
  const wanted = { ROOTGUARD_SANDBOX: name, ROOTGUARD_LANDLOCK_ABI: `${abi}` };
  const before = Object.keys(wanted).map((key) => [key, process.env[key] ?? '']);
  beforeAll(() => void Object.assign(process.env, wanted));
  afterAll(() => void Object.assign(process.env, Object.fromEntries(before)));
}

/** A run whose editable input `repo` is `tree`. Beside it lies `outside`, with `secret.txt`. */
export async function startRun(tree = {}, manifest = {}) {
  const top = plant(scratch(), { source: {}, 'outside/secret.txt': 'SECRET' });
  const source = plant(join(top, 'source'), tree);
  const workspaces = openWorkspaces({ dir: join(top, 'state') });
  const ws = await workspaces.create({
    inputs: { 'order.json': { data: '{"total":12}' }, repo: { from: source, editable: true } },
    outputs: { '**': { required: false } },
    ...manifest,
  });
  onTestFinished(() => ws.close());
  const sh = (script, options) => finished(ws.spawn('sh', ['-c', script], options));
  return { ws, workspaces, sh, top, source, dir: ws.root.path, outside: join(top, 'outside') };
}

export async function finished(child) {
  const [stdout, stderr, [code, signal]] = await Promise.all([
    child.stdout ? text(child.stdout) : '',
    child.stderr ? text(child.stderr) : '',
    once(child, 'close'),
  ]);
  return { code, signal, stdout, stderr };
}

/** A script that prints those of `attempts` that succeed. */
export function trying(attempts) {
  const quoted = (line) => `'${line.replaceAll("'", "'\\''")}'`;
  const lines = attempts.map((line) => `(${line}) >/dev/null 2>&1 && echo ${quoted(line)}`);
  return [...lines, 'echo done'].join('\n');
}
