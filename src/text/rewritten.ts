// New text for a whole file, in the form that the file had.
import type { Task } from '../native/task.js';
import {
  BOM,
  encode,
  encodingNeeded,
  isBinary,
  isWide,
  loadEncodings,
  markedEncoding,
  UTF8,
  withoutBom,
} from './form.js';

const { isUtf8 } = process.getBuiltinModule('node:buffer');

const ENDINGS = { lf: '\n', crlf: '\r\n', cr: '\r' };
// This much of a file shows which line endings it has.
const SAMPLE = 256 * 1024;

type Ending = keyof typeof ENDINGS;

/** What is to differ from the form that the file has. */
export interface FormChanges {
  /** A checked encoding. */
  encoding?: string | undefined;
  bom?: boolean | undefined;
  lineEndings?: Ending | undefined;
}

/** Line endings are absent where the text's own are left as they are. */
export interface Form {
  encoding: string;
  bom: boolean;
  lineEndings: Ending | undefined;
}

/** The ending to give `content`, in a file that held `old`. */
function endingToKeep(old: string, content: string): Ending | undefined {
  const count = (ending: string): number => old.split(ending).length - 1;
  const [all, crlf] = [count('\n'), count('\r\n')];
  if (all === 0) return old.includes('\r') ? 'cr' : undefined;
  // A CSV file ends its rows in CRLF and has LF within cells. Text that has both means both.
  if (crlf < all && content.includes('\r\n')) return undefined;
  return crlf * 2 >= all ? 'crlf' : undefined;
}

/** The bytes that replace `old`, and their form. Refused if that would take a guess at its encoding. */
export function* rewritten(
  old: Buffer,
  content: string,
  changes: FormChanges,
  path: string,
): Task<{ bytes: Buffer; form: Form }> {
  const marked = markedEncoding(old);
  if (!marked && !changes.encoding) {
    const how = 'so it was not written. To convert it, ask for "utf-8"';
    if (isBinary(old))
      throw encodingNeeded(path, `is binary, or UTF-16 without a byte order mark, ${how}`);
    if (!isUtf8(old) && /[^\0-\x7f]/.test(content))
      throw encodingNeeded(path, `is not UTF-8 and the new text is not ASCII, ${how}`);
  }
  const encoding = changes.encoding ?? marked ?? UTF8;
  if (!marked && encoding === UTF8 && content.includes('\ufffd') && !isUtf8(old))
    throw encodingNeeded(
      path,
      'is not UTF-8, and "\ufffd" in the new text would replace characters that were never read',
    );
  const had = marked ?? encoding;
  const sample = old.subarray(0, SAMPLE);
  const oldText =
    had === UTF8
      ? sample.toString('latin1')
      : (yield* loadEncodings()).decoderFor(had).write(sample);
  const lineEndings = changes.lineEndings ?? endingToKeep(oldText, content);

  // Without a mark, nothing would tell a new UTF-16 or UTF-32 file from a binary one.
  const needsMark = isWide(encoding) ? marked !== undefined || !isBinary(old) : marked === encoding;
  const bom = changes.bom ?? (needsMark || (encoding.startsWith('utf-') && content[0] === BOM));
  const body = withoutBom(content);
  const hasOnlyCr = lineEndings && !body.includes('\n');
  const text = lineEndings
    ? body.replace(hasOnlyCr ? /\r/g : /\r?\n/g, ENDINGS[lineEndings])
    : body;
  const bytes = yield* encode(bom ? BOM + text : text, encoding, path);
  return { bytes, form: { encoding, bom, lineEndings } };
}
