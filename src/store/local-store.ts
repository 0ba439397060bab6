// rootguard/local-store: the default store's plain files, in a directory of the user's choice.
import { resolve } from 'node:path';
import { ANYTHING, kind, readOptions, required } from '../options.js';
import { type Duration, leaseOf } from './duration.js';
import { LocalStore } from './local.js';
import type { Store } from './store.js';

/** Options of `localStore`. */
export interface LocalStoreOptions {
  /** The directory, which is made if it is missing. */
  dir: string;
  /** How long a silent owner keeps its run. Default: `'60s'`. */
  lease?: Duration | undefined;
}

const KINDS = {
  dir: required(kind('the path of a directory', (dir) => typeof dir === 'string' && dir !== '')),
  lease: ANYTHING,
};

/** A store of plain files in a directory of your choice, which several `dir`s may share. */
export function localStore(options: LocalStoreOptions): Store {
  const { dir, lease } = readOptions(options, KINDS, 'localStore');
  return new LocalStore(resolve(dir), leaseOf(lease));
}
