import type { ErrorDetails } from './error-details.js';

const { getSystemErrorMap } = process.getBuiltinModule('node:util');

/** What went wrong, for failures that are neither system errors nor refusals. */
export type ErrorCode = keyof ErrorDetails;

/** A failure of rootguard's own. Checking `code` narrows it to that code's details. */
export type RootguardError<Code extends ErrorCode = ErrorCode> = {
  [Each in Code]: Error & { readonly code: Each } & ErrorDetails[Each];
}[Code];

// A class cannot have a union as the type of its instances, so its type is spelt out.
export const RootguardError = class extends Error {
  constructor(code: ErrorCode, message: string, details: { cause?: unknown } = {}) {
    const { cause, ...rest } = details;
    super(message, cause === undefined ? undefined : { cause });
    Object.assign(this, { code }, rest);
  }

  override get name(): string {
    return 'RootguardError';
  }
} as unknown as {
  new <Code extends ErrorCode>(
    code: Code,
    message: string,
    details?: Record<string, unknown>,
  ): RootguardError<Code>;
  readonly prototype: RootguardError;
};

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

/** Gives undefined if `work` fails with one of these codes. */
export function unlessFails<T>(work: Promise<T>, ...codes: string[]): Promise<T | undefined> {
  return work.catch((error) => {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  });
}

/** For a message: the first few of a list, and how many more it has. */
export function someOf(items: readonly string[], { most = 5, separator = ', ' } = {}): string {
  const more = items.length > most ? [`and ${items.length - most} more`] : [];
  return [...items.slice(0, most), ...more].join(separator);
}
