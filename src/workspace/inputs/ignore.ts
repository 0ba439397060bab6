// What an input's `ignore` names. It is settled at pinning, so an agent cannot widen it.
import type ignore from 'ignore';
import { directoriesAbove, parentOf } from '../../files/place.js';
import { LARGEST_READ } from '../../guard/contents.js';
import type { Guard } from '../../guard/guard.js';
import { load } from '../../native/addon.js';
import { fromBytes, toNative } from '../../native/names.js';
import { Op, type Result } from '../../native/table.js';
import type { Task } from '../../native/task.js';
import { hasFailed } from '../../tree/each.js';
import type { Measured } from '../../tree/hash.js';
import type { EntryFilter } from '../../tree/survey.js';
import { coverOf } from '../manifest/manifest.js';
import type { PinnedInput } from '../manifest/types.js';
import { trackedIn } from './git-index.js';

export type Ignoring = Pick<PinnedInput, 'ignore' | 'gitignore' | 'tracked'>;

const IN_GIT = /(?:^|\/)\.git(?:\/|$)/;

export function isInGit(path: string): boolean {
  return IN_GIT.test(path);
}

function matcherOf(lines: readonly string[]): ignore.Ignore {
  return load<typeof ignore>('ignore')({ ignorecase: false, allowRelativePaths: true }).add(lines);
}

export function ignoredBy({ ignore, gitignore = [], tracked = [] }: Ignoring): EntryFilter {
  if (ignore === undefined) return () => false;
  if (ignore !== 'git') {
    const covers = coverOf(ignore.map((glob) => (glob.startsWith('/') ? glob : `**/${glob}`)));
    return ({ path }) => covers(path);
  }
  const matcher = matcherOf(gitignore);
  const excepted = new Set([...tracked, ...directoriesAbove(tracked)]);
  return ({ path, type }) =>
    !excepted.has(path) &&
    // A repository goes where the directory that holds it goes, and no rule applies within it.
    (isInGit(path)
      ? path.search(IN_GIT) > 0 && matcher.ignores(`${path.slice(0, path.search(IN_GIT))}/`)
      : matcher.ignores(type === 'd' ? `${path}/` : path));
}

/** The lines of an ignore file in `directory`, as they would have to read at the top. */
function fromTop(text: string, directory: string): string[] {
  const lines = text
    .replace(/^\uFEFF/, '')
    .split(/\r?\n/)
    .filter((line) => !/^(?:#|!?\/? *$)/.test(line));
  if (directory === '.') return lines;
  const prefix = `/${directory.replace(/[\\*?[\]]/g, '\\$&')}/`;
  return lines.map((line) => {
    const not = line.startsWith('!') ? '!' : '';
    const pattern = line.slice(not.length);
    const isAnchored = pattern.trimEnd().slice(0, -1).includes('/');
    return not + prefix + (isAnchored ? pattern.replace(/^\//, '') : `**/${pattern}`);
  });
}

/** Like git, this follows no link to a file and does without one that it cannot read. */
function* bytesAt(top: Guard, path: string): Task<Buffer> {
  const result: Result = yield [Op.readFile, top.handle, toNative(path), 0, LARGEST_READ];
  return hasFailed(result) ? Buffer.alloc(0) : (result as Buffer);
}

/** Reads what git would ignore among `entries`, which come parents first. */
export function* readGitIgnores(top: Guard, entries: readonly Measured[]): Task<Ignoring> {
  const gitignore = fromTop(fromBytes(yield* bytesAt(top, '.git/info/exclude')), '.');
  const matcher = matcherOf(gitignore);
  for (const { path } of entries) {
    if ((path !== '.gitignore' && !path.endsWith('/.gitignore')) || isInGit(path)) continue;
    const directory = parentOf(path);
    if (directory !== '.' && matcher.ignores(`${directory}/`)) continue;
    const lines = fromTop(fromBytes(yield* bytesAt(top, path)), directory);
    matcher.add(lines);
    for (const line of lines) gitignore.push(line);
  }
  const indexed = new Set(trackedIn(yield* bytesAt(top, '.git/index')));
  const tracked = entries
    .filter(({ path, type }) => type !== 'd' && indexed.has(path) && matcher.ignores(path))
    .map(({ path }) => path);
  return { ignore: 'git', gitignore, tracked };
}
