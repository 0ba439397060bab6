// Turns the options of a root into rules.
import { RootguardError } from '../errors.js';
import { arrayOf, oneOf, readOptions, STRING } from '../options.js';
import { ANY_DEPTH, type Segment, segmentsOf } from './glob.js';
import { Pattern } from './pattern.js';

/** What may be done with a file that has several hard links. */
export type HardLinks = 'allow' | 'read' | 'deny';

/** The rules of a root. Each glob covers all that lies beneath a match. */
export interface RootOptions {
  /** The only places that can be changed, anchored at the root. Default: everything. */
  writable?: readonly string[] | undefined;
  /** Can be read but not changed. Matches at any depth unless it starts with `/`. */
  readOnly?: readonly string[] | undefined;
  /** Cannot be read, changed or listed. Matches at any depth unless it starts with `/`. */
  deny?: readonly string[] | undefined;
  /** Files with several hard links: `'read'` (default) refuses changing them in place. */
  hardLinks?: HardLinks | undefined;
}

export type RuleKind = 'deny' | 'readOnly' | 'writable';

export interface Rule {
  kind: RuleKind;
  glob: string;
  /** All the globs of the option that it came from. */
  list: readonly string[];
  /** The first segment; none if the rule covers the root itself. */
  first: RuleSegment | undefined;
}

export type RuleSegment = Segment<{
  id: number;
  /** The kind of rule and all that is left of its glob, which is equal between roots too. */
  meaning: string;
  rule: Rule;
  pattern: Pattern;
}>;

const GLOBS = arrayOf(STRING, 'an array of globs, such as ["src", "*.md"]');
const OPTIONS = {
  writable: GLOBS,
  readOnly: GLOBS,
  deny: GLOBS,
  hardLinks: oneOf('read', 'allow', 'deny'),
};
/** From least to most strict. */
export const HARD_LINKS: readonly HardLinks[] = ['allow', 'read', 'deny'];

let segmentCount = 0;

function faultIn(glob: string, names: string[], root: string): string | undefined {
  if (glob.trim() === '') return 'is empty';
  if (glob !== glob.trim())
    return 'has white space at one end; write "[ ]" for a space that is meant';
  if (glob.includes('\0')) return 'holds a NUL character';
  if (/^!(?!\()/.test(glob))
    return 'is a negation, which rules do not have; write "\\!" for the character';
  if (names.includes('..')) return 'holds ".."';
  if (/\\[\w.]|\\$/.test(glob))
    return 'separates names with a backslash; rules use "/" on every platform';
  if (names.some((name) => /(?<!\\)(\{[^}]*|[?*+@!]\([^)]*)$/.test(name))) {
    return 'has a group that is not closed within one name; write one rule for each path';
  }
  if (root.lastIndexOf('/') > 0 && `${glob}/`.startsWith(`${root}/`)) {
    return `is an absolute path, but "/" in a rule means the root; write "${glob.slice(root.length) || '/'}"`;
  }
  if (/^[a-z]:\//i.test(glob)) return 'starts with a drive, but rules are relative to the root';
  return undefined;
}

/** `root` is the root's real path, with forward slashes. */
export function compileRule(
  kind: RuleKind,
  glob: string,
  list: readonly string[],
  root = '',
): Rule {
  const names = glob.split('/').filter((name) => name !== '' && name !== '.');
  const fault = faultIn(glob, names, root);
  if (fault) {
    const message = `The ${kind} rule ${JSON.stringify(glob)} ${fault}.`;
    throw new RootguardError('invalid_option', message, { key: kind, rule: glob });
  }
  const loose = kind !== 'writable';
  if (loose && !glob.startsWith('/')) names.unshift(ANY_DEPTH);

  const rule: Rule = { kind, glob, list, first: undefined };
  rule.first = segmentsOf(names, (name, i) => ({
    id: segmentCount++,
    meaning: `${kind}/${names.slice(names[i - 1] === ANY_DEPTH ? i - 1 : i).join('/')}`,
    rule,
    pattern: new Pattern(name, loose),
  }));
  return rule;
}

export interface Rules {
  rules: Rule[];
  /** The `writable` option, if one was given. */
  writable: readonly string[] | undefined;
  hardLinks: HardLinks | undefined;
}

export function compileRules(options: RootOptions | undefined, where: string, root: string): Rules {
  const given = readOptions(options, OPTIONS, where);
  const compiled: Rules = { rules: [], writable: undefined, hardLinks: given.hardLinks };
  for (const kind of ['deny', 'readOnly', 'writable'] as const) {
    if (!given[kind]) continue;
    const list = [...given[kind]];
    if (kind === 'writable') compiled.writable = list;
    for (const glob of list) compiled.rules.push(compileRule(kind, glob, list, root));
  }
  return compiled;
}
