import { fromBytes } from '../native/names.js';
import { Flag, Op } from '../native/table.js';
import type { Task } from '../native/task.js';
import type { Guard } from './guard.js';
import { Route } from './route.js';

/** file, directory, link, FIFO (pipe), socket, character device, block device, unknown */
export type EntryType = 'f' | 'd' | 'l' | 'p' | 's' | 'c' | 'b' | '?';

/** A directory's entries in byte order. `types[i]` is the EntryType of `names[i]`. */
export interface Listing {
  names: string[];
  types: string;
}

/** Reads what Op.list returned. It holds denied names too. */
export function parseListing(result: string | Buffer): Listing {
  const names = fromBytes(result).split('/');
  return { types: names.pop() as string, names };
}

/** Lists the directory at the end of `route`, without what the rules deny. */
export function* list(route: Route): Task<Listing> {
  const all = parseListing(route.check<string | Buffer>(yield* route.attempt(Op.list, Flag.Text)));
  const isVisible = (name: string): boolean => !route.scope.child(name).denied;
  if (all.names.every(isVisible)) return all;
  const types = [...all.types].filter((_, i) => isVisible(all.names[i] as string));
  return { names: all.names.filter(isVisible), types: types.join('') };
}

/** The names of the directories in `guard`. */
export function* directoriesIn(guard: Guard): Task<string[]> {
  const { names, types } = yield* list(new Route(guard, 'read', 'scandir', '.'));
  return names.filter((_, i) => types[i] === 'd');
}
