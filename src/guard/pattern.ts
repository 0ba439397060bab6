// One segment of a rule, matched against one name.
import type picomatch from 'picomatch';
import { load } from '../native/addon.js';

// HFS+ skips these when it compares names.
const IGNORABLE = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;
const NOT_ASCII = /[^\0-\x7f]/;
const BEYOND_STARS = /[?[\]{}()!+@|\\]/;

/** One spelling for all the names that some file system takes to be the same. */
export function fold(name: string): string {
  if (!NOT_ASCII.test(name)) return name;
  const cased = name.replace(IGNORABLE, '').normalize('NFD').toLowerCase().toUpperCase();
  return cased.toLowerCase().replaceAll('ς', 'σ').normalize('NFC');
}

/** The source of a regular expression that matches just `text`. */
export function literally(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

function sourceOf(segment: string): string {
  // Most rules are names with a star at most, and loading picomatch takes longer than opening a root.
  if (!BEYOND_STARS.test(segment)) return `^${segment.split(/\*+/).map(literally).join('.*')}$`;
  const glob = load<typeof picomatch>('picomatch').makeRe(segment, {
    dot: true,
    nonegate: true,
    posix: true,
    windows: false,
  });
  // Names such as "(admin)" and "[id]" look like globs, and a rule that spells one out means it.
  return `^${literally(segment)}$|${glob.source}`;
}

export class Pattern {
  readonly #spellings: string[];
  readonly #loose: boolean;
  #expression: RegExp | undefined;

  /** A loose pattern ignores case and Unicode normal form. */
  constructor(
    readonly glob: string,
    loose: boolean,
  ) {
    this.#spellings = [...new Set(loose ? [glob, glob.normalize(), fold(glob)] : [glob])];
    this.#loose = loose;
    // This may need picomatch, which a sandbox in this process may not let a later call load.
    if (BEYOND_STARS.test(glob)) this.matches('');
  }

  /** The ASCII characters that a match can have first (0) or last (-1); undefined if any. */
  edge(at: 0 | -1): string | undefined {
    const edges = this.#spellings
      .map((spelling) => (BEYOND_STARS.test(spelling) ? '*' : (spelling.at(at) ?? '*')))
      .join('');
    return edges.includes('*') || NOT_ASCII.test(edges)
      ? undefined
      : edges.toLowerCase() + edges.toUpperCase();
  }

  matches(name: string): boolean {
    this.#expression ??= new RegExp(
      this.#spellings.map(sourceOf).join('|'),
      this.#loose ? 'is' : 's',
    );
    if (this.#expression.test(name)) return true;
    if (!this.#loose || !NOT_ASCII.test(name)) return false;
    // Folding can change a name's length, which "?" would notice, so the composed form is tried too.
    return this.#expression.test(fold(name)) || this.#expression.test(name.normalize());
  }
}

const ASCII = 128;

/** Clears nearly every name by its first and last character, before any pattern is tried. */
export class Prefilter {
  // Bit `i % 32` is set where pattern `i` may match. Index 128 stands for all that is not ASCII.
  readonly #first = new Int32Array(ASCII + 1);
  readonly #last = new Int32Array(ASCII + 1);

  constructor(patterns: readonly Pattern[]) {
    for (const [table, at] of [
      [this.#first, 0],
      [this.#last, -1],
    ] as const) {
      let anywhere = 0;
      for (const [i, pattern] of patterns.entries()) {
        const edge = pattern.edge(at);
        if (edge === undefined) anywhere |= 1 << i;
        for (const character of edge ?? '') (table[character.charCodeAt(0)] as number) |= 1 << i;
      }
      for (let code = 0; code < ASCII; code++) (table[code] as number) |= anywhere;
      table[ASCII] = -1;
    }
  }

  /** The patterns, as bits, that may match the name from `start` to `end` of `text`. */
  candidates(text: string, start: number, end: number): number {
    const first = this.#first[Math.min(text.charCodeAt(start), ASCII)] as number;
    return first & (this.#last[Math.min(text.charCodeAt(end - 1), ASCII)] as number);
  }
}
