import { open } from '../guard/contents.js';
import type { Guard } from '../guard/guard.js';
import { isRefusal } from '../guard/refusal.js';
import type { Task } from '../native/task.js';
import { coded, wrongType } from './argument-errors.js';
import { toObject, toPath } from './arguments.js';
import type { Member } from './forms.js';
import { hasChangeFrom } from './node-version.js';

const GIVES_SYSTEM_ERRORS = hasChangeFrom({ 24: 22, 26: 9 });
const CHECKS_FALSY_TYPE = hasChangeFrom({ 26: 11 });

// Node's own file Blob opens its path again for every read, so this one holds the bytes instead.
function* read(guard: Guard, path: string, type: string): Task<Blob> {
  const parts: Blob[] = [];
  try {
    const file = yield* open(guard, path, { read: true, file: true });
    yield* file.closeAfter(
      file.readThrough((chunk) => void parts.push(new Blob([chunk as Buffer<ArrayBuffer>]))),
    );
  } catch (cause) {
    if (isRefusal(cause) || GIVES_SYSTEM_ERRORS) throw cause;
    throw Object.assign(coded(TypeError, 'ERR_INVALID_ARG_VALUE', 'Unable to open file as blob'), {
      cause,
    });
  }
  return new Blob(parts, { type });
}

export const openAsBlob: Member = {
  required: 1,
  run(guard, path, options) {
    const given = toObject(options).type;
    const type = given === undefined || (!CHECKS_FALSY_TYPE && !given) ? '' : given;
    if (typeof type !== 'string') throw wrongType('options.type', 'of type string', type);
    return read(guard, toPath(path), type);
  },
};
