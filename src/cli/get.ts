// rootguard get.

import { isUtf8 } from 'node:buffer';
import { basename, dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { hasCode } from '../errors.js';
import { writeAtomic } from '../files/write.js';
import { Guard } from '../guard/guard.js';
import { statIfPresent } from '../guard/metadata.js';
import type { Workspaces } from '../workspace/index.js';
import { isId } from '../workspace/manifest/manifest.js';
import type { Artifact } from '../workspace/types.js';
import type { Call } from './arguments.js';
import { Failure, usageError } from './exit.js';
import { suggestion, workspacesOf } from './state.js';
import { print, printJson, relay, some } from './terminal.js';
import { COMMON, type Commands } from './usage.js';

const LARGEST_IN_JSON = 64 * 1024 * 1024;

const namesOf = (artifacts: Artifact[]): string => some(artifacts.map(({ name }) => name));

async function findArtifacts(call: Call, workspaces: Workspaces): Promise<Artifact[]> {
  const [target, name] = call.args as [string, string?];
  if (!isId(target)) {
    if (name) throw usageError('A ref names one file already. To save it, use --output.');
    return [await workspaces.stat(target)];
  }
  const { status, delivery } = await workspaces.get(target);
  const artifacts = delivery?.artifacts ?? [];
  if (artifacts.length === 0) {
    const advice = `Look: ${suggestion(call, ['show', target])}`;
    throw new Failure('not_found', `${target} has delivered no file; its status is ${status}.`, [
      advice,
    ]);
  }
  const found = artifacts.filter((artifact) => name === undefined || artifact.name === name);
  if (found.length > 0) return found;
  throw new Failure('not_found', `${target} delivered no "${name}". It has: ${namesOf(artifacts)}`);
}

/** Opens the nearest existing directory at or above `path`, and gives the rest of the path as names. */
function openNearest(path: string): [Guard, string[]] {
  try {
    return [Guard.open(path, undefined), []];
  } catch (error) {
    if (!hasCode(error, 'ENOENT', 'ENOTDIR') || dirname(path) === path) throw error;
    const [guard, names] = openNearest(dirname(path));
    return [guard, [...names, basename(path)]];
  }
}

/** Saves the artifacts at --output, and gives their paths. */
async function save(call: Call, workspaces: Workspaces, artifacts: Artifact[]): Promise<string[]> {
  const output = call.one('output') as string;
  const [guard, names] = openNearest(resolve(output));
  const isWholeRun = isId(call.args[0]) && call.args.length === 1;
  const isDirectory = isWholeRun || names.length === 0 || /[\\/]$/.test(output);
  const copies = artifacts.map((artifact) => {
    const inside = isDirectory ? [isWholeRun ? artifact.name : basename(artifact.name)] : [];
    return { ...artifact, path: [...names, ...inside].join('/'), shown: join(output, ...inside) };
  });
  const ifVersion = call.has('force') ? undefined : null;
  try {
    for (const { path, shown } of ifVersion === null ? copies : []) {
      if (await guard.async(statIfPresent(guard, path, { noFollow: true })))
        throw new Failure('EEXIST', `${shown} exists, so nothing was saved. --force replaces it.`);
    }
    for (const { path, ref, executable } of copies) {
      const mode = executable ? 0o777 : 0o666;
      await guard.async(writeAtomic(guard, path, workspaces.stream(ref), { ifVersion, mode }));
    }
  } finally {
    guard.close();
  }
  return copies.map(({ shown }) => shown);
}

async function withContent(workspaces: Workspaces, artifact: Artifact): Promise<object> {
  if (artifact.size > LARGEST_IN_JSON)
    throw usageError(`${artifact.name} is too large to print as JSON. Save it with --output.`);
  const bytes = await workspaces.read(artifact.ref);
  const encoding = isUtf8(bytes) ? 'utf8' : 'base64';
  return { ...artifact, encoding, content: bytes.toString(encoding) };
}

async function get(call: Call): Promise<void> {
  const workspaces = workspacesOf(call);
  const artifacts = await findArtifacts(call, workspaces);
  const [first] = artifacts as [Artifact];
  if (call.has('output') && call.one('output') !== '-') {
    const paths = await save(call, workspaces, artifacts);
    if (!call.has('json')) print(paths);
    else
      printJson(
        artifacts.map((artifact, i) => ({ ...artifact, path: resolve(paths[i] as string) })),
      );
  } else if (artifacts.length > 1) {
    const advice = `Name one, or save them all: ${suggestion(call, ['get', call.args[0] as string, '-o', 'DIR'])}`;
    throw usageError(`${call.args[0]} delivered several files: ${namesOf(artifacts)}`, advice);
  } else if (call.has('json')) printJson(await withContent(workspaces, first));
  else if (process.stdout.isTTY) await relay(workspaces.stream(first.ref), process.stdout);
  else await pipeline(workspaces.stream(first.ref), process.stdout, { end: false });
}

export const commands: Commands = {
  get: {
    takes: ['REF|ID', '[NAME]'],
    details: [
      'Takes a ref, or a run and the name of one of its files. A run alone stands for all of its',
      'files, and --output is then a directory. Hashes are checked.',
    ],
    options: {
      output: { value: 'PATH', short: 'o', help: 'Save it there instead of printing it' },
      force: { short: 'f', help: 'Replace files that exist' },
      ...COMMON,
    },
    run: get,
  },
};
