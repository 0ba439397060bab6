import { isInDotGit, plainName } from '../../git/names.js';
import { isAtOrBeneath } from '../../tree/entry.js';
import { pinnedGitDirs } from '../manifest/manifest.js';
import type { RunDirectory } from '../run/directory.js';

/** Whether a path lies in a `.git` that the run itself made, and no rule of the manifest protects it. */
export function isInOwnRepository(
  { manifest, manifestScope }: RunDirectory,
  path: string,
): boolean {
  if (!isInDotGit(path) || !manifestScope.at(path).isWritable) return false;
  // A pin of format 1 does not say which repositories it came with.
  const unknown = Object.entries(manifest.inputs).filter(([, { repositories }]) => !repositories);
  const pinned = [...pinnedGitDirs(manifest), ...unknown.map(([name]) => `work/${name}`)];
  return !pinned.some((top) => isAtOrBeneath(plainName(path), plainName(top)));
}
