// Git's binary patches: the whole of each version, deflated and spelt in base 85.
import { createHash } from 'node:crypto';
import { constants, deflateSync } from 'node:zlib';
import { hasCode } from '../errors.js';
import { LARGEST_DIFF } from './hunks.js';

/** The hash by which a repository names its objects. Outside any, git uses SHA-1. */
export type ObjectFormat = 'sha1' | 'sha256';

const DIGITS = Buffer.from(
  '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~',
);
const BYTES_PER_LINE = 52;
// A length, five digits for every four bytes, and a newline.
const LINE_LENGTH = 67;

/** The id of a blob with these bytes, or git's id for none. */
export function objectId(bytes: Buffer | null, format: ObjectFormat): string {
  if (!bytes) return '0'.repeat(format === 'sha1' ? 40 : 64);
  return createHash(format).update(`blob ${bytes.length}\0`).update(bytes).digest('hex');
}

function base85(bytes: Buffer): string {
  const padded = Buffer.concat([bytes], bytes.length + 3);
  const text = Buffer.alloc(Math.ceil(bytes.length / BYTES_PER_LINE) * LINE_LENGTH);
  let at = 0;
  for (let start = 0; start < bytes.length; start += BYTES_PER_LINE) {
    const count = Math.min(BYTES_PER_LINE, bytes.length - start);
    // The lengths 1 to 52 are the letters A to Z and a to z.
    text[at++] = DIGITS[9 + count] as number;
    for (let i = 0; i < count; i += 4, at += 5) {
      let word = padded.readUInt32BE(start + i);
      for (let place = 4; place >= 0; place--, word = Math.floor(word / 85))
        text[at + place] = DIGITS[word % 85] as number;
    }
    text[at++] = 0x0a;
  }
  return text.toString('latin1', 0, at);
}

function literal(bytes: Buffer | null): string {
  const options = { level: constants.Z_BEST_SPEED, maxOutputLength: LARGEST_DIFF / 2 };
  return `literal ${bytes?.length ?? 0}\n${base85(deflateSync(bytes ?? '', options))}\n`;
}

/** The `index` line and the patch in both directions, or nothing if no string could hold them. */
export function binaryPatch(
  before: Buffer | null,
  after: Buffer | null,
  format: ObjectFormat,
): string | undefined {
  try {
    const body = literal(after) + literal(before);
    return `index ${objectId(before, format)}..${objectId(after, format)}\nGIT binary patch\n${body}`;
  } catch (error) {
    if (hasCode(error, 'ERR_BUFFER_TOO_LARGE')) return undefined;
    throw error;
  }
}
