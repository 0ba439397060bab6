import { beneath } from './glob.js';
import { Prefilter } from './pattern.js';
import type { Rule, RuleSegment as Segment } from './rules.js';

type Writable = readonly string[];

interface Facts {
  segments: readonly Segment[];
  denied: Rule | undefined;
  readOnly: Rule | undefined;
  ungranted: readonly Writable[];
}

const MOST_REMEMBERED = 256;

const listIds = new WeakMap<Writable, number>();
let listCount = 0;

function idOf(list: Writable): number {
  if (!listIds.has(list)) listIds.set(list, listCount++);
  return listIds.get(list) as number;
}

/** Adds what follows from `rule` having matched in full. */
function apply(facts: Facts, rule: Rule): void {
  if (rule.kind === 'deny') facts.denied ??= rule;
  else if (rule.kind === 'readOnly') facts.readOnly ??= rule;
  else facts.ungranted = facts.ungranted.filter((list) => list !== rule.list);
}

/**
 * What the rules say of one path and of all that could lie beneath it: a state of the automaton
 * that the rules form. It depends on names alone, so remembering it can never go stale.
 */
export class Scope {
  /** The rule that hides this path. */
  readonly denied: Rule | undefined;
  /** The rule that keeps it from changing. */
  readonly readOnly: Rule | undefined;
  /** The `writable` lists, of this root and those it narrows, that do not cover it. */
  readonly ungranted: readonly Writable[];
  readonly isWritable: boolean;
  readonly #segments: readonly Segment[];
  readonly #family: Map<string, Scope>;
  /** Names that the prefilter did not clear. */
  readonly #children = new Map<string, Scope>();
  #prefilter: Prefilter | undefined;
  #unmatched: Scope | undefined;

  private constructor(facts: Facts, family: Map<string, Scope>) {
    this.denied = facts.denied;
    this.readOnly = facts.readOnly;
    this.ungranted = facts.ungranted;
    this.isWritable = !facts.denied && !facts.readOnly && facts.ungranted.length === 0;
    this.#segments = facts.segments;
    this.#family = family;
  }

  /** No rules at all. */
  static readonly free = this.#intern(
    { segments: [], denied: undefined, readOnly: undefined, ungranted: [] },
    new Map(),
  );

  static #intern(facts: Facts, family: Map<string, Scope>): Scope {
    const { denied, readOnly } = facts;
    const ungranted = [...new Set(facts.ungranted)];
    const matters = ({ test: { rule } }: Segment): boolean =>
      !denied &&
      (rule.kind === 'deny' ||
        (!readOnly && (rule.kind === 'readOnly' || ungranted.includes(rule.list))));
    const segments = [...new Set(facts.segments)]
      .filter(matters)
      .sort((a, b) => a.test.id - b.test.id);
    const verdict = denied ?? readOnly;
    const key = `${segments.map(({ test }) => test.id)} ${ungranted.map(idOf).sort()} ${verdict?.kind} ${verdict?.glob}`;
    let scope = family.get(key);
    if (!scope) {
      scope = new Scope({ segments, denied, readOnly, ungranted }, family);
      family.set(key, scope);
    }
    return scope;
  }

  #facts(segments: Segment[]): Facts & { segments: Segment[] } {
    return { segments, denied: this.denied, readOnly: this.readOnly, ungranted: this.ungranted };
  }

  /** The scope of a root at this path that has these rules as well. */
  narrow(rules: readonly Rule[], writable?: Writable): Scope {
    const facts = this.#facts([...this.#segments]);
    if (writable) facts.ungranted = [...facts.ungranted, writable];
    for (const rule of rules) {
      if (rule.first) facts.segments.push(rule.first);
      else apply(facts, rule);
    }
    return Scope.#intern(facts, new Map());
  }

  child(name: string): Scope {
    return this.#childIn(name, 0, name.length);
  }

  #childIn(text: string, start: number, end: number): Scope {
    this.#prefilter ??= new Prefilter(this.#segments.map(({ test }) => test.pattern));
    const candidates = this.#prefilter.candidates(text, start, end);
    if (candidates === 0) return this.unmatched;
    const name = text.slice(start, end);
    let scope = this.#children.get(name);
    if (!scope) {
      const matched = this.#segments.filter(
        ({ test }, i) => candidates & (1 << i) && test.pattern.matches(name),
      );
      scope = matched.length === 0 ? this.unmatched : this.#after(matched);
      if (this.#children.size === MOST_REMEMBERED) this.#children.clear();
      this.#children.set(name, scope);
    }
    return scope;
  }

  /** The globs, each of one name, that the rules wait for here. With none, all beneath is alike. */
  get awaited(): string[] {
    return this.#segments.map(({ test }) => test.pattern.glob);
  }

  /** The scope of a child that no rule names. */
  get unmatched(): Scope {
    this.#unmatched ??= this.#after([]);
    return this.#unmatched;
  }

  #after(matched: readonly Segment[]): Scope {
    const facts = this.#facts(beneath(this.#segments, matched));
    for (const { test, next } of matched) if (!next) apply(facts, test.rule);
    return Scope.#intern(facts, this.#family);
  }

  /** The scope of a clean relative path. */
  at(path: string): Scope {
    let scope: Scope = this;
    for (let start = 0; scope.#segments.length > 0 && start < path.length; ) {
      const slash = path.indexOf('/', start);
      const end = slash < 0 ? path.length : slash;
      if (end - start > 1 || path[start] !== '.') scope = scope.#childIn(path, start, end);
      start = end + 1;
    }
    return scope;
  }

  /** The scope of an entry that two paths lead to: it is under the rules of both. */
  and(other: Scope): Scope {
    if (other === this) return this;
    const facts = this.#facts([...this.#segments, ...other.#segments]);
    facts.denied ??= other.denied;
    facts.readOnly ??= other.readOnly;
    facts.ungranted = [...facts.ungranted, ...other.ungranted];
    return Scope.#intern(facts, this.#family);
  }

  /** A rule that protects something beneath this path, but not the same entry beneath any of `others`. */
  ruleMissingFrom(...others: Scope[]): Rule | undefined {
    const theirs = others.flatMap((other) => other.#segments.map(({ test }) => test.meaning));
    return this.#segments.find(
      ({ test: { rule, meaning } }) => rule.kind !== 'writable' && !theirs.includes(meaning),
    )?.test.rule;
  }
}
