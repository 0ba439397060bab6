// The tree that an archive describes. Every name is judged here, before anything is made for it.
import { fold } from '../guard/pattern.js';
import type { Scope } from '../guard/scope.js';
import { parse, withSlashes } from '../guard/spelling.js';
import { corrupt, type Entry, shown, tooLarge, unsafe } from './entry.js';

const LONGEST_NAME = 4096;
const MOST_NAME_BYTES = 128 * 1024 * 1024;
const FEWEST_IMPLIED = 10_000;

export interface Node {
  name: string;
  /** Clean, from the directory that the tree is published into. */
  path: string;
  parent: Node | undefined;
  type: 'file' | 'directory' | 'symlink';
  scope: Scope;
  /** The archive's name for it, or for the first entry beneath it. */
  entry: string;
  /** A directory's entries, by name, or by its `looseKey` on a disk that ignores case. */
  children: Map<string, Node> | undefined;
  /** What a symlink says. */
  target: string;
  /** What was last seen in its place. */
  taken: 'directory' | 'other' | undefined;
}

/** One spelling for all the names that some disk takes to be the same. */
export function looseKey(name: string): string {
  return fold(name).toLowerCase();
}

export function childOf(parent: Node, name: string, type: Node['type'], entry: string): Node {
  return {
    name,
    path: parent.path === '' ? name : `${parent.path}/${name}`,
    parent,
    type,
    scope: parent.scope.child(name),
    entry,
    children: type === 'directory' ? new Map() : undefined,
    target: '',
    taken: undefined,
  };
}

interface PlanOptions {
  strip: number;
  maxEntries: number;
  /** Whether the disk takes names that differ only in case to be the same. */
  ignoresCase: boolean;
}

export class Plan {
  /** The nearest directory that exists. */
  readonly top: Node;
  /** The destination, which is `top` or lies beneath it. */
  readonly dest: Node;
  /** Parents first. */
  readonly directories: Node[] = [];
  readonly symlinks = new Set<Node>();
  #entries = 0;
  #implied = 0;
  #nameBytes = 0;

  /** `missing` leads from the top to the destination, whose rules are `scope`. */
  constructor(
    missing: string[],
    scope: Scope,
    readonly options: PlanOptions,
  ) {
    const nothing = { path: '', scope } as Node;
    this.top = { ...childOf(nothing, '', 'directory', '.'), parent: undefined, taken: 'directory' };
    this.dest = missing.reduce(
      (parent, name) => this.#make(parent, name, 'directory', '.'),
      this.top,
    );
    this.dest.scope = scope;
  }

  /** The names beneath the destination that `path`, the name or target of `entry`, stands for. */
  namesOf(path: string, entry: string): string[] {
    const its = path === entry ? 'has' : 'is a hard link to';
    if (path.length > LONGEST_NAME) throw unsafe(entry, `${its} an overlong name`);
    const { absolute, invalid } = parse(path);
    if (absolute || /^[a-z]:[\\/]/i.test(path)) throw unsafe(entry, `${its} an absolute name`);
    // On Windows, `parse` has already resolved "..", so it is looked for in the spelling.
    if (withSlashes(path).split('/').includes('..'))
      throw unsafe(entry, `${its} a name with ".." in it`);
    if (invalid) throw unsafe(entry, `${its} a name that cannot be used: ${invalid}`);
    return this.split(path);
  }

  /** As `namesOf`, without judging the path. */
  split(path: string): string[] {
    // As in tar, a leading "." counts as one of the names to strip.
    return withSlashes(path)
      .split('/')
      .filter(Boolean)
      .slice(this.options.strip)
      .filter((name) => name !== '.');
  }

