import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { openRoot } from 'rootguard';
import { onTestFinished, TestRunner } from 'vitest';
import { hasSymlinks } from './platform.js';

/** A fresh directory, removed when the test ends. */
export function scratch(parent = process.env.ROOTGUARD_TEST_DIR ?? tmpdir()) {
  const dir = fs.realpathSync(fs.mkdtempSync(join(parent, 'rootguard-test-')));
  // Windows keeps the working directory of a process that is still ending.
  onTestFinished(() => fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
  return dir;
}

// Where no symlink can be made, a test that sets one up is skipped.
if (!hasSymlinks) fs.symlinkSync = () => TestRunner.getCurrentTest().context.skip('needs symlinks');

/** Makes a tree: a string or Buffer is a file, `{ link }` a symlink, and `{}` a directory. */
export function plant(dir, tree) {
  for (const [name, what] of Object.entries(tree)) {
    const path = join(dir, name);
    fs.mkdirSync(dirname(path), { recursive: true });
    if (typeof what === 'string' || Buffer.isBuffer(what)) fs.writeFileSync(path, what);
    else if (what.link !== undefined) fs.symlinkSync(what.link, path);
    else fs.mkdirSync(path, { recursive: true });
  }
  return dir;
}

/** Everything beneath `dir` in the form that `plant` takes, read without the guard. */
export function snapshot(dir, prefix = '', tree = {}) {
  for (const entry of fs.readdirSync(join(dir, prefix), { withFileTypes: true })) {
    const name = prefix + entry.name;
    const path = join(dir, name);
    if (entry.isSymbolicLink()) tree[name] = { link: fs.readlinkSync(path) };
    else tree[name] = entry.isFile() ? fs.readFileSync(path, 'utf8') : {};
    if (entry.isDirectory()) snapshot(dir, `${name}/`, tree);
  }
  return tree;
}

/** A root on a planted tree. Beside it lies `outside`, which holds `secret.txt`. */
export function setUp(tree = {}, options = undefined, parent = undefined) {
  const top = plant(scratch(parent), { root: {}, 'outside/secret.txt': 'SECRET' });
  const dir = plant(join(top, 'root'), tree);
  const root = openRoot(dir, options);
  onTestFinished(() => root.close());
  return { root, fs: root.fs, dir, top, outside: join(top, 'outside') };
}

/** The error that `run` throws or rejects with. */
export async function failureOf(run) {
  try {
    await run();
  } catch (error) {
    return error;
  }
  throw new Error('expected a failure, but the call succeeded');
}

/** For `toMatchObject`. */
export const refused = (reason, more = {}) => ({ code: 'EACCES', reason, ...more });
