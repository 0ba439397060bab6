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

function literally(text: string): string {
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
  /** Matches every ASCII name that this pattern does when case is ignored, and perhaps more. */
  readonly sieve: string;
  readonly #expression: RegExp;
  readonly #loose: boolean;

  /** A loose pattern ignores case and Unicode normal form. */
  constructor(segment: string, loose: boolean) {
    const spellings = new Set(loose ? [segment, segment.normalize(), fold(segment)] : [segment]);
    const source = [...spellings].map(sourceOf).join('|');
    this.#expression = new RegExp(source, loose ? 'is' : 's');
    this.#loose = loose;
    // Ignoring case makes a negation match less.
    this.sieve = !loose && /[!^]/.test(segment) ? '' : source;
  }

  matches(name: string): boolean {
    if (this.#expression.test(name)) return true;
    // Folding can change a name's length, which "?" would notice, so the composed form is tried too.
    return (
      this.#loose && (this.#expression.test(fold(name)) || this.#expression.test(name.normalize()))
    );
  }
}
