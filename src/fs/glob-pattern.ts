// A pattern of fs.glob, as the lists of segments that its braces stand for.
import type picomatch from 'picomatch';
import { load } from '../native/addon.js';
import { wrongValue } from './argument-errors.js';

export const ANY_DEPTH = Symbol('**');

/** A plain name, a test of names, or `**`. */
export type GlobSegment = string | RegExp | typeof ANY_DEPTH;

export interface GlobPattern {
  /** The leading plain names, as a path. */
  start: string;
  segments: GlobSegment[];
  /** It ends in a slash, so only directories match. */
  slash: boolean;
}

const MOST_EXPANSIONS = 10_000;
const INNERMOST_CHOICE = /\{([^{}]*,[^{}]*)\}|\{(-?\d+)\.\.(-?\d+)\}/;
const MAGIC = /[*?[{]|[+@!]\(/;

function choicesOf([, list, first, last]: RegExpExecArray): string[] {
  if (list !== undefined) return list.split(',');
  const low = Math.min(Number(first), Number(last));
  const length = Math.min(Math.abs(Number(last) - Number(first)), MOST_EXPANSIONS) + 1;
  const width = /^0\d/.test(first as string) ? (first as string).length : 0;
  return Array.from({ length }, (_, i) => String(low + i).padStart(width, '0'));
}

// Braces may hold slashes, so they are expanded before a pattern is split.
function expand(pattern: string): string[] {
  const all = new Set([pattern]);
  const plain: string[] = [];
  for (const text of all) {
    const group = INNERMOST_CHOICE.exec(text);
    if (!group) plain.push(text);
    else for (const choice of choicesOf(group)) all.add(text.replace(group[0], () => choice));
    if (all.size > MOST_EXPANSIONS)
      throw wrongValue('pattern', pattern, `expands to more than ${MOST_EXPANSIONS} patterns`);
  }
  return plain;
}

function toSegment(text: string): GlobSegment {
  if (text === '**') return ANY_DEPTH;
  if (!MAGIC.test(text)) return text;
  const nocase = process.platform === 'win32' || process.platform === 'darwin';
  // Bare parentheses are plain characters to Node, and a group to picomatch.
  const escaped = /[*?+@!]\(/.test(text) ? text : text.replace(/[()|]/g, '\\$&');
  const { source } = load<typeof picomatch>('picomatch').makeRe(escaped, {
    dot: true,
    nonegate: true,
    posix: true,
    windows: false,
  });
  // A wildcard does not match a leading dot.
  return new RegExp(
    /^\.|^[*?+@]\((?:.*\|)?\./.test(text) ? source : `^(?!\\.)(?:${source})`,
    nocase ? 'is' : 's',
  );
}

export function parseGlob(pattern: string): GlobPattern[] {
  const { posix } = process.getBuiltinModule('node:path');
  // As in Node, a backslash separates names on every platform.
  return expand(pattern.replaceAll('\\', '/')).map((text) => {
    const names: string[] = [];
    for (const name of text.split('/')) {
      if (name === '..' && !['..', '**', undefined].includes(names.at(-1))) names.pop();
      else if (name !== '' && name !== '.') names.push(name);
    }
    const segments = names.map(toSegment);
    const magic = segments.findIndex((segment) => typeof segment !== 'string');
    const plain = segments.splice(0, magic < 0 ? segments.length : magic) as string[];
    return {
      start: posix.join(text.startsWith('/') ? '/' : '.', ...plain),
      segments,
      slash: text.endsWith('/'),
    };
  });
}
