// rootguard/local-store: the default store's plain files, in a directory of the user's choice.
import { resolve } from 'node:path';
import { checkOptions, invalidOption } from '../options.js';
import { DEFAULT_LEASE, type Duration, leaseOf } from './duration.js';
import { LocalStore } from './local.js';
import type { Store } from './store.js';

/** Options of `localStore`. */
export interface LocalStoreOptions {
  /** The directory, which is made if it is missing. */
  dir: string;
  /** How long a silent owner keeps its run. Default: `'60s'`. */
  lease?: Duration | undefined;
}

/** A store of plain files in a directory of your choice, which several `dir`s may share. */
export function localStore(options: LocalStoreOptions): Store {
  checkOptions(options, ['dir', 'lease'], 'localStore');
  if (typeof options?.dir !== 'string' || options.dir === '')
    throw invalidOption('dir', 'the path of a directory');
  return new LocalStore(resolve(options.dir), leaseOf(options.lease ?? DEFAULT_LEASE));
}
