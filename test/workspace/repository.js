// A real repository, with node_modules and a Python venv, through two machines and back.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { storeFrom } from '../store/describe.js';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';
import { coded, setUp } from './set-up.js';

export function git(cwd, ...args) {
  const identity = [
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    '-c',
    'commit.gpgsign=false',
  ];
  return execFileSync('git', [...identity, ...args], { cwd, encoding: 'utf8', stdio: 'pipe' });
}

export function repository(tree, ...options) {
  const repo = plant(scratch(), tree);
  git(repo, 'init', ...options);
  git(repo, 'add', '.');
  git(repo, 'commit', '-m', 'first');
  return repo;
}

export async function repositoryStory(description) {
  const repo = repository({
    '.gitignore': 'node_modules/\n.venv/\n',
    'src/app.js': 'one\n',
    'src/old.js': 'old\n',
    'build.sh': 'make\n',
  });
  const library = dirname(createRequire(import.meta.url).resolve('fast-check/package.json'));
  fs.cpSync(library, join(repo, 'node_modules/fast-check'), { recursive: true });
  execFileSync('python3', ['-m', 'venv', '--without-pip', '.venv'], { cwd: repo });
  const store = await storeFrom(description);

  const first = await setUp({ store }).create({
    inputs: { repo: { from: repo, editable: true, ignore: 'git' } },
  });
  const python = join(first.path, 'work/repo/.venv/bin/python');
  expect(execFileSync(python, ['-c', 'print(6 * 7)'], { encoding: 'utf8' })).toBe('42\n');
  expect(first.root.fs.readdirSync('inputs/repo')).toEqual([
    '.git',
    '.gitignore',
    'build.sh',
    'src',
  ]);
  await first.root.write('work/repo/src/app.js', 'two\n');
  await first.root.write('work/repo/src/new.js', 'new\n');
  await first.root.write('work/repo/node_modules/fast-check/package.json', '{}');
  first.root.fs.rmSync('work/repo/src/old.js');
  first.root.fs.chmodSync('work/repo/build.sh', 0o755);
  const { ref } = await first.checkpoint();
  await first.close();

  const ws = await setUp({ store }).resume(ref);
  const status = ' M build.sh\n M src/app.js\n D src/old.js\n?? src/new.js\n';
  expect(git(join(ws.path, 'work/repo'), 'status', '--porcelain')).toBe(status);

  plant(repo, { 'src/old.js': 'edited meanwhile\n' });
  const before = snapshot(repo);
  expect(await failureOf(() => ws.apply('repo'))).toMatchObject(
    coded('version_conflict', { path: 'src/old.js' }),
  );
  expect(snapshot(repo)).toEqual(before);

  git(repo, 'checkout', 'src/old.js');
  await ws.apply('repo');
  expect(git(repo, 'status', '--porcelain')).toBe(status);
  expect(fs.readFileSync(join(repo, 'src/app.js'), 'utf8')).toBe('two\n');
  expect(snapshot(join(repo, 'node_modules/fast-check'))).toEqual(snapshot(library));
  expect(await ws.changes('repo')).toMatchObject({ files: [], diff: '' });
}
