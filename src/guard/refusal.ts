import { type Call, type SystemError, systemError } from '../errors.js';
import { Stop } from '../native/table.js';
import type { Scope } from './scope.js';

const refusals = process.getBuiltinModule('node:diagnostics_channel').channel('rootguard:refusal');

/** Why a root refused a call. */
export type RefusalReason =
  'outside' | 'denied' | 'read_only' | 'hard_link' | 'special_file' | 'invalid_name';

/** An `EACCES` that a root raised. It is also published on the channel `rootguard:refusal`. */
export interface Refusal extends SystemError {
  code: 'EACCES';
  reason: RefusalReason;
  /** The glob that matched, where one did. */
  rule?: string;
  /** The real path of the root that refused. */
  root: string;
  /** The id of the run, if the root is a workspace's. */
  run?: string;
  /** Set on a harmless look for a project's files, such as `package.json`, above the root. */
  probe?: true;
}

/** Whether `error` is a root's refusal, as opposed to the system's own `EACCES`. */
export function isRefusal(error: unknown): error is Refusal {
  const { code, reason } = (error ?? {}) as Partial<Refusal>;
  return code === 'EACCES' && typeof reason === 'string';
}

/** The root that a call was made on, and the run that the root belongs to. */
export interface Owner {
  readonly root: string;
  readonly run?: string | undefined;
}

/** Hears what calls through a root have done. Paths are clean, and relative to that root. */
export interface Observer {
  changed(path: string): void;
  /** A file was opened for its contents. */
  opened?: ((path: string) => void) | undefined;
  refused(error: Refusal): void;
}

/** What a refusal needs of the guard that made it. */
export interface Witness {
  readonly owner?: Owner | undefined;
  /** Here it takes absolute paths. */
  readonly observer?: Observer | undefined;
}

/** A call on a root, such as a Route. */
export interface GuardedCall extends Call {
  need?: string;
  origin?: Witness | undefined;
}

/** Makes a refusal, and publishes it unless it is of a peek. */
export function refusal(
  reason: RefusalReason,
  call: GuardedCall,
  advice: string,
  details?: Pick<Refusal, 'rule' | 'probe'>,
): Refusal {
  const error = systemError('EACCES', call, advice) as Refusal;
  Object.assign(error, { reason }, details, call.origin?.owner);
  return call.need === 'peek' ? error : publish(error, call.origin);
}

/** Reports a refusal on the diagnostics channel. */
export function publish(error: Refusal, origin: Witness | undefined): Refusal {
  origin?.observer?.refused(error);
  refusals.publish(error);
  return error;
}

/** The refusal to change, or if it is denied even to see, a path with this scope. */
export function ruleRefusal(scope: Scope, call: GuardedCall, subject = 'it'): Refusal {
  if (scope.denied) {
    const { glob } = scope.denied;
    const advice = `${subject} is denied by the rule "${glob}", and cannot be read, written or listed`;
    return refusal('denied', call, advice, { rule: glob });
  }
  const places = scope.ungranted.at(-1);
  const allowed = places?.length ? `; only these can be changed: ${places.join(', ')}` : '';
  const glob = scope.readOnly?.glob;
  const cause = glob === undefined ? '' : ` by the rule "${glob}"`;
  const advice =
    places?.length === 0
      ? 'the whole root is read-only'
      : `${subject} is read-only${cause}${allowed}`;
  return refusal('read_only', call, advice, glob === undefined ? {} : { rule: glob });
}

/** The error for a negative result of the addon. */
export function failure(result: number, call: GuardedCall): SystemError {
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
