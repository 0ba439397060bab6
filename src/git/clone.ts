// Makes a repository for a copy of a working tree. It is whole in itself, and of the original's
// configuration it has only the harmless settings.
import { unlessFails } from '../errors.js';
import * as direct from '../guard/direct.js';
import type { Guard } from '../guard/guard.js';
import { under } from '../guard/spelling.js';
import { fromBytes } from '../native/names.js';
import type { Task } from '../native/task.js';
import { inDirectory, joinPaths } from '../tree/entry.js';
import { measure } from '../tree/hash.js';
import type { TreeEntry } from '../tree/list.js';
import { discard } from '../tree/remove.js';
import { DOT_GIT } from './names.js';
import { listObjects, nameObjects } from './objects.js';
import { OwnDirectory } from './own-directory.js';
import type { Git } from './program.js';
import { onDirectory } from './reading.js';
import { INDEX_FILES, makeMirror, type Repository } from './repository.js';
import type { Config } from './settings.js';

// Ranks below the tree's own attribute files, as the user's file and those above the tree did.
const OUTER_ATTRIBUTES = 'info/outer-attributes';

const OF_A_COPY: Config = {
  // The index stays fresh wherever the files go, as long as they keep their sizes and times.
  'core.checkstat': 'minimal',
  'core.trustctime': 'false',
  'core.attributesfile': `${DOT_GIT}/${OUTER_ATTRIBUTES}`,
  'gc.auto': '0',
  'maintenance.auto': 'false',
};

/** A copy of a working tree, or of a directory in one. Paths are relative to the copy. */
interface CopiedTree {
  parent: Guard;
  /** Where it lies beneath `parent`. */
  place: string;
  /** Its path in the original. */
  prefix: string;
  /** What its `info/exclude` is to say. */
  excludes: string;
  /** The tracked files and submodules that it has. */
  tracked: readonly string[];
  /** The tracked files that a rule kept from it. */
  withheld: readonly string[];
  /** The input's `gitHistory`. */
  wantsHistory: boolean | undefined;
  /** Whether the user's own rules deny a path. Undefined if there are none. */
  isDenied: ((path: string) => boolean) | undefined;
  /** Files were kept from the copy, so objects that no ref needs, which may hold them, are too. */
  hasSecrets: boolean;
}

interface Clone {
  directory: OwnDirectory;
  /** What its HEAD and refs point at. */
  tips: string[];
  hasHead: boolean;
}

async function refsOf({ git }: Repository): Promise<string[]> {
  const args = ['for-each-ref', '--format=%(objectname) %(refname)'];
  const text = await git.text([...args, 'refs/heads', 'refs/remotes', 'refs/tags']);
  return text.split('\n').filter(Boolean);
}

const lines = (items: readonly string[]): string => items.map((item) => `${item}\n`).join('');

/** Whether the index, or any commit that the tips lead to, has such a path. */
async function holds(repository: Repository, tips: string[], isWanted: (path: string) => boolean) {
  if ([...(await repository.tracked()).keys()].some(isWanted)) return true;
  if (tips.length === 0) return false;
  const args = ['log', '--stdin', '--format=', '--name-only', '-z', '--root', '-c', '--no-renames'];
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of repository.git.stream(args, { input: lines(tips) })) {
    const bytes = Buffer.concat([rest, chunk]);
    const end = bytes.lastIndexOf(0) + 1;
    rest = bytes.subarray(end);
    if (fromBytes(bytes.subarray(0, end)).split('\0').some(isWanted)) return true;
  }
  return false;
}

/** Copies the object files, which a disk may do by sharing blocks. False if `git gc` moved any. */
function* copyObjects(from: Guard, to: OwnDirectory): Task<boolean> {
  // Measuring and copying pass over what has gone, so the bare names are what must have arrived.
  const named = yield* nameObjects(from);
  yield* to.copy(from, yield* measure(from, named), 'objects');
  const arrived = yield* to.within((top) => inDirectory(top, 'objects', nameObjects));
  const copied = new Set(arrived.map(({ path }) => path));
  const paths = (entries: TreeEntry[]): string => entries.map(({ path }) => path).join();
  return (
    named.every(({ path }) => copied.has(path)) && paths(named) === paths(yield* nameObjects(from))
  );
}

