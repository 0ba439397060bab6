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

const FOLDERS_PER_BATCH = 256;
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

/** Walks breadth first. Links are never entered, and a directory that vanishes counts as empty. */
export function* walk(top: Guard, options: WalkOptions): Task<void> {
  const mounts = options.sameMount ? Flag.SameMount : 0;

  function unlisted(folder: Folder, result: Result): void {
    const error = errorOf(result, 'scandir', top, folder.path);
    if (
      folder.path !== '' &&
      (isLink(result) || error.code === 'ENOENT' || error.code === 'ENOTDIR')
    )
      return;
    if (!options.unlisted) throw error;
    options.unlisted(folder, error);
  }

  function* listLevel(handle: Handle, skip: number, level: Folder[]): Task<Folder[]> {
    const next: Folder[] = [];
    for (let start = 0; start < level.length; start += FOLDERS_PER_BATCH) {
      const folders = level.slice(start, start + FOLDERS_PER_BATCH);
      const paths = folders.map(({ path }) => toNative(path.slice(skip) || '.'));
      if (options.reclaim) yield* reclaim(handle, paths, mounts);
      const results = yield* batch(
        paths.map((path): Request => [Op.list, handle, path, Flag.Text | mounts]),
      );
      for (const [i, folder] of folders.entries()) {
        const result = results[i] as Result;
        if (hasFailed(result)) {
          unlisted(folder, result);
          continue;
        }
        const { names, types } = parseListing(result as string | Buffer);
        for (let j = 0; j < names.length; j++) {
          const name = names[j] as string;
          const type = types[j] as EntryType;
          const scope = folder.scope.child(name);
          if (options.visit(folder, name, type, scope) && type === 'd')
            next.push({ path: childPath(folder, name), scope });
        }
      }
    }
    return options.sift ? yield* options.sift(next) : next;
  }

  let anchor = { path: '', skip: 0, handle: top.handle };
  function* dropAnchor(): Task<void> {
    if (anchor.handle !== top.handle) yield [Op.close, anchor.handle];
  }

  const stretches: [parent: string, level: Folder[]][] = [['', [{ path: '', scope: top.scope }]]];
  try {
    for (let stretch = stretches.pop(); stretch; stretch = stretches.pop()) {
      let [parent, level] = stretch;
      if (parent !== '') {
        const from = parent.startsWith(`${anchor.path}/`)
          ? anchor
          : { skip: 0, handle: top.handle };
        const opened: Result = yield [
          Op.open,
          from.handle,
          toNative(parent.slice(from.skip)),
          Flag.Directory | mounts,
        ];
        if (hasFailed(opened)) {
          for (const folder of level) unlisted(folder, opened);
          continue;
        }
        yield* dropAnchor();
        anchor = { path: parent, skip: parent.length + 1, handle: opened as Handle };
      }
      for (let depth = 0; depth < LEVELS_PER_STRETCH && level.length > 0; depth++) {
        level = yield* listLevel(anchor.handle, anchor.skip, level);
      }
      // A level lists the children of one directory next to each other.
      for (const folder of level) {
        const above = folder.path.slice(0, folder.path.lastIndexOf('/'));
        const last = stretches.at(-1);
        if (last?.[0] === above) last[1].push(folder);
        else stretches.push([above, [folder]]);
      }
    }
  } finally {
    yield* dropAnchor();
  }
}
