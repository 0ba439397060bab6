// What the tools of one conversation share, and the defaults of `createTools` and the MCP server.
import type { RootOptions } from '../guard/rules.js';
import { BOOLEAN, kind } from '../options.js';
import type { Directories } from './directories.js';
import { SeenFiles } from './seen-files.js';

export interface Session {
  directories: Directories;
  readonly seen: SeenFiles;
  readonly maxOutput: number;
  readonly durable: boolean;
  readonly strict: boolean;
}

/** How the tools answer and write. */
export interface SessionOptions {
  /** The bytes of text after which a result is cut. Default: 100,000. */
  maxOutput?: number | undefined;
  /** `false` answers a write before it is on the disk: atomic still, unless the machine fails. */
  durable?: boolean | undefined;
  /** Gives schemas for OpenAI's strict mode, in which optional arguments are required and nullable. */
  strict?: boolean | undefined;
}

export const SESSION_OPTIONS = {
  maxOutput: kind(
    'a number of bytes from 1000 to 32000000',
    (size) => Number.isInteger(size) && Number(size) >= 1000 && Number(size) <= 32_000_000,
  ),
  durable: BOOLEAN,
  strict: BOOLEAN,
};

/** Hooks and config in .git run code when someone later calls git. */
export function protectingGit(rules: RootOptions = {}): RootOptions {
  return { ...rules, readOnly: [...(rules.readOnly ?? []), '.git'] };
}

/** `options` have been checked against `SESSION_OPTIONS`. */
export function startSession(directories: Directories, options: SessionOptions): Session {
  const { maxOutput = 100_000, durable = true, strict = false } = options;
  return { directories, seen: new SeenFiles(), maxOutput, durable, strict };
}
