// One file's part of a patch in git's format.
import { sharedEnds } from './changed-lines.js';
import { quoted, textPatch } from './hunks.js';

const EMPTY = Buffer.alloc(0);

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

/** `null` stands for a file that does not exist. */
export function unifiedDiff(
  path: string,
  before: Buffer | null,
  after: Buffer | null,
  modes: Modes = {},
): string {
  const [a, b] = [quoted(`a/${path}`), quoted(`b/${path}`)];
  const event = modeLines(before !== null, after !== null, modes);
  const header = `diff --git ${a} ${b}\n${event}`;
  if (before && after ? before.equals(after) : before === after) return event && header;
  const [oldName, newName] = [before ? a : '/dev/null', after ? b : '/dev/null'];
  const [old, now] = [before ?? EMPTY, after ?? EMPTY];
  const body =
    old.includes(0) || now.includes(0)
      ? `Binary files ${oldName} and ${newName} differ\n`
      : textPatch(oldName, newName, old, now, sharedEnds(old, now));
  return header + body;
}
