// Where an archive's symlinks lead. Links that each stay inside can together lead out, so they are
// followed through the final tree: the whole archive, laid over what the destination holds.
import type { Guard } from '../guard/guard.js';
import { Scope } from '../guard/scope.js';
import { parse } from '../guard/spelling.js';
import { fromBytes, toNative } from '../native/names.js';
import { Flag, Op, type Result } from '../native/table.js';
import { breathe, type Task } from '../native/task.js';
import { hasFailed } from '../tree/each.js';
import { shown, unsafe } from './entry.js';
import { childOf, keyOf, type Node, type Plan } from './plan.js';

const MOST_LINKS = 40;
const LONGEST_TARGET = 4095;
const NAMES_PER_BREATH = 20_000;

/** Where a link ends, which is nowhere for a loop, and how many links that takes. */
interface End {
  node: Node | undefined;
  links: number;
}

const LOOP: End = { node: undefined, links: 0 };

class Follower {
  readonly #ends = new Map<Node, End>();
  #steps = 0;

  constructor(
    readonly plan: Plan,
    readonly top: Guard,
  ) {}

  /** A name that does not exist is taken for a directory, which it may become. */
  *#step(directory: Node, name: string): Task<Node> {
    if (++this.#steps % NAMES_PER_BREATH === 0) yield* breathe();
    const planned = directory.children?.get(keyOf(name));
    if (planned?.name === name) return planned;
    const node = childOf(directory, name, 'directory', '');
    if (directory.taken !== 'directory' || node.scope.denied) return planned ?? node;
    const path = toNative(node.path);
    const says: Result = yield [Op.readlink, this.top.handle, path, Flag.Text];
    if (!hasFailed(says))
      return { ...node, type: 'symlink', target: fromBytes(says as string | Buffer) };
    if ((yield [Op.stat, this.top.handle, path, Flag.Itself]) !== 0) return planned ?? node;
    // A disk that ignores case has the planned directory under this spelling too.
    return planned?.taken ? planned : { ...node, taken: 'directory' };
  }

  /** `origin` is the archive's link that is being judged. */
  *follow(link: Node, origin: Node, depth = 0): Task<End> {
    const known = this.#ends.get(link);
    if (known) return known;
    const refuse = (why: string): Error =>
      unsafe(origin.entry, `is a link to ${shown(origin.target)}, which ${why}`);
    if (depth > MOST_LINKS) throw refuse(`takes more than ${MOST_LINKS} links to follow`);
    const { absolute, names, invalid } = parse(link.target);
    if (invalid || link.target === '' || link.target.length > LONGEST_TARGET)
      throw refuse('is no usable path');
    if (absolute) throw refuse('leads outside the destination');

    // Links found on the disk are new objects at each step, and only `depth` ends their loops.
    if (link.entry) this.#ends.set(link, LOOP);
    let node = link.parent;
    let links = 1;
    for (const name of names) {
      if (!node || name === '' || name === '.') continue;
      if (name === '..' && node === this.plan.dest) throw refuse('leads outside the destination');
      node = name === '..' ? node.parent : yield* this.#step(node, name);
      if (node?.type !== 'symlink') continue;
      const further: End = yield* this.follow(node, origin, depth + 1);
      node = further.node;
      links += further.links;
      if (links > MOST_LINKS) throw refuse(`takes more than ${MOST_LINKS} links to follow`);
    }
    if (link.entry) this.#ends.set(link, { node, links });
    return { node, links };
  }
}

/** Refuses a link that leaves the destination or gets round a rule. Gives those to directories. */
export function* checkLinks(plan: Plan, top: Guard, rootScope: Scope): Task<Set<Node>> {
  const follower = new Follower(plan, top);
  const toDirectories = new Set<Node>();
  for (const link of plan.symlinks) {
    const { node, links } = yield* follower.follow(link, link);
    if (node?.type === 'directory' && (node.entry || node.taken)) toDirectories.add(link);
    const reached = node && links === 1 ? node.scope : Scope.free;
    const glob = link.scope.ruleMissingFrom(rootScope.unmatched, reached)?.glob;
    if (glob) throw unsafe(link.entry, `is a link that would get round the rule "${glob}"`, glob);
  }
  return toDirectories;
}
