// The commits that an agent made in its copy's repository. Its files are read through a Guard, and
// git sees only copies of them.
import * as direct from '../guard/direct.js';
import type { Guard } from '../guard/guard.js';
import { fromBytes } from '../native/names.js';
import { runAsync, type Task } from '../native/task.js';
import { inDirectory } from '../tree/entry.js';
import { listTree } from '../tree/list.js';
import { listObjects } from './objects.js';
import type { OwnDirectory, Workshop } from './own-directory.js';
import { GitError } from './program.js';
import { makeMirror, takeRefs } from './repository.js';
import type { Config } from './settings.js';

const REF_FILE =
  /^(?:HEAD|packed-refs|refs(?:\/.+)?|reftable|worktrees(?:\/[^/]+(?:\/HEAD)?)?|logs(?:\/refs(?:\/stash)?)?)$/s;
const OBJECT_NAME = /^(?:[\da-f]{40,64} (?=[\da-f]{40,64} ))?([\da-f]{40,64})\b/gm;
const LARGEST_REF_FILE = 256 * 1024 * 1024;
const MOST_COMMITS = 2000;

/** A file as a tree has it. */
export interface Blob {
  mode: string;
  id: string;
}

export interface Commit {
  id: string;
  author: { name: string; email: string; date: string };
  message: Buffer;
  /** Against its first parent. */
  edits: { path: string; before: Blob | undefined; after: Blob | undefined }[];
}

/** What the refs and stashes of a git directory point at. Undefined if that cannot be told. */
export function* tipsOf(gitDir: Guard): Task<string[] | undefined> {
  const entries = yield* listTree(gitDir, {
    keep: ({ path }) => REF_FILE.test(path),
    reclaim: true,
    sameMount: true,
  });
  if (entries.some(({ path, type }) => path === 'reftable' || !'df'.includes(type))) return;
  const files = entries.filter(({ type }) => type === 'f');
  const texts = yield* direct.runAll(
    files.map(({ path }) => direct.readFile(gitDir, path, { maxBytes: LARGEST_REF_FILE })),
  );
  return texts.flatMap((text) =>
    [...text.toString('latin1').matchAll(OBJECT_NAME)].map(([, id]) => id as string),
  );
}

/** Copies the refs and objects of the git directory at `place`. */
export async function importRepository(
  workshop: Workshop,
  config: Config,
  parent: Guard,
  place: string,
): Promise<OwnDirectory> {
  const mirror = await makeMirror(workshop, config);
  await runAsync(
    inDirectory(parent, place, function* (gitDir) {
      yield* takeRefs(mirror, gitDir);
      yield* inDirectory(gitDir, 'objects', function* (objects) {
        const entries = yield* listObjects(objects);
        workshop.counter.expect(entries);
        yield* mirror.copy(objects, entries, 'objects');
      });
    }),
  );
  return mirror;
}

async function readCommit({ git }: OwnDirectory, id: string, parent?: string): Promise<Commit> {
  const format = ['--format=%an%x00%ae%x00%ad%x00%B', '--date=raw', '--encoding=UTF-8'];
  const said = fromBytes(await git.bytes(['log', '-1', '-z', ...format, id]));
  const [name = '', email = '', date = '', message = ''] = said.split('\0');
  const args = ['diff-tree', '-r', '-z', '--no-renames', '--no-commit-id', '--root'];
  const fields = await git.fields([...args, ...(parent ? [parent] : []), id]);
  const blob = (mode = '', id = ''): Blob | undefined => (Number(mode) ? { mode, id } : undefined);
  const edits: Commit['edits'] = [];
  for (let at = 0; at < fields.length; at += 2) {
    const [oldMode, newMode, oldId, newId] = (fields[at] as string).slice(1).split(' ');
    const path = fields[at + 1] as string;
    edits.push({ path, before: blob(oldMode, oldId), after: blob(newMode, newId) });
  }
  return { id, author: { name, email, date }, message: Buffer.from(message), edits };
}

/** The commits from HEAD back along first parents that no `known` tip leads to, oldest first. */
export async function ownCommits(
  mirror: OwnDirectory,
  known: readonly string[],
): Promise<Commit[]> {
  const args = ['rev-list', '--first-parent', '--parents', '--ignore-missing', '--stdin'];
  const input = ['HEAD', ...known.map((tip) => `^${tip}`), ''].join('\n');
  const said = await mirror.git.text([...args, `--max-count=${MOST_COMMITS + 1}`], { input });
  const lines = said.split('\n').filter(Boolean).reverse();
  if (lines.length > MOST_COMMITS)
    throw new GitError(`the copy has more than ${MOST_COMMITS} commits of its own`);
  const commits: Commit[] = [];
  for (const line of lines)
    commits.push(await readCommit(mirror, ...(line.split(' ') as [string])));
  return commits;
}
