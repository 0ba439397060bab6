const { getSystemErrorMap } = process.getBuiltinModule('node:util');

/** What went wrong, for failures that are neither system errors nor refusals. */
export type ErrorCode =
  | 'addon_unavailable'
  | 'ambiguous_match'
  | 'contract_violation'
  | 'corrupt'
  | 'expired'
  | 'invalid_manifest'
  | 'invalid_option'
  | 'invalid_state'
  | 'limit_exceeded'
  | 'lock_timeout'
  | 'no_match'
  | 'not_found'
  | 'sandbox_unavailable'
  | 'stale_input'
  | 'store_unavailable'
  | 'unauthorized'
  | 'unsafe_archive'
  | 'unsupported_format'
  | 'verification_failed'
  | 'version_conflict'
  | 'workspace_busy'
  | 'workspace_exists';

/** A failure of rootguard's own. Details such as `path` or `expected` depend on `code`. */
export class RootguardError extends Error {
  readonly code: ErrorCode;
  [detail: string]: unknown;

  constructor(code: ErrorCode, message: string, details: Record<string, unknown> = {}) {
    const { cause, ...rest } = details;
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, rest);
  }

  override get name(): string {
    return 'RootguardError';
  }
}

/** The call that a system error names. */
export interface Call {
  syscall: string;
  path?: string | undefined;
  dest?: string | undefined;
}

/** An error with the shape of those from `node:fs`. */
export interface SystemError extends Error, Call {
  code: string;
  errno: number;
}

let systemErrors: Map<number | string, [errno: number, code: string, meaning: string]> | undefined;

function lookUp(key: number | string): [errno: number, code: string, meaning: string] {
  if (!systemErrors) {
    systemErrors = new Map();
    for (const [errno, [code, meaning]] of getSystemErrorMap()) {
      systemErrors.set(errno, [errno, code, meaning]).set(code, [errno, code, meaning]);
    }
  }
  const unknown = `Unknown system error ${key}`;
  return systemErrors.get(key) ?? [Number(key), unknown, unknown];
}

/** The name of one of libuv's error numbers, such as `ENOENT`. */
export function errorName(errno: number): string {
  return lookUp(errno)[1];
}

/** Builds Node's error for a libuv error number or name. `advice` follows Node's own message. */
export function systemError(which: number | string, call: Call, advice?: string): SystemError {
  const [errno, code, meaning] = lookUp(which);
  const path = call.path?.toWellFormed();
  const dest = call.dest?.toWellFormed();
  let message = `${code}: ${meaning}, ${call.syscall}`;
  if (path !== undefined) message += ` '${path}'`;
  if (dest !== undefined) message += ` -> '${dest}'`;
  const error = new Error(advice ? `${message}: ${advice}` : message) as SystemError;
  error.errno = errno;
  error.code = code;
  error.syscall = call.syscall;
  if (path !== undefined) error.path = path;
  if (dest !== undefined) error.dest = dest;
  return error;
}

/** Whether `error` has one of these codes. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as { code?: string } | null | undefined)?.code ?? '');
}
