// Whether the agent has commits or stashes that exist nowhere but in its copy. No git is run.
import { tipsOf } from '../../git/commits.js';
import { DOT_GIT } from '../../git/names.js';
import type { Task } from '../../native/task.js';
import { inDirectory, joinPaths, typeAt } from '../../tree/entry.js';
import type { Comparison } from './comparison.js';

/** The repositories of the copy with a ref that was neither pinned nor carried by `commit`. */
export function* withOwnCommits({ baseline, listing, place }: Comparison): Task<string[]> {
  const { run, record, committed } = baseline;
  // Format 1 did not record the refs, so any repository that the agent could write to counts.
  if (record.format === 1) return run.manifest.allowGitWrites ? listing.repositories : [];
  const pinned = new Map(record.tips);
  const found: string[] = [];
  for (const path of listing.repositories) {
    const gitDir = `${place}/${joinPaths(path, DOT_GIT)}`;
    const isDirectory = (yield* typeAt(run.guard, gitDir)) === 'd';
    const tips = isDirectory ? yield* inDirectory(run.guard, gitDir, tipsOf) : undefined;
    const known = new Set(pinned.get(path));
    if (!tips?.every((id) => known.has(id) || committed.has(id))) found.push(path);
  }
  return found;
}
