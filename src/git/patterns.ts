// Restates the patterns of an ignore or attributes file for a directory further down.
import { IgnoreFiles } from './ignore-files.js';

function matchesName(pattern: string, name: string): boolean {
  const files = new IgnoreFiles();
  files.add('', `/${pattern}`);
  return files.ignores(name, true);
}

/** What is left of an anchored pattern's segments once they have matched `names`. */
function remainders(segments: readonly string[], names: readonly string[]): string[][] {
  const [segment, ...rest] = segments;
  const [name, ...deeper] = names;
  if (segment === undefined) return [];
  if (name === undefined) return [[...segments]];
  if (segment === '**') return [...remainders(segments, deeper), ...remainders(rest, names)];
  return matchesName(segment, name) ? remainders(rest, deeper) : [];
}

function patternsBelow(pattern: string, names: readonly string[]): string[] {
  const [, not = '', body = '', end = ''] = /^(!?)(.*?)(\/? *)$/s.exec(pattern) ?? [];
  if (!body.includes('/') || pattern.startsWith('#')) return [pattern];
  const segments = body.replace(/^\//, '').replace(/(?<=^|\/)(?:\*\*\/)+/g, '**/');
  return remainders(segments.split('/'), names).map((rest) => `${not}/${rest.join('/')}${end}`);
}

function linesOf(text: string): string[] {
  return text.replace(/^\uFEFF/, '').split(/\r?\n/);
}

/** An ignore file as it would have to read in the directory that is `names` below it. */
export function ignoresBelow(text: string, names: readonly string[]): string[] {
  return linesOf(text).flatMap((line) => (names.length ? patternsBelow(line, names) : line));
}

/** The same for an attributes file. */
export function attributesBelow(text: string, names: readonly string[]): string[] {
  return linesOf(text).flatMap((line) => {
    const [, pattern = '', attributes = ''] = /^\s*(\S*)(.*)$/s.exec(line) ?? [];
    return ignoresBelow(pattern, names).map((each) => each + attributes);
  });
}
