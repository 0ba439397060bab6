// rootguard/adapters/just-bash: a root as the file system of just-bash.
import type { Stats } from 'node:fs';
import { posix, sep } from 'node:path';
import type { FsStat, IFileSystem } from 'just-bash';
import type { Root, Workspace } from 'rootguard';
import { hideHost, hidingHost, rootOf } from './stable-paths.js';

// As in any shell, ".." at the top stays at the top.
const inside = (path: string): string => `.${posix.resolve('/', path)}`;

function kindOf(entry: Pick<Stats, 'isFile' | 'isDirectory' | 'isSymbolicLink'>) {
  return {
    isFile: entry.isFile(),
    isDirectory: entry.isDirectory(),
    isSymbolicLink: entry.isSymbolicLink(),
  };
}

function statOf(stats: Stats): FsStat {
  const { mode, size, mtime, dev, ino } = stats;
  return { ...kindOf(stats), mode: mode & 0o7777, size, mtime, dev, ino };
}

/** The `fs` option of `new Bash()`. The root, or the workspace's, is its `/`. */
export function createFilesystem(place: Root | Workspace): IFileSystem {
  const root = rootOf(place);
  const fs = root.fs.promises;
  const shown = (path: string): string => hideHost(root, path, '').replaceAll(sep, '/') || '/';
  const at = <T>(path: string, work: (path: string) => Promise<T>): Promise<T> =>
    hidingHost(root, () => work(inside(path)), '/');

  /** just-bash expects the parents of a new file to be made for it. */
  const creating = (path: string, work: (path: string) => Promise<void>): Promise<void> =>
    at(path, async (path) => {
      await fs.mkdir(posix.dirname(path), { recursive: true });
      await work(path);
    });

  return {
    readFile: (path, options) =>
      at(path, (path) =>
        fs.readFile(path, (typeof options === 'string' ? options : options?.encoding) ?? 'utf8'),
      ),
    readFileBuffer: (path) => at(path, (path) => fs.readFile(path)),
    writeFile: (path, data, options) => creating(path, (path) => fs.writeFile(path, data, options)),
    appendFile: (path, data, options) =>
      creating(path, (path) => fs.appendFile(path, data, options)),
    createExclusive: (path, { mode, directory }) =>
      at(path, async (path) => {
        await (directory ? fs.mkdir(path, mode) : fs.writeFile(path, '', { flag: 'wx', mode }));
      }),
    exists: (path) => new Promise((resolve) => root.fs.exists(inside(path), resolve)),
    stat: (path) => at(path, async (path) => statOf(await fs.stat(path))),
    lstat: (path) => at(path, async (path) => statOf(await fs.lstat(path))),
    mkdir: (path, options) => at(path, async (path) => void (await fs.mkdir(path, options))),
    readdir: (path) => at(path, async (path) => (await fs.readdir(path)).sort()),
    readdirWithFileTypes: (path) =>
      at(path, async (path) =>
        (await fs.readdir(path, { withFileTypes: true }))
          .map((entry) => ({ name: entry.name, ...kindOf(entry) }))
          .sort((a, b) => (a.name < b.name ? -1 : 1)),
      ),
    rm: (path, options) =>
      at(path, (path) =>
        // This is also just-bash's rmdir.
        fs.rm(path, options).catch((error) => {
          if (error.code !== 'ERR_FS_EISDIR') throw error;
          return fs.rmdir(path);
        }),
      ),
    cp: (from, to, options) =>
      at(from, (from) => fs.cp(from, inside(to), { ...options, verbatimSymlinks: true })),
    mv: (from, to) => creating(to, (to) => fs.rename(inside(from), to)),
    chmod: (path, mode) => at(path, (path) => fs.chmod(path, mode)),
    utimes: (path, atime, mtime) => at(path, (path) => fs.utimes(path, atime, mtime)),
    link: (from, to) => at(from, (from) => fs.link(from, inside(to))),
    symlink(target, path) {
      // A relative target means the same to the shell and to the host.
      const relative = posix.isAbsolute(target) && posix.relative(posix.dirname(path), target);
      return at(path, (path) => fs.symlink(relative === false ? target : relative || '.', path));
    },
    readlink: (path) => at(path, async (path) => shown(await fs.readlink(path))),
    realpath: (path) => at(path, async (path) => shown(await fs.realpath(path))),
    resolvePath: (base, path) => posix.resolve('/', base, path),
    getAllPaths: () =>
      root.fs
        .readdirSync('.', { recursive: true, encoding: 'utf8' })
        .map((path) => `/${path.replaceAll(sep, '/')}`),
  };
}
