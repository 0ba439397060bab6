// The files that git runs or obeys by itself, according to a repository's configuration.
import { basename, dirname, join, resolve } from 'node:path';
import { unlessFails } from '../errors.js';
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import type { Task } from '../native/task.js';
import { locate, type Reach } from './locate.js';
import type { Git } from './program.js';
import { entriesOf, onDirectory, realIfPresent } from './reading.js';
import { Settings } from './settings.js';

const MOST_LINKS = 40;

function* targetOf(directory: Guard, name: string): Task<string | undefined> {
  const target = yield* direct.readlink(directory, name).attempt();
  if (!failed(target)) return target;
  if (target.isMissing || target.code === 'EINVAL') return undefined;
  throw target.toError();
}

/** The links that an absolute path leads through, and where it ends, whether or not that exists. */
async function stopsAlong(path: string, links = { left: MOST_LINKS }): Promise<string[]> {
  if (path === dirname(path)) return [path];
  const stops = await stopsAlong(dirname(path), links);
  const parent = stops.pop() as string;
  const name = basename(path);
  const here = join(parent, name);
  const reading = onDirectory(parent, (top) => targetOf(top, name));
  const target = await unlessFails(reading, 'ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP');
  if (!target || links.left-- <= 0) return [...stops, here];
  return [...stops, here, ...(await stopsAlong(resolve(parent, target), links))];
}

async function linksIn(directory: string): Promise<string[]> {
  if (!realIfPresent(directory)) return [];
  const entries = await unlessFails(entriesOf(directory), 'EACCES');
  return entries?.flatMap(([name, type]) => (type === 'l' ? join(directory, name) : [])) ?? [];
}

/** Absolute paths: the hooks, the configuration with all that it includes, and where their links lead. */
export async function autoRunPaths(git: Git, workTree: string, reach: Reach): Promise<string[]> {
  const location = await locate(git, workTree, reach);
  if (!location) return [];
  const { hooksPath, files } = await Settings.read(git, location, workTree);
  const hooks = hooksPath ?? join(location.commonDir, 'hooks');
  const paths: string[] = [];
  for (const path of [hooks, ...(await linksIn(hooks)), ...files])
    paths.push(...(await stopsAlong(path)));
  return paths;
}
