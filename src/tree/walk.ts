// The one walk over a whole tree: the addon lists directories in batches, and the rules prune.
import type { Guard } from '../guard/guard.js';
import { type EntryType, parseListing } from '../guard/listing.js';
import type { Scope } from '../guard/scope.js';
import { toNative } from '../native/names.js';
import { Records } from '../native/stats.js';
import { Flag, type Handle, isLink, Op, type Request, type Result } from '../native/table.js';
import { batch, type Task } from '../native/task.js';
import { errorOf, hasFailed } from './each.js';

/** A directory of a tree. The top's path is "". */
export interface Folder {
  path: string;
  scope: Scope;
}

export interface WalkOptions {
  /** Sees every entry, denied ones too, parents first. Returning true enters a directory. */
  visit(folder: Folder, name: string, type: EntryType, scope: Scope): boolean;
  /** Runs after each level, and gives back those of the next level's directories to enter. */
  sift?: ((next: Folder[]) => Task<Folder[]>) | undefined;
  /** Hears of a directory that could not be listed. By default the walk throws. */
  unlisted?: ((folder: Folder, error: Error) => void) | undefined;
  /** A mount is not entered, and counts as unlisted with EXDEV. */
  sameMount?: boolean | undefined;
  /** Gives the owner back full access to each directory before it is listed. */
  reclaim?: boolean | undefined;
}

const FOLDERS_PER_BATCH = 512;
// Beyond this many levels the walk goes on from a handle further down, so that a name costs about
// the same at any depth.
const LEVELS_PER_STRETCH = 24;
const OWNER = 0o700;

export function childPath(folder: Folder, name: string): string {
  return folder.path === '' ? name : `${folder.path}/${name}`;
}

function* reclaim(handle: Handle, paths: (string | Uint8Array)[], flags: number): Task<void> {
  const records = Records.sized(paths.length);
  const found = yield* batch(
    paths.map((path): Request => [Op.stat, handle, path, flags | Flag.Itself]),
    { records },
  );
  const closed = paths.flatMap((path, i): Request[] => {
    const { mode } = records.stats(i);
    return found[i] !== 0 || (mode & OWNER) === OWNER
      ? []
      : [[Op.chmod, handle, path, flags | Flag.Directory, mode | OWNER]];
  });
  yield* batch(closed);
}

class Walk {
  readonly #mounts: number;
  /** The open directory that paths start from, and how many of their characters it stands for. */
  #anchor: { path: string; skip: number; handle: Handle };

  constructor(
    readonly top: Guard,
    readonly options: WalkOptions,
  ) {
    this.#mounts = options.sameMount ? Flag.SameMount : 0;
    this.#anchor = { path: '', skip: 0, handle: top.handle };
  }

  *run(): Task<void> {
    const stretches: [parent: string, level: Folder[]][] = [
      ['', [{ path: '', scope: this.top.scope }]],
    ];
    try {
      for (let stretch = stretches.pop(); stretch; stretch = stretches.pop()) {
        let [parent, level] = stretch;
        if (parent !== '' && !(yield* this.#moveAnchor(parent, level))) continue;
        for (let depth = 0; depth < LEVELS_PER_STRETCH && level.length > 0; depth++)
          level = yield* this.#listLevel(level);
        // A level lists the children of one directory next to each other.
        for (const folder of level) {
          const above = folder.path.slice(0, folder.path.lastIndexOf('/'));
          const last = stretches.at(-1);
          if (last?.[0] === above) last[1].push(folder);
          else stretches.push([above, [folder]]);
        }
      }
    } finally {
      yield* this.#dropAnchor();
    }
  }

  *#moveAnchor(path: string, children: Folder[]): Task<boolean> {
    const from = path.startsWith(`${this.#anchor.path}/`)
      ? this.#anchor
      : { skip: 0, handle: this.top.handle };
    const opened: Result = yield [
      Op.open,
      from.handle,
      toNative(path.slice(from.skip)),
      Flag.Directory | this.#mounts,
    ];
    if (hasFailed(opened)) {
      for (const folder of children) this.#unlisted(folder, opened);
      return false;
    }
    yield* this.#dropAnchor();
    this.#anchor = { path, skip: path.length + 1, handle: opened as Handle };
    return true;
  }

  *#dropAnchor(): Task<void> {
    if (this.#anchor.handle !== this.top.handle) yield [Op.close, this.#anchor.handle];
  }

  *#listLevel(level: Folder[]): Task<Folder[]> {
    const { handle, skip } = this.#anchor;
    const next: Folder[] = [];
    for (let start = 0; start < level.length; start += FOLDERS_PER_BATCH) {
      const folders = level.slice(start, start + FOLDERS_PER_BATCH);
      const paths = folders.map(({ path }) => toNative(path.slice(skip) || '.'));
      if (this.options.reclaim) yield* reclaim(handle, paths, this.#mounts);
      const results = yield* batch(
        paths.map((path): Request => [Op.list, handle, path, Flag.Text | this.#mounts]),
      );
      for (const [i, folder] of folders.entries()) {
        const result = results[i] as Result;
        if (hasFailed(result)) this.#unlisted(folder, result);
        else this.#visitAll(folder, result as string | Buffer, next);
      }
    }
    return this.options.sift ? yield* this.options.sift(next) : next;
  }

  #visitAll(folder: Folder, listing: string | Buffer, next: Folder[]): void {
    const { names, types } = parseListing(listing);
    for (let i = 0; i < names.length; i++) {
      const name = names[i] as string;
      const type = types[i] as EntryType;
      const scope = folder.scope.child(name);
      if (this.options.visit(folder, name, type, scope) && type === 'd')
        next.push({ path: childPath(folder, name), scope });
    }
  }

  #unlisted(folder: Folder, result: Result): void {
    const error = errorOf(result, 'scandir', this.top, folder.path);
    const hasVanished = isLink(result) || error.code === 'ENOENT' || error.code === 'ENOTDIR';
    if (hasVanished && folder.path !== '') return;
    if (!this.options.unlisted) throw error;
    this.options.unlisted(folder, error);
  }
}

/** Walks breadth first. Links are never entered, and a directory that vanishes counts as empty. */
export function walk(top: Guard, options: WalkOptions): Task<void> {
  return new Walk(top, options).run();
}
