// Finds the runs that `rootguard wrap` made for a project.
import { createHash } from 'node:crypto';
import { dirname } from 'node:path';
import { realPathOf } from '../guard/trusted.js';
import type { PinnedManifest, RunInfo } from '../workspace/types.js';
import type { Call } from './arguments.js';
import { Failure } from './exit.js';
import { suggestion, workspacesOf } from './state.js';

/** The name of the editable input in a run of `wrap`. */
export const PROJECT = 'project';

/** For the help of the commands that fall back on `lastRun`. */
export const WITHOUT_ID = 'Without ID, it takes the last run of "rootguard wrap" in this project.';

export function byCreation(a: RunInfo, b: RunInfo): number {
  return Date.parse(a.createdAt ?? '0') - Date.parse(b.createdAt ?? '0');
}

/** The `owner` of the runs of the project whose real path is `directory`. */
export function ownerFor(directory: string): string {
  return `wrap-${createHash('sha256').update(directory).digest('hex').slice(0, 12)}`;
}

/** The project that a run was made for, if `wrap` made it. */
export function wrappedProject(manifest: PinnedManifest | undefined): string | undefined {
  const from = manifest?.inputs[PROJECT]?.from;
  return from !== undefined && manifest?.owner === ownerFor(from) ? from : undefined;
}

/** Those of `runs` that are the project's, newest first. */
export function runsOf(runs: RunInfo[], project: string): RunInfo[] {
  const owner = ownerFor(project);
  return runs.filter((run) => run.owner === owner).sort((a, b) => byCreation(b, a));
}

/** The id of the newest run of the project at or above `directory`. */
export async function lastRun(call: Call, directory = '.'): Promise<string> {
  const { real } = realPathOf(directory);
  const runs = await workspacesOf(call).list();
  for (let project = real; ; project = dirname(project)) {
    const [run] = runsOf(runs, project);
    if (run) return run.id;
    if (project === dirname(project)) break;
  }
  throw new Failure('not_found', `"rootguard wrap" has left no run for ${real}.`, [
    `Start one: ${suggestion(call, ['wrap'], '-- COMMAND...')}`,
    `Or give the id of another run: ${suggestion(call, ['ls'])}`,
  ]);
}
