// Random repositories and random edits, with git as the judge.
import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { isWindows } from '../support/platform.js';
import { plant, scratch } from '../support/scratch.js';
import {
  addSubmodule,
  applyPatch,
  editing,
  filesOf,
  git,
  move,
  read,
  repository,
} from './set-up.js';

const RUNS = Number(process.env.ROOTGUARD_GIT_RUNS ?? 6);
const directory = fc.constantFrom(
  '',
  '',
  'src/',
  'src/gen/',
  'build/',
  'a b/',
  'sub/',
  'sub/build/',
);
const name = fc.constantFrom('a.txt', 'b.log', 'c1.o', 'Keep.log', ':é', '[x]');
const path = fc.tuple(directory, name).map((parts) => parts.join(''));
const pattern = fc.constantFrom(
  ...[
    '*.log',
    '!Keep.log',
    'build/',
    '/build',
    '!build/',
    'gen',
    'src/*',
    '!src/gen/',
    '**/gen/*.o',
    'a b/**',
  ],
  ...[
    'c[[:digit:]].o',
    '[!a].log',
    '\\[x]',
    ':??',
    'keep.LOG',
    '/a.txt ',
    '# a.txt',
    '*',
    '!*/',
    '!.gitignore',
  ],
);
const rules = fc
  .array(pattern, { maxLength: 3 })
  .chain((lines) => fc.constantFrom(lines.join('\n'), `${lines.join('\r\n')}\r\n`));
const ignoreFile = fc.tuple(
  directory.map((each) => `${each}.gitignore`),
  rules,
);
const layout = fc.record({
  tracked: fc.array(path, { minLength: 3, maxLength: 8 }),
  untracked: fc.array(path, { maxLength: 6 }),
  ignoreFiles: fc.array(ignoreFile, { minLength: 1, maxLength: 3 }),
  exclude: rules,
  excludesFile: fc.tuple(fc.constantFrom('--global', '--local', 'default'), rules),
  hasSubmodule: fc.boolean(),
  isWorktree: fc.boolean(),
  index: fc.constantFrom(
    '--index-version=2',
    '--index-version=4',
    '--split-index',
    '--untracked-cache',
    'sparse',
  ),
  setting: fc.constantFrom(
    ['core.autocrlf', 'false'],
    ['core.autocrlf', 'input'],
    ['core.autocrlf', 'true'],
    ['core.ignoreCase', 'true'],
  ),
  format: fc.constantFrom('sha1', 'sha1', 'sha256'),
});
const edit = fc.oneof(
  { weight: 4, arbitrary: fc.record({ write: path }) },
  fc.record({ rules: ignoreFile }),
  ...['remove', 'chmod', 'link'].map((kind) => fc.record({ [kind]: fc.nat() })),
  fc.record({ move: fc.nat(), to: path }),
);

/** The same layout always gives the same working tree. Every file has bytes of its own. */
function build({
  tracked,
  untracked,
  ignoreFiles,
  exclude,
  excludesFile,
  hasSubmodule,
  isWorktree,
  index,
  setting,
  format,
}) {
  vi.stubEnv('HOME', scratch());
  const end = setting[1] === 'true' ? '\r\n' : '\n';
  const files = (paths) => Object.fromEntries(paths.map((each) => [each, `${each}${end}`]));
  const options = `--object-format=${format}`;
  const main = repository({ first: '' }, options);
  git(main, 'config', ...setting);
  const top = isWorktree ? join(scratch(), 'tree') : main;
  if (isWorktree) git(main, 'worktree', 'add', top);
  if (hasSubmodule) addSubmodule(top, repository({ inner: '' }, options), 'sub');
  const lines = ([each, text]) => [
    each,
    end === '\n' && setting[1] === 'input' ? text.replaceAll('\r', '') : text,
  ];
  plant(top, { ...files(tracked), ...Object.fromEntries(ignoreFiles.map(lines)) });
  for (const repo of hasSubmodule ? [join(top, 'sub'), top] : [top]) {
    git(repo, 'add', '--force', '.');
    git(repo, 'commit', '--allow-empty', '-m', 'second');
  }
  if (index === 'sparse')
    git(top, 'sparse-checkout', 'set', '--cone', '--sparse-index', 'src', 'build', 'sub/build');
  else git(top, 'update-index', index);
  plant(top, files(untracked.filter((each) => index !== 'sparse' || !each.startsWith('a b/'))));
  plant(main, { '.git/info/exclude': exclude });
  const [scope, text] = excludesFile;
  const file = scope === 'default' ? '.config/git/ignore' : 'excludes';
  plant(process.env.HOME, { [file]: text });
  if (scope !== 'default')
    git(top, 'config', scope, 'core.excludesFile', join(process.env.HOME, file));
  return top;
}

