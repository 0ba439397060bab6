import fs from 'node:fs';
import { join } from 'node:path';
import { plant, scratch, snapshot } from '../support/scratch.js';
import { git } from '../workspace/repository.js';
import { setUp } from '../workspace/set-up.js';

export { git, repository } from '../workspace/repository.js';

/** A run with `from` as the editable input "repo", under git's ignore rules. */
export async function editing(from, manifest = {}, input = {}, world = setUp()) {
  const inputs = { repo: { from, editable: true, ignore: 'git', ...input } };
  const ws = await world.create({ inputs, ...manifest });
  return { ...world, ws, from, copy: join(ws.path, 'work/repo') };
}

/** Changes as `git status --short` would put them. */
export function brief(files) {
  return files.map(
    ({ status, path, sensitive }) => `${status[0].toUpperCase()} ${path}${sensitive ? ' !' : ''}`,
  );
}

export async function changed(ws) {
  return brief((await ws.changes('repo')).files);
}

export function move(top, from, to) {
  fs.mkdirSync(join(top, to, '..'), { recursive: true });
  fs.renameSync(join(top, from), join(top, to));
}

export function read(top, path) {
  return fs.readFileSync(join(top, path), 'utf8');
}

/** The files and links of a working tree, without its repositories. */
export function filesOf(top) {
  const isFile = ([path, what]) =>
    !/(^|\/)\.git(\/|$)/.test(path) && (typeof what === 'string' || what.link);
  return Object.fromEntries(Object.entries(snapshot(top)).filter(isFile));
}

/** The files of a commit. */
export function filesIn(repo, commit) {
  const paths = git(repo, 'ls-tree', '-r', '-z', '--name-only', commit).split('\0').slice(0, -1);
  return Object.fromEntries(paths.map((path) => [path, git(repo, 'show', `${commit}:${path}`)]));
}

/** Whether any file beneath `top`, or any object of the repository in `repo`, holds `text`. */
export function holds(top, text, repo) {
  const objects = repo ? git(repo, 'cat-file', '--batch-all-objects', '--batch') : '';
  return `${JSON.stringify(snapshot(top))}${objects}`.includes(text);
}

export function addSubmodule(repo, inner, path) {
  git(repo, '-c', 'protocol.file.allow=always', 'submodule', 'add', inner, path);
  git(repo, 'commit', '-m', 'submodule');
}

export function applyPatch(repo, diff) {
  git(repo, 'apply', join(plant(scratch(), { patch: diff }), 'patch'));
}
