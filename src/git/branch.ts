// Builds commits on top of one of a repository's own, in a git directory of ours.
import { posix } from 'node:path';
import { mkdirs } from '../guard/entries.js';
import type { Guard } from '../guard/guard.js';
import { under } from '../guard/spelling.js';
import type { Task } from '../native/task.js';
import { inDirectory } from '../tree/entry.js';
import { discard } from '../tree/remove.js';
import type { Blob, Commit } from './commits.js';
import { OwnDirectory } from './own-directory.js';
import { type Git, GitError } from './program.js';
import { onDirectory } from './reading.js';
import type { Repository } from './repository.js';

const WORK_TREE = 'tree';

/** A file to add as `git add` would, with line endings converted. `write` makes it at `path`. */
export interface NewFile {
  path: string;
  write(top: Guard, path: string): Task<unknown>;
}

export class BranchBuilder {
  /** The files of the commit that is being built. */
  files = new Map<string, Blob>();
  readonly #git: Git;

  private constructor(
    readonly directory: OwnDirectory,
    /** The last commit, which at first is the one to build on. */
    public head: string | undefined,
  ) {
    this.#git = directory.on(under(directory.path, WORK_TREE));
  }

  static async on(repository: Repository, base: string | undefined): Promise<BranchBuilder> {
    const { mirror, settings, objectDirs = [] } = repository;
    const attributes = 'outer-attributes';
    const config = { ...settings.harmless, 'core.attributesfile': `../${attributes}` };
    const directory = await OwnDirectory.make(mirror.workshop, config);
    await directory.borrowObjects(objectDirs);
    await directory.write(attributes, (await repository.patterns('attributes')).text);
    await onDirectory(mirror.path, (from) => directory.take(from, /^shallow$/));
    await directory.run((top) => mkdirs(top, WORK_TREE));
    const builder = new BranchBuilder(directory, base);
    if (base) await builder.#git.bytes(['read-tree', base]);
    await builder.#readIndex();
    return builder;
  }

  async #readIndex(): Promise<void> {
    this.files = new Map();
    for (const entry of await this.#git.fields(['ls-files', '-z', '--stage'])) {
      const [mode = '', id = ''] = entry.split(' ', 2);
      this.files.set(entry.slice(entry.indexOf('\t') + 1), { mode, id });
    }
  }

  /** Those of the paths that have a `filter` attribute, as the commit so far sets it. */
  async filtered(paths: readonly string[]): Promise<string[]> {
    const args = ['check-attr', '--cached', '-z', '--stdin', 'filter'];
    const fields = await this.#git.fields(args, { input: paths });
    return paths.filter((_, i) => !['unspecified', 'unset'].includes(fields[3 * i + 2] as string));
  }

  /** Sets paths to blobs that exist, or removes them. */
  async set(blobs: readonly [path: string, blob: Blob | undefined][]): Promise<void> {
    const removals = blobs.filter(([path, blob]) => !blob && this.files.has(path));
    const input = [
      ...removals.map(([path]) => `0 ${this.files.get(path)?.id}\t${path}`),
      ...blobs.flatMap(([path, blob]) => (blob ? `${blob.mode} ${blob.id}\t${path}` : [])),
    ];
    if (input.length === 0) return;
    await this.#git.bytes(['update-index', '-z', '--replace', '--index-info'], { input });
    await this.#readIndex();
  }

  async add(files: readonly NewFile[]): Promise<void> {
    if (files.length === 0) return;
    await this.directory.run((top) =>
      inDirectory(top, WORK_TREE, function* (tree) {
        for (const { path, write } of files) {
          yield* mkdirs(tree, posix.dirname(path));
          yield* write(tree, path);
        }
      }),
    );
    const input = files.map(({ path }) => path);
    await this.#git.bytes(['update-index', '--add', '--replace', '-z', '--stdin'], { input });
    // Without stat data, git cannot take the next file of that name and size for this one.
    await this.#git.bytes(['read-tree', await this.#writeTree()]);
    await this.#readIndex();
    await this.directory.run(function* (top) {
      yield* discard(top, WORK_TREE);
      yield* mkdirs(top, WORK_TREE);
    });
  }

  /** Takes blobs from a repository that may be lying about them, so git works out their ids anew. */
  async takeBlobs(from: OwnDirectory, ids: readonly string[]): Promise<void> {
    if (ids.length === 0) return;
    const input = [...new Set(ids), ''].join('\n');
    const pack = await from.git.bytes(['pack-objects', '--quiet', '--stdout'], { input });
    await this.#git.bytes(['index-pack', '--stdin'], { input: pack });
    const said = await this.#git.text(['cat-file', '--batch-check'], { input });
    const lost = /^\w+(?= missing$)/m.exec(said)?.[0];
    if (lost) throw new GitError(`the object ${lost} of the copy's repository is damaged`);
  }

  write(bytes: Buffer): Promise<string> {
    return this.#git.text(['hash-object', '-w', '--no-filters', '--stdin'], { input: bytes });
  }

  // A partial clone lacks blobs that a tree may still name.
  #writeTree(): Promise<string> {
    return this.#git.text(['write-tree', '--missing-ok']);
  }

  /** Commits the files, unless they are those of the last commit. */
  async commit(message: string | Buffer, author?: Commit['author']): Promise<void> {
    const { head } = this;
    const tree = await this.#writeTree();
    const last = head && (await this.#git.text(['rev-parse', `${head}^{tree}`]));
    if (head ? tree === last : this.files.size === 0) return;
    const env = author && {
      GIT_AUTHOR_NAME: author.name || undefined,
      GIT_AUTHOR_EMAIL: author.email,
      GIT_AUTHOR_DATE: author.date ? `@${author.date}` : undefined,
    };
    const args = ['commit-tree', ...(head ? ['-p', head] : []), tree];
    this.head = await this.#git.text(args, { input: message, env });
  }

  /** Packs the new objects that the commits need, at the top of `directory`. Gives the pack's name. */
  async pack(base: string | undefined): Promise<string> {
    const input = `${this.head}\n${base ? `^${base}\n` : ''}`;
    const args = ['pack-objects', '--quiet', '--revs', '--missing=allow-any'];
    const prefix = under(this.directory.path, 'pack');
    return `pack-${await this.#git.text([...args, prefix], { input })}`;
  }
}
