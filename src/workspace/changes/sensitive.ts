// Files that run by themselves: when a directory is entered or opened, or at the next git command.
import { posix } from 'node:path';
import { plainName } from '../../git/names.js';
import { pathFrom, withSlashes } from '../../guard/spelling.js';
import { isAtOrBeneath } from '../../tree/entry.js';
import type { Leaf } from '../../tree/hash.js';
import type { Baseline } from '../inputs/baseline.js';
import { scopeOf } from '../manifest/manifest.js';

/** At any depth, with all that lies beneath them. docs/repositories.md has the same list. */
export const SENSITIVE: readonly string[] = [
  // Version control, and the managers of its hooks
  '.gitmodules',
  '.lfsconfig',
  '.husky',
  '.pre-commit-config.yaml',
  '{,.}lefthook{,-local}.*',
  '.hg',
  '.jj',
  '.sl',
  // Shells
  '.envrc',
  '{,.}mise{,.local}.toml',
  // Editors
  '.vscode/{tasks,settings,launch,mcp}.json',
  '*.code-workspace',
  '.devcontainer',
  '.devcontainer.json',
  '.idea',
  '.zed',
  '.dir-locals.el',
  '.exrc',
  '.nvim.lua',
  // Coding agents
  '.mcp.json',
  '.claude',
  '.codex',
  '.cursor',
  '.gemini',
  '.windsurf',
  '.opencode',
  'opencode.json{,c}',
  '.aider.conf.yml',
  '.github/hooks',
];

const MOST_LINKS = 40;
const listed = scopeOf({ deny: SENSITIVE });

type Link = Pick<Leaf, 'path' | 'target'>;

/** Whether a link of this name would decide what a listed name beneath it stands for. */
function leadsToListed(path: string): boolean {
  return listed.at(path).ruleMissingFrom(listed.unmatched) !== undefined;
}

/** Where in the input a link leads, by its spelling. */
function destinationOf(
  { path, target = '' }: Link,
  source: string | undefined,
): string | undefined {
  const inner = posix.isAbsolute(target)
    ? source && pathFrom(source, target)
    : posix.join(posix.dirname(path), target);
  if (inner === undefined || /^\.\.(?:\/|$)/.test(inner)) return undefined;
  return plainName(withSlashes(inner).replace(/^\.$|\/$/, ''));
}

/** `autoRun` is what git's configuration names, and `others` are leaves besides the baseline's. */
export function sensitiveIn(
  baseline: Baseline,
  autoRun: readonly string[],
  others: Iterable<Link | undefined>,
): (path: string, isLink: boolean) => boolean {
  const named = new Set(autoRun.map(plainName));
  // The input may itself be such a file or directory. Names further up say nothing about it.
  const { from: source = '', type } = baseline.pin;
  const top = listed.at(
    withSlashes(source)
      .split('/')
      .slice(type === 'file' ? -2 : -1)
      .join('/'),
  );
  const isSensitive = (spelled: string, isLink: boolean): boolean => {
    const path = plainName(spelled);
    if (top.at(path).denied || (isLink && leadsToListed(path))) return true;
    return [...named].some(
      (each) => isAtOrBeneath(path, each) || (isLink && isAtOrBeneath(each, path)),
    );
  };
  const links = [...baseline.links, ...others].filter(
    (each) => each?.target !== undefined,
  ) as Link[];
  for (let round = 0, size = -1; round < MOST_LINKS && named.size > size; round++) {
    size = named.size;
    for (const link of links) {
      const from = plainName(link.path);
      const to = isSensitive(from, true)
        ? destinationOf(link, baseline.pin.origin?.path)
        : undefined;
      if (to === undefined) continue;
      const beneath = [...named].filter((each) => each.startsWith(`${from}/`));
      for (const each of beneath) named.add(posix.join(to, each.slice(from.length + 1)));
      if (isSensitive(from, false) || leadsToListed(from)) named.add(to);
    }
  }
  return isSensitive;
}
