// A git directory that rootguard wrote. git runs on no other, so it meets no foreign hook or setting.
import { randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import { hasCode } from '../errors.js';
import { writeFile } from '../guard/contents.js';
import { mkdirs } from '../guard/entries.js';
import type { Guard } from '../guard/guard.js';
import { under } from '../guard/spelling.js';
import { toBytes } from '../native/names.js';
import { runAsync, type Task } from '../native/task.js';
import { copyMissing } from '../tree/duplicate.js';
import { inDirectory, joinPaths } from '../tree/entry.js';
import type { Measured } from '../tree/hash.js';
import { type ByteCounter, survey } from '../tree/survey.js';
import type { Git } from './program.js';
import { type Config, configText } from './settings.js';

const MOST_TRIES = 5;

/** What is needed to make git directories and run git on them. */
export interface Workshop {
  git: Git;
  /** An empty directory that no agent can reach, and that goes afterwards. */
  scratch: Guard;
  /** Bounds and counts what is copied. */
  counter: ByteCounter;
}

export class OwnDirectory {
  readonly path: string;
  readonly git: Git;

  private constructor(
    readonly workshop: Workshop,
    private readonly parent: Guard,
    private readonly place: string,
  ) {
    this.path = under(parent.path, place);
    this.git = workshop.git.on(this.path);
  }

  /** Makes an empty repository, by default in the scratch directory. */
  static async make(
    workshop: Workshop,
    config: Config,
    parent = workshop.scratch,
    place = randomBytes(6).toString('hex'),
  ): Promise<OwnDirectory> {
    const made = new OwnDirectory(workshop, parent, place);
    for (const path of ['objects/pack', 'refs/heads', 'refs/tags'])
      await runAsync(mkdirs(parent, `${place}/${path}`));
    const hasExtensions = Object.keys(config).some((key) => key.startsWith('extensions.'));
    const format = { 'core.repositoryformatversion': hasExtensions ? '1' : '0' };
    await made.write('config', configText({ ...config, ...format, 'core.bare': 'false' }));
    await made.write('HEAD', 'ref: refs/heads/main\n');
    return made;
  }

  on(workTree: string): Git {
    return this.workshop.git.on(this.path, workTree);
  }

  within<T>(use: (top: Guard) => Task<T>): Task<T> {
    return inDirectory(this.parent, this.place, use);
  }

  run<T>(use: (top: Guard) => Task<T>): Promise<T> {
    return runAsync(this.within(use));
  }

  write(path: string, text: string): Promise<void> {
    return this.run(function* (top) {
      yield* mkdirs(top, posix.dirname(path));
      yield* writeFile(top, path, toBytes(text));
    });
  }

  /** Lets git read the objects in these directories as well. */
  borrowObjects(directories: readonly string[]): Promise<void> {
    const quoted = (path: string): string =>
      path.includes('\n') ? `"${path.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"` : path;
    return this.write(
      'objects/info/alternates',
      directories.map((path) => `${quoted(path)}\n`).join(''),
    );
  }

  /** Copies listed entries of `from` to beneath `into`. Those that are there already stay. */
  *copy(from: Guard, entries: readonly Measured[], into = ''): Task<void> {
    const { counter } = this.workshop;
    const place = joinPaths(this.place, into);
    yield* mkdirs(this.parent, place);
    yield* inDirectory(this.parent, place, (to) => copyMissing(from, to, entries, counter));
  }

  /** Copies the files and directories of `from` whose paths match, and never a link. */
  *take(from: Guard, pattern: RegExp, into = ''): Task<void> {
    for (let tries = 1; ; tries++) {
      try {
        const entries = yield* survey(from, {
          foreign: true,
          keep: ({ path, type }) =>
            'df'.includes(type) && pattern.test(path) && !path.endsWith('.lock'),
        });
        return yield* this.copy(from, entries, into);
      } catch (error) {
        // `git gc` removes the directories of refs that it has packed.
        if (!hasCode(error, 'ENOENT') || tries === MOST_TRIES) throw error;
      }
    }
  }
}
