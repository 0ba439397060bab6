// What the tests of undo and fork compare.
import fs from 'node:fs';
import { join } from 'node:path';
import { snapshot } from '../support/scratch.js';

/** The entries beneath `dir`, each with its mode and its contents, read without the guard. */
export function treeOf(dir, keep = () => true) {
  const entries = Object.entries(snapshot(dir)).filter(([path]) => keep(path));
  return Object.fromEntries(
    entries.map(([path, what]) => {
      const mode = (fs.lstatSync(join(dir, path)).mode & 0o777).toString(8);
      return [path, typeof what.link === 'string' ? what : [mode, what]];
    }),
  );
}

/** What a restore brings back: the agent's files, the pins and the progress. */
export function stateOf(ws, keep = () => true) {
  const isSaved = (path) => /^(?:work|outputs|inputs)(?:\/|$)/.test(path) && keep(path);
  return { tree: treeOf(ws.path, isSaved), progress: ws.progress };
}

/** The sizes of a run's checkpoint objects in the default store, by path. */
export function storedOf(dir, { id }) {
  const folder = join(dir, 'store', id, 'checkpoints');
  return new Map(
    fs
      .readdirSync(folder)
      .map((name) => [join(folder, name), fs.statSync(join(folder, name)).size]),
  );
}

export const total = (entries) => [...entries].reduce((sum, [, size]) => sum + size, 0);

/** Closes a run and takes its directory away, as the loss of its machine would. */
export async function lose(ws) {
  await ws.close();
  fs.rmSync(ws.path, { recursive: true });
}
