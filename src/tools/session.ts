// What the tools of one conversation share, and the defaults of `createTools` and the MCP server.
import type { RootOptions } from '../guard/rules.js';
import { invalidOption } from '../options.js';
import type { Directories } from './directories.js';
import { SeenFiles } from './seen.js';

export interface Session {
  directories: Directories;
  readonly seen: SeenFiles;
  readonly maxOutput: number;
}

/** Hooks and config in .git run code when someone later calls git. */
export function protectingGit(allowGitWrites: boolean, rules: RootOptions = {}): RootOptions {
  return allowGitWrites ? rules : { ...rules, readOnly: [...(rules.readOnly ?? []), '.git'] };
}

export function startSession(directories: Directories, maxOutput = 100_000): Session {
  if (!Number.isInteger(maxOutput) || maxOutput < 1000 || maxOutput > 32_000_000)
    throw invalidOption('maxOutput', 'a number of bytes from 1000 to 32000000');
  return { directories, seen: new SeenFiles(), maxOutput };
}
