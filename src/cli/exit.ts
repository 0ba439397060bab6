// How the command line ends: its exit codes, and what it says of a failure.
import { note, printJson } from './terminal.js';

/** `errors` lists the error codes that lead to each exit code. */
export const EXITS = {
  ok: { code: 0, meaning: 'Done', errors: [] },
  other: { code: 1, meaning: 'Another failure, such as a full disk', errors: [] },
  usage: {
    code: 2,
    meaning: 'A mistake in the arguments or the manifest',
    errors: ['usage', 'invalid_manifest', 'invalid_option'],
  },
  command: { code: 3, meaning: 'The command failed', errors: ['command_failed'] },
  refused: {
    code: 4,
    meaning: 'The outputs were refused: by the manifest, by --verify, or as stale',
    errors: ['contract_violation', 'verification_failed', 'stale_input'],
  },
  missing: {
    code: 5,
    meaning: 'No such run or file, or it has expired',
    errors: ['not_found', 'expired'],
  },
  conflict: {
    code: 6,
    meaning: 'A conflict: the run exists, is busy or is finished, or a file has changed',
    errors: ['workspace_exists', 'workspace_busy', 'invalid_state', 'version_conflict', 'EEXIST'],
  },
  machine: {
    code: 7,
    meaning: 'This machine lacks something: see rootguard doctor',
    errors: ['sandbox_unavailable', 'addon_unavailable'],
  },
  timeout: { code: 124, meaning: "The manifest's timeout passed", errors: ['timed_out'] },
  interrupted: {
    code: 130,
    meaning: 'Interrupted (128 + the signal); the run can be resumed',
    errors: [],
  },
} satisfies Record<string, { code: number; meaning: string; errors: string[] }>;

/** A failure that only the command line has. */
export class Failure extends Error {
  constructor(
    readonly code: string,
    message: string,
    /** Lines that say what to try next. */
    readonly advice: string[] = [],
    readonly exit?: number,
  ) {
    super(message);
  }
}

export function usageError(message: string, ...advice: string[]): Failure {
  return new Failure('usage', message, advice);
}

/** Prints a failure and gives its exit code. With `json`, `facts` are printed beside the error. */
export function report(error: unknown, json: boolean, facts: object = {}): number {
  const {
    code = 'internal',
    message: original,
    stack,
    advice = [],
    exit,
  } = error as Partial<Failure>;
  const message = original
    ?.replace('workspaces.list()', '"rootguard ls"')
    .replace(/Merge first, or (.*) "only"/, 'Run "rootguard merge" first, or $1 --only');
  if (json) printJson({ ...facts, error: { code, message } });
  // An error without a code is a bug in rootguard, so its stack is shown.
  note(...(code === 'internal' ? `${stack}`.split('\n') : [`rootguard: ${message}`]), ...advice);
  const known = Object.values(EXITS).find(({ errors }) => (errors as string[]).includes(code));
  return exit ?? (known ?? EXITS.other).code;
}