  /** Counts and judges an entry. Gives its names, or nothing if none is left of them. */
  admit({ name, type, target }: Entry): string[] | undefined {
    const { maxEntries, strip } = this.options;
    if (++this.#entries > maxEntries) throw tooLarge(`${maxEntries} entries`, { maxEntries });
    this.#countName(name.length + target.length);
    // Dropbox, for one, starts its zips with this entry, which can only mean the destination.
    if (name === '/' && type === 'directory') return undefined;
    const names = this.namesOf(name, name);
    if (type === 'special') throw unsafe(name, 'is a device, FIFO or socket');
    if (names.length === 0 && type !== 'directory' && strip === 0)
      throw unsafe(name, 'would replace the destination itself');
    this.#checkRules(names, name);
    return names.length > 0 ? names : undefined;
  }

  /** Gives the node for admitted names, and whether an earlier entry had it. */
  add(names: string[], type: Node['type'], entry: string): { node: Node; isRepeat: boolean } {
    const { maxEntries } = this.options;
    let node = this.dest;
    let isRepeat = true;
    for (const [i, name] of names.entries()) {
      const isLast = i === names.length - 1;
      const wanted = isLast ? type : 'directory';
      const known = node.children?.get(this.#keyOf(name));
      if (known) this.#checkSame(known, name, wanted, entry);
      else if (!isLast && ++this.#implied > Math.max(maxEntries, FEWEST_IMPLIED))
        throw tooLarge(`${maxEntries} entries`, { maxEntries });
      isRepeat = known !== undefined;
      node = known ?? this.#make(node, name, wanted, entry);
    }
    return { node, isRepeat };
  }

  /** The file or symlink at `names` that the hard link `entry` points to, if it has come yet. */
  original(names: string[], entry: string): Node | undefined {
    let node: Node | undefined = this.dest;
    for (const name of names) {
      if (node.type === 'symlink') throw unsafe(entry, 'is a hard link through a symlink');
      node = node.children?.get(this.#keyOf(name));
      if (node?.name !== name) return undefined;
    }
    if (node === this.dest) return undefined;
    if (node.type === 'directory') throw unsafe(entry, 'is a hard link to a directory');
    return node;
  }

  /** Takes `node` and all beneath it out of the tree, and gives the files and links among them. */
  remove(node: Node): Node[] {
    node.parent?.children?.delete(this.#keyOf(node.name));
    const removed = [node];
    for (const each of removed) {
      this.symlinks.delete(each);
      for (const child of each.children?.values() ?? []) removed.push(child);
    }
    return removed.filter(({ type }) => type !== 'directory');
  }

  #keyOf(name: string): string {
    return this.options.ignoresCase ? looseKey(name) : name;
  }

  #checkRules(names: string[], entry: string): void {
    let { scope } = this.dest;
    for (const name of names) {
      scope = scope.child(name);
      if (scope.isWritable) continue;
      const glob = (scope.denied ?? scope.readOnly)?.glob;
      throw unsafe(
        entry,
        `is ${scope.denied ? 'denied' : 'read-only'} by the rule "${glob}"`,
        glob,
      );
    }
  }

  #checkSame(known: Node, name: string, type: Node['type'], entry: string): void {
    const other = shown(known.entry);
    if (known.name !== name)
      throw unsafe(entry, `collides with ${other} on this disk, which ignores case`);
    if (known.type === type) return;
    if (known.type === 'symlink') throw unsafe(entry, `would be written through the link ${other}`);
    if (type === 'symlink') throw unsafe(entry, `is a link in the place of ${other}`);
    throw corrupt(`${shown(entry)} and ${other} need one name for a file and a directory`, {
      entry,
    });
  }

  #make(parent: Node, name: string, type: Node['type'], entry: string): Node {
    const node = childOf(parent, name, type, entry);
    this.#countName(node.path.length);
    parent.children?.set(this.#keyOf(name), node);
    if (type === 'directory') this.directories.push(node);
    if (type === 'symlink') this.symlinks.add(node);
    return node;
  }

  #countName(bytes: number): void {
    this.#nameBytes += bytes;
    if (this.#nameBytes > MOST_NAME_BYTES) throw tooLarge('128 MiB of names');
  }
}
