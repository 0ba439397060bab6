import type { Observer } from '../../guard/refusal.js';
import type { Happening } from './types.js';

/** Turns what a run's root does into events. */
export function observerFor(record: (event: Happening) => void, withReads: boolean): Observer {
  return {
    changed: (path) => record({ type: 'write', path }),
    opened: withReads ? (path) => record({ type: 'read', path }) : undefined,
    refused: ({ path = '', dest, reason, rule }) =>
      record({ type: 'refusal', path, dest, reason, rule }),
  };
}
