// Finds the program that a user named, so that it can run even where no known manager installed it.
import { delimiter, dirname, isAbsolute, resolve } from 'node:path';
import { isWithin } from '../guard/spelling.js';
import { writableAbove } from '../sandbox/grants.js';
import { mountOf } from '../sandbox/host.js';

/** The file that `name` stands for, unless it is a relative path or there is none. */
export function findProgram(name: string): string | undefined {
  const directories = (process.env.PATH ?? '').split(delimiter).filter(isAbsolute);
  const candidates = name.includes('/')
    ? [name].filter(isAbsolute)
    : [...directories, dirname(process.execPath)].map((directory) => resolve(directory, name));
  return candidates.find((each) => mountOf(each, 'read')?.isDirectory === false);
}

/**
 * The paths that commands must be able to read to run `name`: its file and, for a package of npm's,
 * the packages beside it. What lies in `project` is there already, and a command may have made it.
 */
export function pathsOfProgram(name: string, project: string): string[] {
  const path = findProgram(name);
  const real = path && mountOf(path, 'read')?.path;
  if (!path || !real || /^\/(?:usr|s?bin|nix)\//.test(real)) return [];
  const folder = mountOf(resolve(path, '..'), 'read')?.path ?? path;
  if ([path, folder, real].some((each) => isWithin(each, project) || writableAbove(each)))
    return [];
  return [path, ...(/^.*?\/node_modules(?=\/)/.exec(real) ?? [])];
}
