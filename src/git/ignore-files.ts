// What a tree's ignore files ignore, decided as git would, without git and without the disk.
import ignore, { type Ignore } from 'ignore';
import { toBytes } from '../native/names.js';
import { lastNameOf, parentOf } from '../tree/entry.js';

/** The rules that hold in a directory: those of its own ignore file and of all above it. */
interface Rules {
  matcher: Ignore;
  /** The matcher tries every rule in turn, so it is asked only about names that these allow. */
  names: RegExp[];
  /** The same, for rules such as `logs/*.txt` that match many names in few directories. */
  directories: RegExp[];
}

interface Directory {
  isIgnored: boolean;
  rules: Rules;
  mayMatchAnyName: boolean;
}

// No path is longer, and a much longer rule is too large for a regular expression.
const LONGEST_RULE = 4096;
// A simple bracket expression or an escape. Either stands for one byte.
const ONE_BYTE = /\\[^/]|\[(?![!^]\])[^\][\\/]+\]/g;

/** One character for each byte, since git's `?` and brackets match bytes. */
function asBytes(text: string | Buffer): string {
  if (typeof text !== 'string') return text.toString('latin1');
  return /[^\0-\x7f]/.test(text) ? toBytes(text).toString('latin1') : text;
}

/** A rule of the ignore file in `directory`, as it would have to read at the top. */
function fromTop(line: string, directory: string): string {
  if (directory === '') return line;
  const not = line.startsWith('!') ? '!' : '';
  const pattern = line.slice(not.length);
  const isAnchored = /\/ *[^ ]/.test(pattern);
  const prefix = directory.replace(/[\\*?[\]]/g, '\\$&').replace(/[\r\n]/g, '?');
  return `${not}/${prefix}/${isAnchored ? pattern.replace(/^\//, '') : `**/${pattern}`}`;
}

/** An expression that every match of a glob passes, and that cannot backtrack: its longest part without `*`. */
function sieveFor(glob: string, isWholeName: boolean): string {
  const parts = glob.split('*');
  const longest = parts.reduce((most, part) => (part.length > most.length ? part : most));
  const source = longest.replace(/[$()+.\]^{|}]/g, '\\$&').replaceAll('?', '.');
  if (!isWholeName || source === '') return source;
  const at = parts.indexOf(longest);
  return (at === 0 ? '^' : '') + source + (at === parts.length - 1 ? '$' : '');
}

function anyOf(sieves: string[]): RegExp {
  // Under one `^`, these are tried once and not at every position of a name.
  const atStart = sieves.filter((sieve) => sieve.startsWith('^')).map((sieve) => sieve.slice(1));
  const others = sieves.filter((sieve) => !sieve.startsWith('^'));
  if (atStart.length > 0) others.push(`^(?:${atStart.join('|')})`);
  return new RegExp(others.join('|'), 's');
}

function extended(outer: Rules, text: string, directory: string): Rules {
  const lines = text
    .replace(/^\xef\xbb\xbf/, '')
    .split(/\r?\n|\r$/)
    .filter((line) => line.length <= LONGEST_RULE && !/^(?:#|!?\/? *$)/.test(line));
  const names: string[] = [];
  const directories: string[] = [];
  for (const line of lines) {
    const glob = line.replace(/^!/, '').replace(ONE_BYTE, '?');
    const parts = glob.replace(/(?<! ) +$/, '').split('/');
    const [last = '', ...above] = parts.filter(Boolean).reverse();
    const name = sieveFor(last, true);
    const place = sieveFor(above.join('*'), false);
    if (/[[\\]/.test(glob)) directories.push('');
    else if (name && !(place && last.includes('*'))) names.push(name);
    else directories.push(place);
  }
  const plus = (sieves: RegExp[], sources: string[]): RegExp[] =>
    sources.length > 0 ? [...sieves, anyOf(sources)] : sieves;
  return {
    matcher: newMatcher()
      .add(outer.matcher)
      .add(lines.map((line) => `${fromTop(line, directory)}\r\n`).join('')),
    names: plus(outer.names, names),
    directories: plus(outer.directories, directories),
  };
}

function newMatcher(): Ignore {
  return ignore({ ignorecase: false, allowRelativePaths: true });
}

/** Paths are clean, relative to the top of the tree, and have `/` between their names. */
export class IgnoreFiles {
  readonly #outermost: Rules;
  readonly #texts = new Map<string, string>();
  readonly #directories = new Map<string, Directory>();

  /** `excludes` are texts that rank below every ignore file, such as `info/exclude`, weakest first. */
  constructor(excludes: readonly (string | Buffer)[] = []) {
    const none: Rules = { matcher: newMatcher(), names: [], directories: [] };
    this.#outermost = excludes.reduce((rules, text) => extended(rules, asBytes(text), ''), none);
  }

  /** Takes the text of the ignore file in `directory`, which is `''` or `'.'` for the top. */
  add(directory: string, text: string | Buffer): void {
    const path = directory === '.' ? '' : asBytes(directory);
    this.#texts.set(path, asBytes(text));
    if (this.#directories.has(path)) this.#directories.clear();
  }

  /** Whether a rule ignores `path` or a directory above it. A link is no directory. */
  ignores(path: string, isDirectory: boolean): boolean {
    return this.#ignores(asBytes(path), isDirectory);
  }

  #ignores(path: string, isDirectory: boolean): boolean {
    const { isIgnored, rules, mayMatchAnyName } = this.#directory(parentOf(path));
    if (isIgnored) return true;
    const name = lastNameOf(path);
    if (!mayMatchAnyName && !rules.names.some((sieve) => sieve.test(name))) return false;
    return rules.matcher.ignores(isDirectory ? `${path}/` : path);
  }

  #directory(path: string): Directory {
    let directory = this.#directories.get(path);
    if (directory) return directory;
    const outer = path === '' ? this.#outermost : this.#directory(parentOf(path)).rules;
    const isIgnored = path !== '' && this.#ignores(path, true);
    const text = this.#texts.get(path);
    const rules = text && !isIgnored ? extended(outer, text, path) : outer;
    const mayMatchAnyName = rules.directories.some((sieve) => sieve.test(path));
    directory = { isIgnored, rules, mayMatchAnyName };
    this.#directories.set(path, directory);
    return directory;
  }
}
