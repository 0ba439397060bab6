// mkdtemp and its kin.
import { hasCode, systemError } from '../errors.js';
import { mkdir } from '../guard/entries.js';
import type { Guard } from '../guard/guard.js';
import { isRefusal } from '../guard/refusal.js';
import type { Task } from '../native/task.js';
import { removeTree } from '../tree/remove.js';
import { encode, isBytes, toOptions, toPath } from './arguments.js';
import { type Descriptor, openDescriptor } from './descriptors.js';
import { FileHandle } from './file-handle.js';
import type { Definition, Members } from './forms.js';
import { NODE, warnOnce } from './node-version.js';

const LETTERS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789';

/** `make` creates the entry; `present` shapes the result from its path, raw and as it was asked for. */
function define<T>(
  syscall: string,
  make: (guard: Guard, path: string) => Task<T>,
  present: (shown: string | Buffer, made: T, guard: Guard, path: string) => unknown,
): Definition {
  return (guard, given, givenOptions) => {
    const options = toOptions(givenOptions);
    const prefix = toPath(given, 'prefix');
    const encoding = NODE >= 26 && isBytes(given) ? 'buffer' : options.encoding;
    if (prefix.endsWith('X'))
      warnOnce(
        'mkdtemp() templates ending with X are not portable. For details see: https://nodejs.org/api/fs.html',
      );
    return (function* (): Task<unknown> {
      for (;;) {
        const random = crypto.getRandomValues(new Uint8Array(6));
        const path = prefix + Array.from(random, (byte) => LETTERS[byte % LETTERS.length]).join('');
        try {
          return present(encode(path, encoding), yield* make(guard, path), guard, path);
        } catch (error) {
          if (hasCode(error, 'EEXIST')) continue;
          throw isRefusal(error)
            ? error
            : systemError((error as { errno: number }).errno, { syscall, path });
        }
      }
    })();
  };
}

const makeDirectory = (guard: Guard, path: string): Task<void> => mkdir(guard, path, 0o700);

const makeFile = (guard: Guard, path: string): Task<Descriptor> =>
  openDescriptor(guard, path, { read: true, write: true, create: true, exclusive: true }, 0o600);

function* removeIfPresent(guard: Guard, path: string): Task<void> {
  try {
    yield* removeTree(guard, path);
  } catch (error) {
    if (!hasCode(error, 'ENOENT')) throw error;
  }
}

export const temporary: Members = {
  mkdtemp: { required: 1, run: define('mkdtemp', makeDirectory, (shown) => shown) },
  mkdtempDisposable: {
    required: 1,
    callback: false,
    run: define('mkdtemp', makeDirectory, (shown, _, guard, path) => {
      const remove = (): void => guard.sync(removeIfPresent(guard, path));
      return { path: shown, remove, [Symbol.dispose]: remove };
    }),
    promise: define('mkdtemp', makeDirectory, (shown, _, guard, path) => {
      const remove = (): Promise<void> => guard.async(removeIfPresent(guard, path));
      return { path: shown, remove, [Symbol.asyncDispose]: remove };
    }),
  },
  mkstemp: {
    required: 1,
    run: define('mkstemp', makeFile, (path, { fd }) => ({ path, fd })),
    promise: define('mkstemp', makeFile, (path, descriptor) => ({
      path,
      handle: new FileHandle(descriptor),
    })),
  },
};
