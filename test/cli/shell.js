import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openWorkspaces } from 'rootguard';
import { finished } from '../sandbox/running.js';
import { plant, scratch } from '../support/scratch.js';

export const BIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** A directory that holds `tree`, and the program as it is typed there. */
export function shellIn(tree = {}, variables = {}) {
  const cwd = plant(scratch(), tree);
  const dir = join(scratch(), 'state');
  const env = { ...process.env, ROOTGUARD_DIR: dir, ...variables };
  const start = (...args) => spawn(process.execPath, [BIN, ...args], { cwd, env });
  const rootguard = (...args) => {
    const child = start(...args);
    child.stdin.end();
    return finished(child);
  };
  const json = async (name, ...args) => {
    const { code, stdout } = await rootguard(name, '--json', ...args);
    return { code, result: JSON.parse(stdout) };
  };
  return { cwd, dir, env, start, rootguard, json, workspaces: openWorkspaces({ dir }) };
}

/** A run that a program made, delivered with these files. */
export async function delivered(workspaces, files, manifest = {}) {
  const ws = await workspaces.create({ id: 'r', outputs: { '**': {} }, ...manifest });
  plant(join(ws.root.path, 'outputs'), files);
  const delivery = await ws.deliver();
  await ws.close();
  return delivery;
}
