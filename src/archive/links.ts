// Where an archive's symlinks lead. Links that each stay inside can together lead out, so they are
// followed through the final tree: the whole archive, laid over what the destination holds.
import * as direct from '../guard/direct.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { Scope } from '../guard/scope.js';
import { parse } from '../guard/spelling.js';
import { breathe, type Task } from '../native/task.js';
import { LONGEST_TARGET, shown, unsafe } from './entry.js';
import { childOf, keyOf, type Node, type Plan } from './plan.js';

const MOST_LINKS = 40;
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
  readonly #onDisk = new Map<string, Node>();
  #steps = 0;

  constructor(
    readonly plan: Plan,
    readonly top: Guard,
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

  *#step(directory: Node, name: string): Task<Node | undefined> {
    const planned = directory.children?.get(keyOf(name));
    if (planned?.name === name || directory.taken !== 'directory') return planned;
    const existing = yield* this.#existing(directory, name);
    // A disk that ignores case has the planned entry under this spelling too.
    return planned?.taken && existing?.type !== 'symlink' ? planned : (existing ?? planned);
  }

  /** `origin` is the archive's link that is being judged. */
  *follow(link: Node, origin: Node, depth = 0): Task<End> {
    const known = this.#ends.get(link);
    if (known) return known;
    const refuse = (why: string): Error =>
      unsafe(origin.entry, `is a link to ${shown(origin.target)}, which ${why}`);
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
        const next = yield* this.#step(end.node, name);
        if (!next) end.missing = 1;
        else if (next.type !== 'symlink') end.node = next;
        else {
          const further = depth < MOST_LINKS && (yield* this.follow(next, origin, depth + 1));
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

/** Refuses a link that leaves the destination or gets round a rule. Gives those to directories. */
export function* checkLinks(plan: Plan, top: Guard, rootScope: Scope): Task<Set<Node>> {
  const follower = new Follower(plan, top);
  const toDirectories = new Set<Node>();
  for (const link of plan.symlinks) {
    const { node, missing, links } = yield* follower.follow(link, link);
    const target = missing === 0 ? node : undefined;
    if (target?.type === 'directory') toDirectories.add(link);
    const reached = target && links === 1 ? target.scope : Scope.free;
    const glob = link.scope.ruleMissingFrom(rootScope.unmatched, reached)?.glob;
    if (glob) throw unsafe(link.entry, `is a link that would get round the rule "${glob}"`, glob);
  }
  return toDirectories;
}
