// What a confined command sees of the disk, in terms that every kind of sandbox understands.
import type { Scope } from '../guard/scope.js';

/** `names` shows a directory as empty and unchangeable, but for the mounts beneath it. */
export type Access = 'write' | 'read' | 'names' | 'none';

/** What may be done at a path and beneath it, down to the next mount. */
export interface Mount {
  /** Absolute, with no link in it. */
  path: string;
  access: Access;
  isDirectory: boolean;
  /** The directory that is shown at `path`, if it is another. */
  source?: string;
  /** Rules that narrow `access`, here and beneath. */
  scope?: Scope;
}

export function accessTo(scope: Scope): Access {
  if (scope.denied) return 'none';
  return scope.isWritable ? 'write' : 'read';
}

/** Another spelling of a path that is mounted, such as `/bin` for `/usr/bin`. */
export interface Alias {
  path: string;
  real: string;
}

export interface View {
  mounts: Mount[];
  aliases: Alias[];
}

/** The directories above an absolute path, nearest first. */
export function ancestorsOf(path: string): string[] {
  const ancestors: string[] = [];
  for (let at = path; at !== '/'; ) {
    at = at.slice(0, Math.max(at.lastIndexOf('/'), 1));
    ancestors.push(at);
  }
  return ancestors;
}

/**
 * Puts parents before their children. Of two mounts on one path the later wins. A mount cannot be
 * renamed but the directories above it can, so those that are writable become mounts as well.
 */
export function arrange({ mounts, aliases }: View): View {
  const arranged = new Map<string, Mount>();
  const above = (path: string): Mount | undefined =>
    arranged.get(ancestorsOf(path).find((ancestor) => arranged.has(ancestor)) ?? '');

  const distinct = new Map(mounts.map((mount) => [mount.path, mount]));
  for (const mount of [...distinct.values()].sort((a, b) => a.path.length - b.path.length)) {
    const outer = above(mount.path);
    const isShown = outer?.access === 'read' || outer?.access === 'write';
    const addsNothing = mount.access === outer?.access && !mount.scope && !mount.source;
    if (mount.access === 'none' ? !isShown : addsNothing) continue;
    if (outer?.access === 'write') {
      for (const path of ancestorsOf(mount.path).reverse()) {
        if (path.length > outer.path.length)
          arranged.set(path, { path, access: 'write', isDirectory: true });
      }
    }
    arranged.set(mount.path, mount);
  }

  const links = new Map<string, Alias>();
  for (const alias of aliases.toSorted((a, b) => a.path.length - b.path.length)) {
    const isShown = [alias.path, ...ancestorsOf(alias.path)].some(
      (path) => arranged.has(path) || links.has(path),
    );
    if (!isShown) links.set(alias.path, alias);
  }
  return { mounts: [...arranged.values()], aliases: [...links.values()] };
}
