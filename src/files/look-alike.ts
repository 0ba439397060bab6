// Names that look the same and are not: macOS puts U+202F in screenshots and decomposes accents,
// and neither a person nor a model can see that, or is likely to type it.

import { hasCode, type SystemError, systemError } from '../errors.js';
import { failed } from '../guard/failure.js';
import type { Guard } from '../guard/guard.js';
import { list } from '../guard/listing.js';
import { lookUp } from '../guard/metadata.js';
import { Route } from '../guard/route.js';
import type { Task } from '../native/task.js';

// Each name is looked up by the whole path before it, so the time grows with the square of this.
const LONGEST_PATH = 4096;
// Anything but printable ASCII, and of that the space and the quotes.
const MAY_DIFFER = /[^!#-&(-~]/;

function appearance(name: string): string {
  return name
    .normalize()
    .replace(/\p{Zs}/gu, ' ')
    .replace(/[\u2018\u2019]/g, "'")
    .replace(/[\u201c\u201d]/g, '"');
}

function spelledOut(path: string): string {
  const escaped = (unit: string): string =>
    `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(path).replace(/[^ -~]/g, escaped);
}

/** The names in `directory` that look like `name`, or none if `name` itself is there. */
function* lookAlikesOf(guard: Guard, directory: string, name: string): Task<string[]> {
  try {
    const exact = new Route(guard, 'peek', 'lstat', directory + name);
    if (!failed(yield* lookUp(exact, { noFollow: true }))) return [];
    const { names } = yield* list(new Route(guard, 'peek', 'scandir', directory || '.'));
    const wanted = appearance(name);
    return names.filter((other) => MAY_DIFFER.test(other) && appearance(other) === wanted);
  } catch (error) {
    if (hasCode(error, 'EACCES', 'ENOENT', 'ENOTDIR', 'ELOOP')) return [];
    throw error;
  }
}

/** `path`, with each missing name replaced by its one look-alike. Several are ENOENT, naming them. */
export function* exactPath(guard: Guard, path: string): Task<string> {
  if (path.length > LONGEST_PATH || !MAY_DIFFER.test(path)) return path;
  let exact = '';
  // Names and the separators between them, in turn.
  for (const piece of path.split(process.platform === 'win32' ? /([\\/])/ : /(\/)/)) {
    const twins = MAY_DIFFER.test(piece) ? yield* lookAlikesOf(guard, exact, piece) : [];
    if (twins.length > 1) {
      const lookAlikes = twins.map((twin) => exact + twin);
      const named = lookAlikes.map((twin) => `'${twin}' (${spelledOut(twin)})`).join(' and ');
      const error = systemError(
        'ENOENT',
        { syscall: 'open', path },
        `these look like it: ${named}`,
      );
      throw Object.assign<SystemError, object>(error, { lookAlikes });
    }
    exact += twins[0] ?? piece;
  }
  return exact;
}

/** Runs `use` on `path`, and if that is missing on its look-alike, whose path the result then has. */
export function* orLookAlike<T extends object>(
  guard: Guard,
  path: string,
  use: (path: string) => Task<T>,
): Task<T & { path?: string }> {
  try {
    return yield* use(path);
  } catch (error) {
    const exact = hasCode(error, 'ENOENT') ? yield* exactPath(guard, path) : path;
    if (exact === path) throw error;
    return { ...(yield* use(exact)), path: exact };
  }
}
