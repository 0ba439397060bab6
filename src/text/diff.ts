// One file's part of a patch in git's format.
import { isUtf8 } from 'node:buffer';
import { binaryPatch, type ObjectFormat } from './binary-patch.js';
import { sharedEnds } from './changed-lines.js';
import { quoted, textPatch } from './hunks.js';

const EMPTY = Buffer.alloc(0);
const LINK = 0o120000;

/** Modes as git has them, such as 0o100755 or 0o120000. */
interface Modes {
  before?: number | undefined;
  after?: number | undefined;
}

function modeLines(existed: boolean, exists: boolean, modes: Modes): string {
  const [old, now] = [modes.before, modes.after].map((mode) => (mode ?? 0o100644).toString(8));
  if (existed !== exists) return exists ? `new file mode ${now}\n` : `deleted file mode ${old}\n`;
  return modes.before && modes.after && old !== now ? `old mode ${old}\nnew mode ${now}\n` : '';
}

/**
 * `null` stands for a file that does not exist, and a link's contents are its target. With
 * `objectFormat`, contents that a string cannot spell become a binary patch, which `git apply` takes.
 */
export function unifiedDiff(
  path: string,
  before: Buffer | null,
  after: Buffer | null,
  modes: Modes = {},
  objectFormat?: ObjectFormat,
): string {
  // A change between file and link is a deletion and a creation to git.
  if (before && after && (modes.before === LINK) !== (modes.after === LINK)) {
    const deletion = unifiedDiff(path, before, null, modes, objectFormat);
    return deletion + unifiedDiff(path, null, after, modes, objectFormat);
  }
  const [a, b] = [quoted(`a/${path}`), quoted(`b/${path}`)];
  const event = modeLines(before !== null, after !== null, modes);
  const header = `diff --git ${a} ${b}\n${event}`;
  if (before && after ? before.equals(after) : before === after) return event && header;
  const [oldName, newName] = [before ? a : '/dev/null', after ? b : '/dev/null'];
  const [old, now] = [before ?? EMPTY, after ?? EMPTY];
  const isBinary = old.includes(0) || now.includes(0);
  if (!isBinary && (!objectFormat || (isUtf8(old) && isUtf8(now))))
    return header + textPatch(oldName, newName, old, now, sharedEnds(old, now));
  const body = objectFormat && binaryPatch(before, after, objectFormat);
  return header + (body ?? `Binary files ${oldName} and ${newName} differ\n`);
}
