// A Windows link is made either for a file or for a directory, and works only for that.
import { Flag, isFailure, Op } from '../native/table.js';
import type { Task } from '../native/task.js';
import { isRefusal } from './refusal.js';
import { Route } from './route.js';
import { isWindows, parse, under } from './spelling.js';

export type LinkType = 'file' | 'dir' | 'junction';

/** A link's target as a path from the root. `place` has been resolved. */
export function fromRoot(place: Route, target: string): string {
  if (parse(target).absolute) return target;
  return place.clean.slice(0, place.clean.lastIndexOf('/') + 1) + target;
}

function* leadsToDirectory(place: Route, path: string): Task<boolean> {
  try {
    const end = new Route(place.origin, 'peek', 'symlink', path);
    return !isFailure(yield* end.attempt(Op.stat, Flag.Directory));
  } catch (error) {
    if (isRefusal(error)) return false;
    throw error;
  }
}

/** The arguments of Op.symlink. As in Node, with no `type` the target decides. */
export function* describeLink(
  place: Route,
  target: string,
  type: LinkType | undefined,
): Task<[flags: number, junction: number, says: string]> {
  if (!isWindows) return [0, 0, target];
  const path = fromRoot(place, target);
  const isDirectory = type ? type !== 'file' : yield* leadsToDirectory(place, path);
  // A junction must be absolute, and the kernel resolves no "." or ".." in an absolute target.
  const isAbsolute = type === 'junction' || parse(target).absolute;
  const says = isAbsolute ? under(place.origin.spellings[0] as string, path) : target;
  return [isDirectory ? Flag.Directory : 0, Number(type === 'junction'), says];
}
