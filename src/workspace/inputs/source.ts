// The file or directory that an input comes from.
import { basename, dirname, sep } from 'node:path';
import { hasCode } from '../../errors.js';
import { Guard } from '../../guard/guard.js';
import type { Scope } from '../../guard/scope.js';
import { pathFrom } from '../../guard/spelling.js';
import { realPathOf } from '../../guard/trusted.js';
import type { EntryFilter } from '../../tree/survey.js';
import { invalidManifest } from '../manifest/schema.js';

export interface SourceTree {
  /** On the directory itself, or on a file's parent. */
  guard: Guard;
  /** "" for a directory, and otherwise the file's name. */
  path: string;
  /** Whether a path lies in the workspaces directory or the store. */
  isOurs(path: string): boolean;
}

/** The rules for an input, which lies at inputs/NAME and may lie at work/NAME. */
export function scopeOfInput(run: Scope, name: string): Scope {
  return run.at(`inputs/${name}`).and(run.at(`work/${name}`));
}

/** Whether an entry of `source` may be copied into the run. */
export function admittedBy(run: Scope, name: string, source: SourceTree): EntryFilter {
  const scope = scopeOfInput(run, name);
  return ({ path }) => !scope.at(path).denied && !source.isOurs(path);
}

/** `from` is trusted, so a link there is followed. `hidden` are real paths. */
export async function withSource<T>(
  name: string,
  from: string,
  hidden: readonly string[],
  work: (source: SourceTree) => Promise<T>,
): Promise<T> {
  const { real } = realPathOf(from);
  if (hidden.includes(real))
    throw invalidManifest(`inputs.${name}.from`, 'is the workspaces directory or its store');
  const within = hidden
    .flatMap((path) => pathFrom(real, path) ?? [])
    .map((path) => `${path.replaceAll(sep, '/')}/`);
  const isOurs = (path: string): boolean => within.some((top) => `${path}/`.startsWith(top));
  let source: SourceTree;
  try {
    source = { guard: Guard.open(real, null), path: '', isOurs };
  } catch (error) {
    if (!hasCode(error, 'ENOTDIR')) throw error;
    source = { guard: Guard.open(dirname(real), null), path: basename(real), isOurs };
  }
  try {
    return await work(source);
  } finally {
    source.guard.close();
  }
}
