// The one walk over a whole tree: the addon lists directories in batches, and the rules prune.
import * as direct from '../guard/direct.js';
import { type Failure, failed } from '../guard/failure.js';
import type { Flags } from '../guard/flags.js';
import type { Guard } from '../guard/guard.js';
import type { EntryType, Listing } from '../guard/listing.js';
import type { OpenFile } from '../guard/open-file.js';
import type { Scope } from '../guard/scope.js';
import { under } from '../guard/spelling.js';
import type { Task } from '../native/task.js';
import { parentOf, reclaim } from './entry.js';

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

const FOLDERS_PER_BATCH = 256;
// Beyond this many levels the walk goes on from a handle further down, so that a name costs about
// the same at any depth.
const LEVELS_PER_STRETCH = 24;

export function childPath(folder: Folder, name: string): string {
  return folder.path === '' ? name : `${folder.path}/${name}`;
}

class Walk {
  readonly #flags: Flags;
  /** The open directory below the top that paths start from, if any, and its path. */
  #anchor: { path: string; directory: OpenFile } | undefined;

  constructor(
    readonly top: Guard,
    readonly options: WalkOptions,
  ) {
    this.#flags = { directory: true, sameMount: options.sameMount };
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
          const above = parentOf(folder.path);
          const last = stretches.at(-1);
          if (last?.[0] === above) last[1].push(folder);
          else stretches.push([above, [folder]]);
        }
      }
    } finally {
      this.#anchor?.directory.release();
    }
  }

  *#moveAnchor(path: string, children: Folder[]): Task<boolean> {
    const old = this.#anchor;
    const opening =
      old && path.startsWith(`${old.path}/`)
        ? direct.open(old.directory, path.slice(old.path.length + 1), this.#flags)
        : direct.open(this.top, path, this.#flags);
    const directory = yield* opening.attempt();
    if (failed(directory)) {
      for (const folder of children) this.#unlisted(folder, directory);
      return false;
    }
    old?.directory.release();
    this.#anchor = { path, directory };
    return true;
  }

  *#listLevel(level: Folder[]): Task<Folder[]> {
    const from = this.#anchor?.directory ?? this.top;
    const skip = this.#anchor ? this.#anchor.path.length + 1 : 0;
    const pathOf = ({ path }: Folder): string => path.slice(skip);
    if (this.options.reclaim) yield* reclaim(from, level.map(pathOf), this.#flags);
    const next: Folder[] = [];
    yield* direct.each(
      level,
      (folder) => direct.list(from, pathOf(folder), this.#flags),
      (folder, listing) =>
        failed(listing) ? this.#unlisted(folder, listing) : this.#visitAll(folder, listing, next),
      { size: FOLDERS_PER_BATCH },
    );
    return this.options.sift ? yield* this.options.sift(next) : next;
  }

  #visitAll(folder: Folder, { names, types }: Listing, next: Folder[]): void {
    for (let i = 0; i < names.length; i++) {
      const name = names[i] as string;
      const type = types[i] as EntryType;
      const scope = folder.scope.child(name);
      if (this.options.visit(folder, name, type, scope) && type === 'd')
        next.push({ path: childPath(folder, name), scope });
    }
  }

  #unlisted(folder: Folder, failure: Failure): void {
    if ((failure.isLink || failure.isMissing) && folder.path !== '') return;
    const path = under(this.top.path, folder.path);
    const error = failure.toError({ syscall: 'scandir', path, origin: this.top });
    if (!this.options.unlisted) throw error;
    this.options.unlisted(folder, error);
  }
}

/** Walks breadth first. Links are never entered, and a directory that vanishes counts as empty. */
export function walk(top: Guard, options: WalkOptions): Task<void> {
  return new Walk(top, options).run();
}
