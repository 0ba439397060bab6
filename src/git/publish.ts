// Adds a branch to a repository that is not ours, by writing files through a Guard. git itself is
// not run on it, since even `git update-ref` runs hooks.
import { posix } from 'node:path';
import { RootguardError } from '../errors.js';
import { syncDirectory } from '../files/place.js';
import { writeAtomic } from '../files/write.js';
import * as direct from '../guard/direct.js';
import type { Guard } from '../guard/guard.js';
import type { Task } from '../native/task.js';
import { invalidOption } from '../options.js';
import { isAtOrBeneath } from '../tree/entry.js';
import { inheritOwner, makeOwnedDirectories } from '../tree/owner.js';
import { removeEmpty } from '../tree/prune.js';
import type { BranchBuilder } from './branch.js';
import { onDirectory, textIn } from './reading.js';
import type { Repository } from './repository.js';

const TABLES = 'reftable/tables.list';

function conflict(message: string, branch: string): RootguardError {
  return new RootguardError('version_conflict', message, { path: `refs/heads/${branch}` });
}

/** Throws unless `branch` is a name that a new branch can have. */
export async function checkBranch(repository: Repository, branch: string): Promise<void> {
  const { git, workTree } = repository;
  const ref = `refs/heads/${branch}`;
  const isText = branch.isWellFormed() && !/^-|^HEAD$|^@$|\0/.test(branch);
  const args = ['check-ref-format', '--normalize', ref];
  if (!isText || (await git.text(args, { mayFindNothing: true })) !== ref)
    throw invalidOption('branch', 'a name that git allows for a branch, such as "agent/fix"');
  const refs = (await git.text(['for-each-ref', '--format=%(refname)', 'refs/heads'])).split('\n');
  // The branch that is checked out has no ref until its first commit.
  refs.push(await repository.headRef());
  const taken = refs.find((each) => each && (isAtOrBeneath(each, ref) || isAtOrBeneath(ref, each)));
  if (!taken) return;
  const name = JSON.stringify(taken.slice('refs/heads/'.length));
  throw conflict(`${workTree} already has a branch ${name}. Choose another name.`, branch);
}

function* copyIn(from: Guard, source: string, to: Guard, path: string): Task<void> {
  const file = yield* direct.open(from, source, { read: true, file: true }).run();
  yield* file.closeAfter(writeAtomic(to, path, file, { forceMode: file.stats.mode & 0o777 }));
  yield* inheritOwner(to, path);
}

function* addLooseRef(common: Guard, ref: string, id: string): Task<void> {
  for (const made of yield* makeOwnedDirectories(common, posix.dirname(ref)))
    yield* syncDirectory(common, posix.dirname(made));
  // git leaves the directory of deleted branches behind.
  yield* removeEmpty(common, [ref]);
  yield* writeAtomic(common, ref, `${id}\n`, { ifVersion: null });
  yield* inheritOwner(common, ref);
}

/** git adds a table to the mirror, which is then carried over under git's own lock. */
async function addTable(repository: Repository, branch: string, id: string): Promise<void> {
  const { mirror, location } = repository;
  const before = await mirror.run((top) => textIn(top, TABLES));
  await mirror.git.bytes(['update-ref', `refs/heads/${branch}`, id, '']);
  await onDirectory(location.commonDir, (common) =>
    mirror.within(function* (top) {
      const after = (yield* textIn(top, TABLES)) ?? '';
      const lock = `${TABLES}.lock`;
      yield* direct.createFile(common, lock, after, { durable: true }).run();
      try {
        if ((yield* textIn(common, TABLES)) !== before)
          throw conflict('The refs of the source changed meanwhile. Try again.', branch);
        for (const table of after.split('\n').filter((name) => name && !before?.includes(name)))
          yield* copyIn(top, `reftable/${table}`, common, `reftable/${table}`);
        yield* inheritOwner(common, lock);
        yield* direct.rename(common, lock, common, TABLES).run();
      } catch (error) {
        yield* direct.unlink(common, lock).attempt();
        throw error;
      }
      yield* syncDirectory(common, 'reftable');
    }),
  );
}

/** Writes the objects that `builder` has added since `base`, and then the branch. */
export async function publishBranch(
  repository: Repository,
  builder: BranchBuilder,
  base: string | undefined,
  branch: string,
): Promise<void> {
  const { location, objectDirs, settings } = repository;
  const id = builder.head as string;
  if (id !== base) {
    const pack = await builder.pack(base);
    await onDirectory(objectDirs?.[0] as string, function* (objects) {
      yield* makeOwnedDirectories(objects, 'pack');
      // git takes a pack to exist once its index does.
      for (const name of [`${pack}.pack`, `${pack}.idx`])
        yield* builder.directory.within((top) => copyIn(top, name, objects, `pack/${name}`));
    });
  }
  if (settings.get('extensions.refstorage') === 'reftable') await addTable(repository, branch, id);
  else await onDirectory(location.commonDir, (top) => addLooseRef(top, `refs/heads/${branch}`, id));
}
