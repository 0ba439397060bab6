import { type Call, type SystemError, systemError } from '../errors.js';
import { Stop } from '../native/table.js';
import type { Scope } from './scope.js';

/** Why a root refused a call. */
export type RefusalReason =
  'outside' | 'denied' | 'read_only' | 'hard_link' | 'special_file' | 'invalid_name';

/** An `EACCES` that a root raised. It is also published on the channel `rootguard:refusal`. */
export interface Refusal extends SystemError {
  code: 'EACCES';
  reason: RefusalReason;
  /** The glob that matched, where one did. */
  rule?: string;
}

/** Whether `error` is a root's refusal, as opposed to the system's own `EACCES`. */
export function isRefusal(error: unknown): error is Refusal {
  const { code, reason } = (error ?? {}) as Partial<Refusal>;
  return code === 'EACCES' && typeof reason === 'string';
}

export function refusal(
  reason: RefusalReason,
  call: Call & { need?: string },
  advice: string,
  rule?: string,
): Refusal {
  const error = systemError('EACCES', call, advice) as Refusal;
  error.reason = reason;
  if (rule !== undefined) error.rule = rule;
  return call.need === 'peek' ? error : publish(error);
}

/** Reports a refusal on the diagnostics channel. */
export function publish(error: Refusal): Refusal {
  process.getBuiltinModule('node:diagnostics_channel').channel('rootguard:refusal').publish(error);
  return error;
}

/** The refusal to change, or if it is denied even to see, a path with this scope. */
export function ruleRefusal(scope: Scope, call: Call, subject = 'it'): Refusal {
  if (scope.denied) {
    const { glob } = scope.denied;
    const advice = `${subject} is denied by the rule "${glob}", and cannot be read, written or listed`;
    return refusal('denied', call, advice, glob);
  }
  const places = scope.ungranted.at(-1);
  const allowed = places?.length ? `; only these can be changed: ${places.join(', ')}` : '';
  const glob = scope.readOnly?.glob;
  const cause = glob === undefined ? '' : ` by the rule "${glob}"`;
  const advice =
    places?.length === 0
      ? 'the whole root is read-only'
      : `${subject} is read-only${cause}${allowed}`;
  return refusal('read_only', call, advice, glob);
}

/** The error for a negative result of the addon. */
export function failure(result: number, call: Call): SystemError {
  switch (result) {
    case Stop.SpecialFile:
      return refusal(
        'special_file',
        call,
        'it is a FIFO, socket or device; only files and directories can be opened',
      );
    case Stop.HardLink:
      return refusal(
        'hard_link',
        call,
        'the file has other hard links, which may lie outside the root; replace it with a new file instead',
      );
    case Stop.Closed:
      return systemError('EBADF', call, 'the root is closed');
    case Stop.NoMemory:
      return systemError('ENOMEM', call);
    case Stop.Unclean:
      return systemError('EINVAL', call);
    default:
      return systemError(result, call);
  }
}
