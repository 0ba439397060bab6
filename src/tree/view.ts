// Snapshots of the part of a tree that a filter lets through. A snapshot costs one scan of each
// directory; only entries that changed are filtered and read.
import * as direct from '../guard/direct.js';
import { type Failure, failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import type { EntryType } from '../guard/listing.js';
import type { Task } from '../native/task.js';
import { joinPaths, reclaimAlong } from './entry.js';
import { hashEntries, type Measured, OWNER_READS } from './hash.js';
import { Pace } from './pace.js';
import { type Clock, type DirectoryScan, type Scanned, scanDirectories } from './scan.js';
import type { DirectoryNode, LeafNode, TreeNode } from './snapshot.js';

const R_OK = 4;
const READ_AT_A_STRETCH = 4096;

/** A view remembers these answers for as long as a directory is unchanged. */
export interface ViewFilter {
  /** Whether an entry belongs to the view. A string leaves it out, and lists it under that note. */
  judge(path: string, type: EntryType): boolean | string;
  /** Sees a whole directory before its entries are judged. */
  enter?(path: string, entries: readonly Scanned[]): Task<void>;
}

export interface Noted {
  path: string;
  /** The filter's note. A snapshot cannot hold a `'special'` file or a `'mount'`. */
  note: string;
}

export interface Snapshot {
  tree: DirectoryNode;
  noted: Noted[];
}

export interface SnapshotOptions {
  /** Hears how many entries and bytes have been found so far, before any is read. It may throw. */
  found?: ((entries: number, bytes: number) => void) | undefined;
  /** Hears of bytes that were read. It may throw. */
  advance?: ((bytes: number) => void) | undefined;
}

/** The hash of a file that the caller has just written, which saves reading it. */
export type KnownHashes = (path: string, file: Scanned) => string | undefined;

/** One look at a tree. The snapshots that share it scan each directory once between them. */
export class Pass {
  /** For each directory that has been scanned, its failure if it had one. */
  readonly outcomes = new Map<string, Failure | undefined>();
  readonly pace = new Pace();

  constructor(
    readonly top: Guard,
    readonly scans: Map<string, DirectoryScan>,
    readonly clock: Clock,
    readonly known?: KnownHashes | undefined,
  ) {}

  *scan(paths: Iterable<string>): Task<void> {
    const { top, scans, clock, pace, outcomes } = this;
    const due = [...paths].filter((path) => !outcomes.has(path));
    const failures = yield* scanDirectories(top, due, scans, clock, pace);
    for (const path of due) outcomes.set(path, failures.get(path));
  }

  /** A command may have shut even the owner out of a directory. */
  *reclaim(path: string): Task<void> {
    yield* reclaimAlong(this.top, path);
    this.outcomes.delete(path);
    yield* this.scan([path]);
  }
}

/** What the filter made of one scan of a directory. */
class Filtered {
  readonly leaves: Scanned[] = [];
  readonly directories: [name: string, path: string][] = [];
  readonly noted: Noted[] = [];
  bytes = 0;
  node: DirectoryNode | undefined;
  /** Whether `node` has all the leaves. One that went before it was read is tried again. */
  isWhole = false;

  constructor(readonly scan: DirectoryScan) {}
}

type Unread = Measured & { entry: Scanned };

function* read(top: Guard, files: Unread[], { advance }: SnapshotOptions): Task<void> {
  for (const file of files) {
    if (file.type !== 'f' || file.mode & OWNER_READS) continue;
    if (!failed(yield* direct.access(top, file.path, R_OK).attempt())) continue;
    // If this fails, reading the file reports what stands in the way.
    file.entry.mode |= OWNER_READS;
    yield* direct.chmod(top, file.path, file.entry.mode, { singleLink: true }).attempt();
  }
  for (let at = 0; at < files.length; at += READ_AT_A_STRETCH) {
    const some = files.slice(at, at + READ_AT_A_STRETCH);
    for (const { entry, size, sha256, target } of yield* hashEntries(top, some, advance)) {
      entry.size = size;
      entry.sha256 = sha256;
      entry.target = target;
    }
  }
}

/** A filter for what lies at or beneath a clean path. `inner` gets paths relative to that. */
export function filterBeneath(top: string, inner: ViewFilter): ViewFilter {
  const prefix = `${top}/`;
  return {
    judge: (path, type) =>
      path.startsWith(prefix)
        ? inner.judge(path.slice(prefix.length), type)
        : path === top || (type === 'd' && top.startsWith(`${path}/`)),
    *enter(path, entries) {
      if (inner.enter && path.length >= top.length)
        yield* inner.enter(path.slice(prefix.length), entries);
    },
  };
}

export class TreeView {
  /** The directories of the last snapshot, parents first. */
  #directories = new Map<string, Filtered>();

  constructor(private readonly filter: ViewFilter) {}

  *snapshot(pass: Pass, options: SnapshotOptions = {}): Task<Snapshot> {
    const { pace, known } = pass;
    const noted = yield* this.#walk(pass, options);
    const unread: Unread[] = [];
    for (const [above, directory] of this.#directories) {
      if (directory.isWhole) continue;
      for (const entry of directory.leaves) {
        if (pace.isDue) yield* pace.pause();
        if (entry.sha256) continue;
        const { name, type, mode, size } = entry;
        const path = joinPaths(above, name);
        entry.sha256 = (type === 'f' && known?.(path, entry)) || '';
        if (!entry.sha256) unread.push({ path, type, mode, size, entry });
      }
    }
    yield* read(pass.top, unread, options);
    return { tree: yield* this.#build(pace), noted };
  }

  /** Brings the directories up to date. */
  *#walk(pass: Pass, { found }: SnapshotOptions): Task<Noted[]> {
    const { scans, outcomes, pace } = pass;
    const before = this.#directories;
    const directories = new Map<string, Filtered>();
    const noted: Noted[] = [];
    let [entries, bytes] = [0, 0];
    // All that were there last time are scanned at once. New ones follow, a level at a time.
    yield* pass.scan(before.keys());
    for (let level = ['']; level.length > 0; ) {
      yield* pass.scan(level);
      const next: string[] = [];
      for (const path of level) {
        if (outcomes.get(path)?.code === 'EACCES') yield* pass.reclaim(path);
        const failure = outcomes.get(path);
        if (failure?.code === 'EXDEV') noted.push({ path, note: 'mount' });
        else if (failure && (path === '' || !(failure.isMissing || failure.isLink)))
          throw failure.toError();
        if (failure) continue;
        const scan = scans.get(path) as DirectoryScan;
        let directory = before.get(path);
        if (directory?.scan !== scan) directory = yield* this.#filter(path, scan, pace);
        directories.set(path, directory);
        for (const child of directory.directories) next.push(child[1]);
        for (const each of directory.noted) noted.push(each);
        entries += directory.leaves.length + directory.directories.length;
        bytes += directory.bytes;
        if (pace.isDue) yield* pace.pause();
      }
      found?.(entries, bytes);
      level = next;
    }
    this.#directories = directories;
    return noted;
  }

  *#filter(above: string, scan: DirectoryScan, pace: Pace): Task<Filtered> {
    const directory = new Filtered(scan);
    const entries = yield* scan.entries(pace);
    if (this.filter.enter) yield* this.filter.enter(above, entries);
    for (const entry of entries) {
      if (pace.isDue) yield* pace.pause();
      const { name, type } = entry;
      const path = joinPaths(above, name);
      const verdict = this.filter.judge(path, type);
      if (typeof verdict === 'string') directory.noted.push({ path, note: verdict });
      if (verdict !== true) continue;
      if (type === 'd') directory.directories.push([name, path]);
      else if (type === 'f' || type === 'l') directory.leaves.push(entry);
      else directory.noted.push({ path, note: 'special' });
      directory.bytes += entry.size;
    }
    return directory;
  }

  /** Makes a new node for each directory that changed, or has one beneath it that did. */
  *#build(pace: Pace): Task<DirectoryNode> {
    const nodeOf = (path: string) => this.#directories.get(path)?.node;
    for (const directory of [...this.#directories.values()].reverse()) {
      if (pace.isDue) yield* pace.pause();
      const { node, leaves, directories, scan } = directory;
      const isCurrent = ([name, path]: [string, string]) =>
        node?.children.get(name) === nodeOf(path);
      if (directory.isWhole && directories.every(isCurrent)) continue;
      const children = new Map<string, TreeNode>();
      for (const entry of leaves) {
        if (entry.sha256) children.set(entry.name, entry as LeafNode);
        if (pace.isDue) yield* pace.pause();
      }
      directory.isWhole = children.size === leaves.length;
      for (const [name, path] of directories) {
        const child = nodeOf(path);
        if (child) children.set(name, child);
      }
      directory.node = { type: 'd', mode: scan.mode, children };
    }
    return nodeOf('') as DirectoryNode;
  }
}
