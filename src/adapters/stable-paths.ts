// The model knows a run as /workspace, so that its transcript holds no path of the host and stays
// true when the run is resumed elsewhere.
import { posix } from 'node:path';
import type { Root, Workspace } from 'rootguard';

export const TOP = '/workspace';

/** What a model needs to know of a run's directory. */
export const LAYOUT = {
  inputs: 'The inputs. Read-only.',
  work: 'Scratch space, and the copies of the inputs that you may edit.',
  outputs: 'What you hand in.',
};

export const INSTRUCTIONS = [
  `Your files are in ${TOP}, where commands start. In scripts, use relative paths.`,
  ...Object.entries(LAYOUT).map(([name, purpose]) => `${TOP}/${name}: ${purpose}`),
].join('\n');

export function rootOf(place: Root | Workspace): Root {
  return 'root' in place ? place.root : place;
}

/** The path to give the root. Any other absolute path is left for the root to refuse. */
export function fromModel(path: string): string {
  if (path === '' || path === '/' || path === TOP) return '.';
  return path.startsWith(`${TOP}/`) ? `.${path.slice(TOP.length)}` : path;
}

export function toModel(path: string, ...names: string[]): string {
  return posix.resolve(TOP, fromModel(path), ...names);
}

export function hideHost(root: Root, text: string, top = TOP): string {
  return text.replaceAll(root.path, top);
}

/** Calls `work`, and takes the host's path out of the message of its failure. */
export async function hidingHost<T>(root: Root, work: () => Promise<T>, top = TOP): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof Error) error.message = hideHost(root, error.message, top);
    throw error;
  }
}

/** A file's text. Other encodings are refused, since the frameworks would write them back damaged. */
export function textOf(path: string, bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch (cause) {
    throw new Error(`${path} is not UTF-8 text. Use a command, such as iconv, on it.`, { cause });
  }
}
