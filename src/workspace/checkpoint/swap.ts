// Carrying out a restore. Its new files and its plan are staged in one folder, the record commits
// it, and renames that can be run again after a crash put the files in place.
import * as direct from '../../guard/direct.js';
import { failed } from '../../guard/failure.js';
import type { Guard } from '../../guard/guard.js';
import { settled, type Task } from '../../native/task.js';
import {
  directoriesAbove,
  inDirectory,
  makeLink,
  OWNER,
  parentOf,
  typeAt,
} from '../../tree/entry.js';
import { flushPaths } from '../../tree/flush.js';
import { hashEntries } from '../../tree/hash.js';
import { discard } from '../../tree/remove.js';
import type { TreeNode } from '../../tree/snapshot.js';
import { survey } from '../../tree/survey.js';
import { MANIFEST, namesIn } from '../run/directory.js';
import { decodeLines } from '../run/lines.js';
import type { RunRecord } from '../run/record.js';
import { STATE } from '../run/state.js';

/** Holds the plan under its checkpoint's key, `new-N` for step N, and `old-N` once that is moved. */
export const STAGED = '.rootguard/restore';

type Side = { type: TreeNode['type']; mode: number; sha256?: string; target?: string } | undefined;

/** One entry to change. A directory that only holds such entries has a step too, for its mode. */
export interface Step {
  path: string;
  before: Side;
  after: Side;
}

type Numbered = Step & { old: string; new: string };

/** Makes the calls in order, and throws the first failure whose code is not `expected`. */
function* runInOrder(calls: direct.DirectCall<void>[], ...expected: string[]): Task<void> {
  for (const outcome of yield* direct.attemptAll(calls, { inOrder: true }))
    if (failed(outcome) && !expected.includes(outcome.code)) throw outcome.toError();
}

function* moveEntries(run: Guard, steps: Numbered[], staged: ReadonlySet<string>): Task<void> {
  const having = (test: (step: Numbered) => unknown): Numbered[] => steps.filter(test);
  const move = (from: string, to: string) => direct.rename(run, from, run, to);
  function moveAside(some: Numbered[]): Task<void> {
    const calls = some
      .filter(({ old }) => !staged.has(old))
      .map(({ path, old }) => move(path, old));
    return runInOrder(calls, 'ENOENT', 'ENOTDIR', 'ELOOP');
  }
  const shut = having(({ before }) => before?.type === 'd' && (before.mode & OWNER) !== OWNER);
  yield* direct.attemptAll(shut.map(({ path }) => direct.chmod(run, path, OWNER)));

  const isLeaf = (side: Side): boolean => side !== undefined && side.type !== 'd';
  yield* moveAside(having(({ before, after }) => isLeaf(before) && !isLeaf(after)));
  // A directory that still holds something ignored or omitted stays.
  const emptied = having(({ before, after }) => before?.type === 'd' && after?.type !== 'd');
  const removing = emptied.reverse().map(({ path }) => direct.rmdir(run, path));
  yield* direct.attemptAll(removing, { inOrder: true });
  const made = having(({ before, after }) => after?.type === 'd' && before?.type !== 'd');
  yield* runInOrder(
    made.map(({ path }) => direct.mkdir(run, path, OWNER)),
    'EEXIST',
  );

  const files = having((step) => staged.has(step.new));
  const links = having(({ after }) => after?.type === 'l');
  yield* moveAside([...files, ...links]);
  yield* runInOrder(files.map((step) => move(step.new, step.path)));
  for (const { path, after } of links)
    if (!(yield* typeAt(run, path))) yield* makeLink(run, path, after?.target ?? '');

  const modes = having(({ before, after }) => (after ?? before)?.type === 'd').flatMap(
    ({ path, before, after }) =>
      after?.type === before?.type && after?.mode === before?.mode && after?.mode === OWNER
        ? []
        : direct.chmod(run, path, ((after ?? before)?.mode ?? 0) & 0o777, { directory: true }),
  );
  yield* direct.attemptAll(modes.reverse(), { inOrder: true });
  const own = [MANIFEST, STATE].filter((name) => staged.has(`${STAGED}/${name}`));
  yield* runInOrder(own.map((name) => move(`${STAGED}/${name}`, name)));
}

/** Keeps what was moved aside and is in no checkpoint, such as a write that came during the restore. */
function* keepDisplaced(run: Guard, steps: Numbered[], folder: string): Task<boolean> {
  const unsaved = yield* inDirectory(run, STAGED, function* (staged) {
    const moved = yield* survey(staged, { keep: ({ path }) => /^old-\d+$/.test(path) });
    const hashes = new Map((yield* hashEntries(staged, moved)).map((l) => [l.path, l.sha256]));
    return moved.flatMap(({ path }) => {
      const step = steps[Number(path.slice('old-'.length))] as Numbered;
      const sha256 = hashes.get(path);
      const isSaved = sha256 && (sha256 === step.before?.sha256 || sha256 === step.after?.sha256);
      return isSaved ? [] : [step];
    });
  });
  const places = unsaved.map(({ path }) => `${folder}/${path}`);
  for (const [i, place] of places.entries()) {
    yield* direct.mkdirs(run, parentOf(place)).run();
    yield* direct.rename(run, (unsaved[i] as Numbered).old, run, place).run();
  }
  yield* flushPaths(run, directoriesAbove(places));
  return unsaved.length > 0;
}

/** Gives the folder in which it kept what stood in its way, if anything did. */
export function* swapIn(run: Guard, key: string, plan: readonly Step[]): Task<string | undefined> {
  const steps = plan.map((step, i) => ({
    ...step,
    old: `${STAGED}/old-${i}`,
    new: `${STAGED}/new-${i}`,
  }));
  const staged = new Set((yield* namesIn(run, STAGED)).map((name) => `${STAGED}/${name}`));
  yield* moveEntries(run, steps, staged);
  const folder = `work/restore.${key.slice(0, 6)}.unapplied`;
  const hasDisplaced = yield* keepDisplaced(run, steps, folder);
  const directories = steps.filter(({ after }) => after?.type === 'd').map(({ path }) => path);
  yield* flushPaths(run, ['.', ...directories]);
  // A plan that came back after a power cut would be carried out over later work.
  yield* direct.unlink(run, `${STAGED}/${key}`).attempt();
  yield* flushPaths(run, [STAGED]);
  yield* discard(run, STAGED);
  return hasDisplaced ? folder : undefined;
}

/** Finishes a restore that the record committed, and drops one that it did not. */
export function* recoverRestore(run: Guard, { checkpoint }: RunRecord): Task<void> {
  const key = checkpoint?.key;
  if (!key || !(yield* typeAt(run, `${STAGED}/${key}`))) return yield* discard(run, STAGED);
  const plan: Step[] = [];
  const bytes = yield* direct.readFile(run, `${STAGED}/${key}`).run();
  yield* settled(decodeLines(bytes, (line) => plan.push(JSON.parse(line))));
  yield* swapIn(run, key, plan);
}
