// For back ends that cannot judge names: finds the entries that rules protect now.
import { hasCode, RootguardError } from '../errors.js';
import { Guard } from '../guard/guard.js';
import type { Scope } from '../guard/scope.js';
import type { Task } from '../native/task.js';
import { childPath, walk } from '../tree/walk.js';
import { type Access, accessTo, type Mount, type View } from './view.js';

// The kernel allows a namespace 100,000, and each takes it some microseconds to make.
const MOST_MOUNTS = 10_000;

/** A mount for the top, and for each entry whose access differs from that of its directory. */
function* mountsIn(top: Guard, rules: Scope, most: Access, reclaim: boolean): Task<Mount[]> {
  const accessAt = (scope: Scope): Access => (scope.isWritable ? most : accessTo(scope));
  const mounts: Mount[] = [{ path: top.path, access: accessAt(rules), isDirectory: true }];
  const scopes = new Map([['', rules]]);
  yield* walk(top, {
    reclaim,
    visit(folder, name, type) {
      // Nothing can be mounted on a link, and it shows only what is mounted where it leads.
      if (type === 'l') return false;
      const above = scopes.get(folder.path) as Scope;
      const scope = above.child(name);
      const path = childPath(folder, name);
      const isDirectory = type === 'd';
      if (accessAt(scope) !== accessAt(above))
        mounts.push({ path: `${top.path}/${path}`, access: accessAt(scope), isDirectory });
      if (!isDirectory || scope.awaited.length === 0) return false;
      scopes.set(path, scope);
      return true;
    },
  });
  return mounts;
}

function expand(mount: Mount): Mount[] {
  if (!mount.scope) return [mount];
  let opened: Guard;
  try {
    opened = Guard.open(mount.path, null);
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ELOOP')) return [];
    throw error;
  }
  try {
    if (opened.path !== mount.path) return [];
    try {
      return opened.sync(mountsIn(opened, mount.scope, mount.access, false));
    } catch (error) {
      if (!hasCode(error, 'EACCES')) throw error;
      // A command may close a directory to hide what must be protected in it.
      return opened.sync(mountsIn(opened, mount.scope, mount.access, true));
    }
  } finally {
    opened.close();
  }
}

export function withRulesAsMounts({ mounts, aliases }: View): View {
  const expanded = mounts.flatMap(expand);
  if (expanded.length <= MOST_MOUNTS) return { mounts: expanded, aliases };
  throw new RootguardError(
    'limit_exceeded',
    `Confining this command would take ${expanded.length} mounts, and at most ${MOST_MOUNTS} can be made. Each protected entry takes one, such as ${expanded[MOST_MOUNTS / 2]?.path}. Remove some, or protect whole directories instead of single files.`,
  );
}