/** Makes the edits to `paths` and others, and gives where each file that was moved has ended up. */
function perform(top, edits, paths, end) {
  const moved = new Map();
  const typeOf = (each) => fs.lstatSync(join(top, each), { throwIfNoEntry: false });
  for (const [i, { write, rules, remove, chmod, link, move: from, to }] of edits.entries()) {
    const chosen = paths[(remove ?? chmod ?? link ?? from) % paths.length];
    if (write && !typeOf(write)?.isSymbolicLink() && ![...moved.values()].includes(write))
      plant(top, { [write]: `edit ${i}${end}` });
    if (rules)
      plant(top, { [rules[0]]: `${rules[1].replaceAll('\r', '')}\n`.replaceAll('\n', end) });
    if (!chosen || !typeOf(chosen)?.isFile() || [...moved.values()].includes(chosen)) continue;
    if (remove !== undefined || link !== undefined) fs.rmSync(join(top, chosen));
    if (link !== undefined) plant(top, { [chosen]: { link: `target${i}` } });
    if (chmod !== undefined) fs.chmodSync(join(top, chosen), 0o755);
    if (to && !typeOf(to) && read(top, chosen) === `${chosen}${end}`) {
      move(top, chosen, to);
      moved.set(chosen, to);
    }
  }
  return moved;
}

/** What git tracks or would add, submodule included. */
function seenBy(top) {
  const listed = git(top, 'ls-files', '-z', '--cached', '--others', '--exclude-standard')
    .split('\0')
    .slice(0, -1);
  return listed.flatMap((each) =>
    each === 'sub' ? seenBy(join(top, 'sub')).map((inner) => `sub/${inner}`) : each,
  );
}

function statesOf(top) {
  const stateOf = ([each, what]) => [
    each,
    JSON.stringify([what, fs.lstatSync(join(top, each)).mode & 0o100]),
  ];
  return new Map(Object.entries(filesOf(top)).map(stateOf));
}

/** The tree that git makes of these paths as they are now. */
function treeOf(top, paths) {
  git(top, 'update-index', '--add', '--remove', '--', ...paths);
  return git(top, 'write-tree');
}

test.skipIf(isWindows)(
  'changes agree with git, and a patch, apply and commit give one tree',
  { timeout: RUNS * 30_000 },
  async () => {
    onTestFinished(() => vi.unstubAllEnvs());
    const property = fc.asyncProperty(
      layout,
      fc.array(edit, { minLength: 4, maxLength: 10 }),
      async (given, all) => {
        vi.stubEnv('XDG_CONFIG_HOME', undefined);
        const isOutsideCone = ({ write, to, rules }) =>
          given.index === 'sparse' && (write ?? to ?? rules?.[0])?.startsWith('a b/');
        const edits = all.filter((each) => !isOutsideCone(each));
        const [from, twin, patched] = [1, 2, 3].map(() => build(given));
        const end = given.setting[1] === 'true' ? '\r\n' : '\n';
        const before = statesOf(twin);
        const pinned = seenBy(twin).filter((each) => before.has(each));
        const { ws, copy } = await editing(from);
        expect(Object.keys(filesOf(join(ws.path, 'inputs/repo'))).sort()).toEqual(
          pinned.toSorted(),
        );

        const targets = pinned.filter((each) => !/first|inner|\.git/.test(each));
        const oldRules = Object.entries(filesOf(twin)).filter(([each]) =>
          each.endsWith('.gitignore'),
        );
        perform(copy, edits, targets, end);
        const moved = perform(twin, edits, targets, end);
        const after = statesOf(twin);
        // A path is ignored only if it is so under the old rules too, and a moved file never is.
        const counted = new Set([
          ...pinned,
          ...seenBy(twin),
          ...[...moved].filter(([old]) => !after.has(old)).map(([, to]) => to),
        ]);
        for (const each of after.keys())
          if (each.endsWith('.gitignore'))
            plant(twin, { [each]: Object.fromEntries(oldRules)[each] ?? '' });
        for (const each of seenBy(twin)) counted.add(each);
        const statusOf = (each) =>
          !after.has(each) ? 'deleted' : pinned.includes(each) ? 'modified' : 'added';
        const expected = [...counted]
          .filter((each) => before.get(each) !== after.get(each))
          .sort()
          .map((each) => ({ path: each, status: statusOf(each) }));
        const { files, diff } = await ws.changes('repo');
        expect(files).toEqual(expected);

        const { commit, skipped } = await ws.commit('repo', { branch: 'b' });
        expect((await ws.apply('repo')).skipped).toEqual([]);
        const paths = files.map((each) => each.path);
        // To git, an ignored file that has become a change is a new one.
        for (const each of paths)
          if (!pinned.includes(each)) fs.rmSync(join(patched, each), { force: true });
        if (diff) applyPatch(patched, diff);
        const isInner = (each) => given.hasSubmodule && each.startsWith('sub/');
        expect(skipped).toEqual(paths.filter(isInner));
        const outer = [...new Set([...pinned, ...paths])].filter((each) => !isInner(each));
        const tree = git(from, 'rev-parse', `${commit}^{tree}`);
        const listing = (top, id) =>
          git(top, 'ls-tree', '-r', id.trim()).replace(/^(160000.*|.*\.gitmodules)\n/gm, '');
        for (const top of [from, patched])
          expect(listing(top, treeOf(top, outer))).toBe(listing(from, tree));
        const applied = statesOf(from);
        for (const each of paths) expect(applied.get(each)).toBe(after.get(each));
      },
    );
    await fc.assert(property, {
      seed: Number(process.env.ROOTGUARD_SEED ?? 12),
      numRuns: RUNS,
      endOnFailure: true,
    });
  },
);
