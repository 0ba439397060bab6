// Checking that an output is of the media type that was declared for it.
import { signatureOf } from '../../files/media.js';
import type { Guard } from '../../guard/guard.js';
import type { Task } from '../../native/task.js';
import { type Measured, openListed } from '../../tree/hash.js';

const LARGEST_JSON = 500 * 1024 * 1024;
const HEAD = 1024;

function* head(guard: Guard, path: string, size: number): Task<Buffer> {
  const bytes = Buffer.allocUnsafe(size);
  const file = yield* openListed(guard, path);
  return bytes.subarray(0, file ? yield* file.closeAfter(file.read(bytes, 0)) : 0);
}

/** Why the file is not of `declared`, if it is not. */
export function* typeProblem(
  guard: Guard,
  { path, size }: Measured,
  declared: string,
): Task<string | undefined> {
  const type = declared.replace(/ *;.*/, '').toLowerCase();
  if (type !== 'application/json' && !type.endsWith('+json')) {
    const signature = signatureOf(type);
    if (!signature || signature.test((yield* head(guard, path, HEAD)).toString('hex'))) return;
    return `does not start with the signature of ${type}`;
  }
  if (size > LARGEST_JSON)
    return 'is over 500 MiB, too large to be checked as JSON; declare no type';
  const bytes = yield* head(guard, path, size);
  try {
    JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
    return undefined;
  } catch (error) {
    return error instanceof SyntaxError
      ? `is not JSON (${JSON.stringify(error.message).slice(1, -1)})`
      : 'is not JSON, which must be UTF-8';
  }
}
