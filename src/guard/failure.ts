import { errorName, hasCode, type SystemError, systemError } from '../errors.js';
import { isFailure, isLink, type Result, Stop } from '../native/table.js';
import type { Task } from '../native/task.js';
import { type GuardedCall as Call, failure } from './refusal.js';

const OWN_CODES: Record<number, string> = {
  [Stop.Link]: 'ELOOP',
  [Stop.SpecialFile]: 'EACCES',
  [Stop.HardLink]: 'EACCES',
  [Stop.Closed]: 'EBADF',
  [Stop.NoMemory]: 'ENOMEM',
  [Stop.Unclean]: 'EINVAL',
};

/** A failed call as a value, for callers that expect failures. An Error costs far more to make. */
export class Failure {
  readonly #result: number;
  readonly #call: Call;

  constructor(result: number, call: Call) {
    this.#result = result;
    this.#call = call;
  }

  /** The failure that a result of the addon stands for, if any. */
  static of(result: Result, call: Call): Failure | undefined {
    if (isLink(result)) return new Failure(Stop.Link, call);
    return isFailure(result) ? new Failure(result, call) : undefined;
  }

  /** The code that its error has, such as `ENOENT`. */
  get code(): string {
    return OWN_CODES[this.#result] ?? errorName(this.#result);
  }

  /** Whether there is no such entry: ENOENT or ENOTDIR. */
  get isMissing(): boolean {
    return this.code === 'ENOENT' || this.code === 'ENOTDIR';
  }

  /** Whether a call that follows no link met one. */
  get isLink(): boolean {
    return this.#result === Stop.Link;
  }

  /** Whether the entry is a FIFO, socket or device, which is never opened. */
  get isSpecialFile(): boolean {
    return this.#result === Stop.SpecialFile;
  }

  /** The error to throw. It names `call`, which may be a Route, in place of the call that failed. */
  toError(call: Call = this.#call): SystemError {
    return this.isLink
      ? systemError('ELOOP', call, 'it became a link while the tree was in use')
      : failure(this.#result, call);
  }
}

export function failed(outcome: unknown): outcome is Failure {
  return outcome instanceof Failure;
}

/** The refusal to open a FIFO, socket or device. */
export function specialFile(call: Call): SystemError {
  return failure(Stop.SpecialFile, call);
}

/** Gives undefined if `task` fails for want of an entry. */
export function* ifPresent<T>(task: Task<T>): Task<T | undefined> {
  try {
    return yield* task;
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return undefined;
    throw error;
  }
}

/** The refusal to change a file that has other names. */
export function hardLinked(call: Call): SystemError {
  return failure(Stop.HardLink, call);
}

export function* orThrow<T>(task: Task<T | Failure>): Task<T> {
  const outcome = yield* task;
  if (outcome instanceof Failure) throw outcome.toError();
  return outcome;
}
