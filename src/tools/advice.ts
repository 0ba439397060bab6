// Errors as a model reads them: what happened, and which call gets it further.
import { isRefusal } from '../guard/refusal.js';
import { shorten } from './output.js';

const LONGEST_MESSAGE = 4000;

const ADVICE: Record<string, string> = {
  ENOENT: 'Check the spelling with list_directory, or find it with search_files.',
  'ENOENT rename':
    "Check the source's spelling, or make the destination's parent with create_directory.",
  EISDIR: 'That path is a directory: list_directory shows what it holds.',
  ENOTDIR: 'A name in that path is a file, where a directory is needed.',
  EEXIST: 'That name is taken, and nothing was changed. Choose another, or move that entry first.',
  EXDEV: 'The two places are on different file systems. Read the file and write a copy instead.',
  lock_timeout: 'Another program is writing in that directory. Try again.',
};

/** Adds the way forward to an error's message, and bounds it, since it may quote the arguments. */
export function advise(error: unknown, directories: readonly string[]): unknown {
  if (!(error instanceof Error) || error instanceof DOMException) return error;
  const { code = '', syscall } = error as NodeJS.ErrnoException;
  const isOutside = isRefusal(error) && error.reason === 'outside' && directories.length > 1;
  const advice = isOutside
    ? `The allowed directories are ${directories.join(', ')}`
    : (ADVICE[`${code} ${syscall}`] ?? ADVICE[code]);
  const message = shorten(error.message, LONGEST_MESSAGE);
  error.message = (advice ? `${message}\n${advice}` : message).toWellFormed();
  return error;
}