async function takeObjects(repository: Repository, to: OwnDirectory, tips: string[], all: boolean) {
  let isWhole = all;
  const copyFrom = (path: string) => onDirectory(path, (from) => copyObjects(from, to));
  for (const path of repository.objectDirs ?? [])
    isWhole &&= (await unlessFails(copyFrom(path), 'ENOENT')) ?? false;
  if (isWhole) return;
  await to.run(function* (top) {
    yield* discard(top, 'objects');
    yield* direct.mkdirs(top, 'objects/pack').run();
  });
  const args = ['pack-objects', '--quiet', '--revs', '--indexed-objects', '--delta-base-offset'];
  const quickly = ['--window=0', '--compression=1', '--missing=allow-any'];
  await repository.git.bytes([...args, ...quickly, under(to.path, 'objects/pack/pack')], {
    input: lines(tips),
  });
  to.workshop.counter.expect(await onDirectory(under(to.path, 'objects'), listObjects));
}

/** The original's index, with what only its own git directory can make sense of taken out. */
async function takeIndex(repository: Repository, to: OwnDirectory, git: Git, tree: CopiedTree) {
  await onDirectory(repository.indexDir, (from) => to.take(from, INDEX_FILES));
  const plain = ['--no-split-index', '--no-untracked-cache', '--no-fsmonitor', '--index-version=2'];
  const refresh = ['-q', '--unmerged', '--ignore-missing', '--ignore-submodules', '--refresh'];
  await git.bytes(['update-index', ...plain, '--force-write-index', ...refresh]);
  // Without its filter, git would call an LFS file changed, and a checkout would leave a pointer.
  const filtered = await git.fields(['ls-files', '-z', '--', ':(exclude,attr:!filter)']);
  const input = [...filtered, ...tree.withheld];
  if (input.length > 0)
    await git.bytes(['update-index', '--skip-worktree', '-z', '--stdin'], { input });
}

async function commitAll(git: Git, tree: CopiedTree): Promise<string> {
  const others = await git.fields(['ls-files', '-z', '--others', '--exclude-standard']);
  const input = [...others.filter((path) => !path.endsWith('/')), ...tree.tracked];
  await git.bytes(['update-index', '--add', '-z', '--stdin'], { input });
  const top = await git.text(['write-tree']);
  const commit = await git.text(['commit-tree', '-m', 'The files as they were pinned', top]);
  await git.bytes(['update-ref', 'HEAD', commit]);
  return commit;
}

export async function clone(repository: Repository, tree: CopiedTree): Promise<Clone> {
  const { workshop } = repository.mirror;
  const { parent, place, prefix, wantsHistory, isDenied } = tree;
  const config = { ...repository.settings.harmless, ...OF_A_COPY };
  const directory = await OwnDirectory.make(workshop, config, parent, joinPaths(place, DOT_GIT));
  const git = directory.on(under(parent.path, place));
  await directory.write('info/exclude', tree.excludes);
  const attributes = await repository.patternsAbove('attributes', prefix);
  await directory.write(OUTER_ATTRIBUTES, lines(attributes.lines));
  const branch = await repository.headRef();
  const isOnBranch = branch.startsWith('refs/heads/');
  if (isOnBranch) await directory.write('HEAD', `ref: ${branch}\n`);

  const withOneCommit = async (): Promise<Clone> => ({
    directory,
    tips: [await commitAll(git, tree)],
    hasHead: true,
  });
  // A partial clone's history is not whole without a transport.
  const isWanted = wantsHistory ?? !repository.settings.isPartialClone;
  if (!isWanted || prefix !== '' || !repository.objectDirs) return withOneCommit();
  const [refs, head] = await Promise.all([refsOf(repository), repository.head()]);
  const tips = [...new Set([head, ...refs.map((ref) => ref.split(' ')[0])])].filter(
    (tip) => tip !== undefined,
  );
  if (!wantsHistory && isDenied && (await holds(repository, tips, isDenied)))
    return withOneCommit();

  await takeObjects(repository, directory, tips, !isDenied && !tree.hasSecrets);
  await onDirectory(repository.mirror.path, (from) => directory.take(from, /^shallow$/));
  await directory.write('packed-refs', lines(refs));
  if (head && !isOnBranch) await directory.write('HEAD', `${head}\n`);
  await takeIndex(repository, directory, git, tree);
  return { directory, tips, hasHead: head !== undefined };
}

/** Gives a second copy of the same files a repository that borrows the objects of `from`. */
export async function cloneShared(
  from: OwnDirectory,
  parent: Guard,
  place: string,
  objects: string,
) {
  const directory = await makeMirror(from.workshop, {}, parent, joinPaths(place, DOT_GIT));
  await directory.run((top) => direct.unlink(top, 'config').run());
  await onDirectory(from.path, (top) => directory.take(top, /^(?!objects)/));
  await directory.borrowObjects([objects]);
}
