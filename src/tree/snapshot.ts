// A tree as an immutable value. Two snapshots share the nodes of all that did not change between
// them, so comparing them costs time in proportion to the change.
import type { Task } from '../native/task.js';
import { joinPaths } from './entry.js';
import type { Leaf } from './hash.js';
import { Pace } from './pace.js';

export interface LeafNode {
  readonly type: 'f' | 'l';
  /** The permission bits. */
  readonly mode: number;
  /** Zero for a link. */
  readonly size: number;
  readonly mtimeMs?: number | undefined;
  /** Of a file's bytes, or of what a link says. */
  readonly sha256: string;
  readonly target?: string | undefined;
}

export interface DirectoryNode {
  readonly type: 'd';
  readonly mode: number;
  readonly children: ReadonlyMap<string, TreeNode>;
}

export type TreeNode = LeafNode | DirectoryNode;

/** One entry that differs. What lies beneath a directory has differences of its own. */
export interface NodeChange {
  path: string;
  before: TreeNode | undefined;
  after: TreeNode | undefined;
}

export const EMPTY_TREE: DirectoryNode = { type: 'd', mode: 0o700, children: new Map() };

function childrenOf(node: TreeNode | undefined): ReadonlyMap<string, TreeNode> {
  return (node?.type === 'd' ? node : EMPTY_TREE).children;
}

export function nodeAt(tree: TreeNode | undefined, path: string): TreeNode | undefined {
  let node = tree;
  for (const name of path === '' ? [] : path.split('/')) node = childrenOf(node).get(name);
  return node;
}

/** Whether two entries have the same type, mode and bytes. */
export function isSameContent(a: TreeNode, b: TreeNode): boolean {
  if (a.type === 'd' || b.type === 'd') return a.type === b.type && a.mode === b.mode;
  return a.type === b.type && a.sha256 === b.sha256 && (a.type === 'l' || a.mode === b.mode);
}

/** What differs beneath two nodes, parents before their children. */
export function* diffTrees(
  from: TreeNode | undefined,
  to: TreeNode | undefined,
  isSame = isSameContent,
): Task<NodeChange[]> {
  const changes: NodeChange[] = [];
  const pace = new Pace();
  const pending: NodeChange[] = [{ path: '', before: from, after: to }];
  function compare(above: string, name: string, before?: TreeNode, after?: TreeNode): void {
    const differs = !before || !after || !isSame(before, after);
    const isDirectory = before?.type === 'd' || after?.type === 'd';
    if (!differs && !isDirectory) return;
    const change = { path: joinPaths(above, name), before, after };
    if (differs) changes.push(change);
    if (isDirectory) pending.push(change);
  }
  for (const { path, before, after } of pending) {
    const [old, now] = [childrenOf(before), childrenOf(after)];
    let shared = 0;
    for (const [name, node] of now) {
      const was = old.get(name);
      if (was) shared++;
      if (was !== node) compare(path, name, was, node);
      if (pace.isDue) yield* pace.pause();
    }
    if (shared === old.size) continue;
    for (const [name, node] of old) {
      if (!now.has(name)) compare(path, name, node, undefined);
      if (pace.isDue) yield* pace.pause();
    }
  }
  return changes;
}

/** A file or link with its path. */
export function leafOf(path: string, { type, mode, size, sha256, target }: LeafNode): Leaf {
  return target === undefined
    ? { path, type, mode, size, sha256 }
    : { path, type, mode, size, sha256, target };
}

export function leafAt(tree: TreeNode | undefined, path: string): Leaf | undefined {
  const node = nodeAt(tree, path);
  return node && node.type !== 'd' ? leafOf(path, node) : undefined;
}

/** The files and links at or beneath a node, in order of path. A lone file has the path "". */
export function* leavesOf(top: TreeNode | undefined): Generator<Leaf> {
  const pending: [string, TreeNode][] = top ? [['', top]] : [];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [path, node] = next;
    if (node.type !== 'd') yield leafOf(path, node);
    const children = childrenOf(node);
    // What lies in a directory sorts as its name and a slash.
    const keys = [...children].map(([name, { type }]) => (type === 'd' ? `${name}/` : name));
    for (const key of keys.sort().reverse()) {
      const name = key.endsWith('/') ? key.slice(0, -1) : key;
      pending.push([joinPaths(path, name), children.get(name) as TreeNode]);
    }
  }
}

interface Draft extends DirectoryNode {
  readonly children: Map<string, TreeNode>;
}

/** Makes a new snapshot from an old one, copying only the directories that it changes. */
export class TreeEditor {
  readonly tree: Draft;
  readonly #drafts = new Set<TreeNode>();

  constructor(base: DirectoryNode) {
    this.tree = this.#copy(base);
  }

  #copy({ mode, children }: DirectoryNode): Draft {
    const draft: Draft = { type: 'd', mode, children: new Map(children) };
    this.#drafts.add(draft);
    return draft;
  }

  #parentOf(names: readonly string[]): Draft | undefined {
    let parent = this.tree;
    for (const name of names) {
      const child = parent.children.get(name);
      if (child?.type !== 'd') return undefined;
      const draft = this.#drafts.has(child) ? (child as Draft) : this.#copy(child);
      if (draft !== child) parent.children.set(name, draft);
      parent = draft;
    }
    return parent;
  }

  /** Puts a node, with all beneath it, at a path. Without a directory above it, nothing happens. */
  graft(path: string, node: TreeNode | undefined): void {
    const names = path.split('/');
    const name = names.pop() as string;
    const children = this.#parentOf(names)?.children;
    if (node) children?.set(name, node);
    else children?.delete(name);
  }

  /** Sets one entry. A directory keeps the children that it has here. */
  set(path: string, node: TreeNode | undefined): void {
    if (node?.type !== 'd') this.graft(path, node);
    else this.graft(path, this.#copy({ ...node, children: childrenOf(nodeAt(this.tree, path)) }));
  }
}
