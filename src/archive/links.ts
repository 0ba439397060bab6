// Where an archive's symlinks lead. Links that each stay inside can together lead out, so they are
// followed through the final tree: the whole archive, laid over what the destination holds.

import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { Scope } from '../guard/scope.js';
import { parse } from '../guard/spelling.js';
import { breathe, type Task } from '../native/task.js';
import { LONGEST_TARGET, shown, unsafe } from './entry.js';
import { childOf, looseKey, type Node, type Plan } from './plan.js';
import type { Skipper } from './skip.js';

const MOST_LINKS = 40;
const MOST_ROUNDS = 8;
const NAMES_PER_BREATH = 20_000;

/** Where a link ends. */
interface End {
  /** The last entry on the way that exists. A loop has none. */
  node: Node | undefined;
  /** How many missing names lie beyond it. They count as directories, which they may become. */
  missing: number;
  links: number;
}

const LOOP: End = { node: undefined, missing: 0, links: 0 };

class Follower {
  readonly #ends = new Map<Node, End>();
  /** Why each link that was being followed when one was refused is unsafe too. */
  readonly #refused = new Map<Node, string>();
  readonly #byLooseKey = new Map<Node, Map<string, Node[]>>();
  readonly #onDisk = new Map<string, Node>();
  #steps = 0;
  /** Whether any name was found under another spelling. */
  hasMatchedLoosely = false;

  /** A loose follower finds names as a disk would that ignores case and Unicode form. */
  constructor(
    readonly plan: Plan,
    readonly top: Guard,
    readonly isLoose: boolean,
  ) {}

  *#existing(directory: Node, name: string): Task<Node | undefined> {
    const node = childOf(directory, name, 'directory', '');
    const known = this.#onDisk.get(node.path);
    if (known || node.scope.denied) return known;
    const found = yield* direct.stat(this.top, node.path, { noFollow: true }).attempt();
    if (failed(found)) return undefined;
    if (found.isDirectory()) node.taken = 'directory';
    else {
      const target = yield* direct.readlink(this.top, node.path).attempt();
      node.type = failed(target) ? 'file' : 'symlink';
      if (!failed(target)) node.target = target;
    }
    this.#onDisk.set(node.path, node);
    return node;
  }

  /** The planned entries that `name` could stand for. */
  #planned(directory: Node, name: string): Node[] {
    let index = this.#byLooseKey.get(directory);
    if (!index) {
      index = new Map();
      for (const child of directory.children?.values() ?? []) {
        const key = looseKey(child.name);
        if (!index.get(key)?.push(child)) index.set(key, [child]);
      }
      this.#byLooseKey.set(directory, index);
    }
    const exact = directory.children?.get(name);
    if (exact?.name === name) return [exact];
    const alike = index.get(looseKey(name)) ?? [];
    if (!this.isLoose) return alike.filter((child) => child.name === name);
    this.hasMatchedLoosely ||= alike.some((child) => child.name !== name);
    return alike;
  }

  *#step(directory: Node, name: string, planned: Node | undefined): Task<Node | undefined> {
    if (planned?.name === name || directory.taken !== 'directory') return planned;
    const existing = yield* this.#existing(directory, name);
    // A disk that ignores case has the planned entry under this spelling too.
    return planned?.taken && existing?.type !== 'symlink' ? planned : (existing ?? planned);
  }

  /** `chain` is the links that are being followed, from the archive's link that is being judged. */
  *follow(link: Node, chain: Node[] = [link]): Task<End> {
    const origin = chain[0] as Node;
    const refuse = (why: string): Error => {
      for (const each of chain) this.#refused.set(each, why);
      return unsafe(origin.entry, `is a link to ${shown(origin.target)}, which ${why}`);
    };
    const reason = this.#refused.get(link);
    if (reason) throw refuse(reason);
    const known = this.#ends.get(link);
    if (known) return known;
    const { absolute, names, invalid } = parse(link.target);
    if (invalid || link.target === '' || link.target.length > LONGEST_TARGET)
      throw refuse('is no usable path');
    if (absolute) throw refuse('leads outside the destination');

    this.#ends.set(link, LOOP);
    let end: End = { node: link.parent, missing: 0, links: 1 };
    for (const name of names) {
      if (++this.#steps % NAMES_PER_BREATH === 0) yield* breathe();
      if (!end.node || name === '' || name === '.') continue;
      if (end.missing > 0) end.missing += name === '..' ? -1 : 1;
      else if (name === '..') {
        if (end.node === this.plan.dest) throw refuse('leads outside the destination');
        end.node = end.node.parent;
      } else {
        const planned = this.#planned(end.node, name);
        if (planned.length > 1) throw refuse(`spells ${shown(name)} like several entries`);
        const next = yield* this.#step(end.node, name, planned[0]);
        if (!next) end.missing = 1;
        else if (next.type !== 'symlink') end.node = next;
        else {
          const further =
            chain.length <= MOST_LINKS && (yield* this.follow(next, [...chain, next]));
          if (!further || end.links + further.links > MOST_LINKS)
            throw refuse(`takes more than ${MOST_LINKS} links to follow`);
          end = { ...further, links: end.links + further.links };
        }
      }
    }
    this.#ends.set(link, end);
    return end;
  }
}

/** Gives whether the link leads to a directory. */
function* checkLink(follower: Follower, link: Node, rootScope: Scope): Task<boolean> {
  const { node, missing, links } = yield* follower.follow(link);
  const target = missing === 0 ? node : undefined;
  const reached = target && links === 1 ? target.scope : Scope.free;
  const glob = link.scope.ruleMissingFrom(rootScope.unmatched, reached)?.glob;
  if (glob) throw unsafe(link.entry, `is a link that would get round the rule "${glob}"`, glob);
  return target?.type === 'directory';
}

/** Refuses or skips each link that leaves the destination or gets round a rule. Gives those to directories. */
export function* checkLinks(
  plan: Plan,
  top: Guard,
  rootScope: Scope,
  skipper: Skipper,
): Task<Set<Node>> {
  // Without a skipped link the others may lead elsewhere, so they are all judged again.
  for (let round = 1; ; round++) {
    const loose = new Follower(plan, top, true);
    const exact = new Follower(plan, top, false);
    const toDirectories = new Set<Node>();
    const unsafeLinks: Node[] = [];
    for (const link of plan.symlinks) {
      try {
        if (yield* checkLink(loose, link, rootScope)) toDirectories.add(link);
        // Disks differ in which spellings they take to be the same, so it must be safe both ways.
        if (loose.hasMatchedLoosely) yield* checkLink(exact, link, rootScope);
      } catch (error) {
        if (!skipper.skips(error) || round > MOST_ROUNDS) throw error;
        unsafeLinks.push(link);
      }
    }
    if (unsafeLinks.length === 0) return toDirectories;
    for (const link of unsafeLinks) skipper.remove(link);
  }
}
