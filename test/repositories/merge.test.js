import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { isWindows } from '../support/platform.js';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';
import { coded, inDays, setUp } from '../workspace/set-up.js';
import {
  addSubmodule,
  brief,
  changed,
  editing,
  filesIn,
  filesOf,
  git,
  move,
  read,
  repository,
} from './set-up.js';

const WRITES = { allowGitWrites: true };
const text = (changes = {}) =>
  Array.from({ length: 100 }, (_, i) => `${changes[i + 1] ?? i + 1}\n`).join('');
const subjects = (repo, range) =>
  git(repo, 'log', '--reverse', '--format=%s', range).trim().split('\n');

describe.skipIf(isWindows)('merge', () => {
  test("joins the agent's line 1 and a person's line 100, in a stopped run too", async () => {
    const { ws, from, copy, workspaces } = await editing(repository({ a: text(), b: '1' }));
    plant(copy, { a: text({ 1: 'agent' }) });
    git(plant(from, { a: text({ 100: 'person' }), b: '2' }), 'commit', '-am', 'theirs');
    fs.chmodSync(join(from, 'a'), 0o755);
    expect(await failureOf(() => ws.apply('repo'))).toMatchObject(coded('version_conflict'));
    await ws.close();
    expect(await workspaces.merge(ws.id, 'repo')).toEqual({
      files: [{ path: 'a', status: 'modified' }],
      conflicts: [],
    });
    expect([git(copy, 'status', '--short'), subjects(copy, 'HEAD')]).toEqual([
      ' M a\n',
      ['first', 'theirs'],
    ]);
    await workspaces.apply(ws.id, 'repo');
    expect(filesOf(from)).toEqual({ a: text({ 1: 'agent', 100: 'person' }), b: '2' });
    expect(fs.statSync(join(from, 'a')).mode & 0o100).toBe(0o100);
  });

  test('marks lines that both changed, and those are neither applied nor committed', async () => {
    const { ws, from, copy } = await editing(repository({ a: text() }));
    plant(copy, {
      a: text({ 50: 'agent' }),
      both: 'agent\n',
      docs: '<<<<<<< HEAD\n=======\n>>>>>>> other\n',
    });
    plant(from, { a: text({ 50: 'person' }), both: 'person\n' });
    expect((await ws.merge('repo')).conflicts).toEqual(['a', 'both']);
    expect(read(copy, 'a')).toMatch(/^<{7} .*\nagent\n={7}\nperson\n>{7} /m);
    for (const call of [() => ws.apply('repo'), () => ws.commit('repo', { branch: 'b' })])
      expect(await failureOf(call)).toMatchObject(
        coded('version_conflict', { paths: ['a', 'both'] }),
      );
    plant(copy, { a: text({ 50: 'both' }), both: 'both\n' });
    await ws.apply('repo');
    expect(filesOf(from)).toEqual(filesOf(copy));
  });

  test("keeps the agent's version in any other clash, with the source's in inputs/", async () => {
    const tree = { binary: '\0', deleted: '1', edited: '1', link: { link: 'a' }, same: '1' };
    const { ws, from, copy } = await editing(plant(scratch(), tree));
    for (const [top, names] of [
      [copy, ['deleted', 'link']],
      [from, ['edited', 'link']],
    ])
      for (const name of names) fs.rmSync(join(top, name));
    plant(copy, {
      binary: '\0ours',
      edited: '2',
      link: { link: 'b' },
      same: '2',
      file: 'f',
      'folder/a': 'a',
    });
    plant(from, {
      binary: '\0theirs',
      deleted: '2',
      link: { link: 'c' },
      same: '2',
      'file/a': 'a',
      folder: 'f',
    });
    const ours = filesOf(copy);
    expect((await ws.merge('repo')).conflicts).toEqual([
      'binary',
      'deleted',
      'edited',
      'file',
      'folder',
      'link',
    ]);
    expect([filesOf(copy), filesOf(join(ws.path, 'inputs/repo'))]).toEqual([ours, filesOf(from)]);
  });

  test('keeps ignored work, new files that the source now ignores, and commits', async () => {
    const from = plant(repository({ '.gitignore': 'deps/\n*.key\n', a: text() }), {
      'deps/old': '1',
      'a.key': '1',
    });
    const { ws, copy } = await editing(from, WRITES);
    git(plant(copy, { a: text({ 1: 'agent' }) }), 'commit', '-am', 'mine');
    plant(copy, { 'deps/new': 'n', 'notes.txt': 'n' });
    git(
      plant(from, {
        a: text({ 100: 'person' }),
        '.gitignore': 'deps/\n*.key\n*.txt\n',
        'deps/old': '2',
        'a.key': '2',
      }),
      'commit',
      '-am',
      'theirs',
    );
    expect(brief((await ws.merge('repo')).files)).toEqual(['M a', 'A notes.txt']);
    expect(filesOf(copy)).toMatchObject({ 'deps/new': 'n', 'deps/old': '1', 'a.key': '2' });
    expect(brief((await ws.apply('repo', { only: ['deps'] })).files)).toEqual(['A deps/new']);
    const { commit } = await ws.commit('repo', { branch: 'b', message: 'rest' });
    expect(subjects(from, `HEAD..${commit}`)).toEqual(['mine', 'rest']);
    expect(filesIn(from, `${commit}^`).a).toBe(text({ 1: 'agent', 100: 'person' }));
  });

  test('works on one file, and refuses what has no source', async () => {
    const folder = plant(scratch(), { a: text() });
    const inputs = {
      a: { from: join(folder, 'a'), editable: true },
      data: { data: '', editable: true },
      fixed: { from: folder },
    };
    const ws = await setUp().create({ inputs }, { 'work/a': text({ 1: 'agent' }) });
    plant(folder, { a: text({ 100: 'person' }) });
    await ws.merge('a');
    await ws.apply('a');
    expect(read(folder, 'a')).toBe(text({ 1: 'agent', 100: 'person' }));
    for (const name of ['data', 'fixed'])
      expect(await failureOf(() => ws.merge(name))).toMatchObject(coded('invalid_state'));
  });
});

describe.skipIf(isWindows)('commit', () => {
  test("makes a branch of what was uncommitted, the agent's commits and the rest, and touches nothing else", async () => {
    const from = repository({ '.gitignore': '*.log\n', a: '1', b: '1', gone: '1', local: '1' });
    git(from, 'update-index', '--skip-worktree', 'local');
    fs.rmSync(join(plant(from, { b: 'dirty', untracked: 'u', local: 'private' }), 'gone'));
    const { ws, copy } = await editing(from, WRITES);
    plant(copy, { a: '2', 'forced.log': 'x', '.envrc': 'x' });
    git(copy, 'add', '--force', 'a', 'forced.log', '.envrc');
    git(
      copy,
      'commit',
      '--author=agent <agent@example.com>',
      '--date=2020-02-03T04:05:06+0100',
      '-m',
      '-one\n\n# body',
    );
    plant(copy, { c: 'applied' });
    await ws.apply('repo', { only: ['c'] });
    plant(copy, { d: 'rest' });
    const before = snapshot(from);
    const { commit, ...rest } = await ws.commit('repo', {
      branch: 'agent/fix',
      message: '--rest $(x)',
    });

    expect(rest).toEqual({ branch: 'agent/fix', skipped: ['.envrc', 'forced.log'] });
    expect(snapshot(from)).toMatchObject(before);
    git(from, 'fsck', '--strict');
    expect(
      git(from, 'log', '--reverse', '--name-status', '--format=%s', 'HEAD..agent/fix').split(/\n+/),
    ).toEqual([
      expect.stringContaining('uncommitted'),
      'M\tb',
      'D\tgone',
      'A\tuntracked',
      '-one',
      'M\ta',
      '--rest $(x)',
      'A\tc',
      'A\td',
      '',
    ]);
    expect(git(from, 'log', '-1', '--format=%an %aI %b', `${commit}^`)).toBe(
      'agent 2020-02-03T04:05:06+01:00 # body\n\n',
    );
    expect(await changed(ws)).toEqual(['A .envrc !', 'M a', 'A d']);
  });

  test('refuses a name that is taken or is none, and writes nothing', async () => {
    const { ws, from, copy } = await editing(repository({ a: '1' }));
    for (const name of ['x/y', 'packed']) git(from, 'branch', name);
    git(from, 'pack-refs', '--all');
    plant(copy, { a: '2' });
    const before = snapshot(from);
    const codeOf = async (options) => (await failureOf(() => ws.commit('repo', options))).code;
    for (const branch of ['packed', 'x', 'x/y/z'])
      expect(await codeOf({ branch })).toBe('version_conflict');
    for (const branch of [
      undefined,
      '',
      '-b',
      '../../config',
      'a b',
      'a\nb',
      'a.lock',
      'HEAD',
      '/a',
      'a\0',
    ])
      expect(await codeOf({ branch })).toBe('invalid_option');
    expect([await codeOf({ branch: 'b', message: ' ' }), snapshot(from)]).toEqual([
      'invalid_option',
      before,
    ]);
    const plain = await editing(scratch());
    expect(await failureOf(() => plain.ws.commit('repo', { branch: 'b' }))).toMatchObject(
      coded('invalid_state'),
    );
  });

  test('keeps the blobs of unchanged paths, converts line endings, and leaves submodules out', async () => {
    const from = repository({ crlf: 'a\r\n', edited: 'a\n' });
    addSubmodule(from, repository({ a: '1' }), 'sub');
    git(plant(from, { '.gitattributes': '* text eol=crlf\n' }), 'add', '.gitattributes');
    git(from, 'commit', '-m', 'attributes');
    const { ws, copy } = await editing(from);
    plant(copy, { edited: 'b\r\n', 'sub/a': '2' });
    const { commit, skipped } = await ws.commit('repo', { branch: 'b' });
    expect([
      git(from, 'diff', '--name-only', 'HEAD', commit),
      git(from, 'show', `${commit}:edited`),
      skipped,
    ]).toEqual(['edited\n', 'b\n', ['sub/a']]);
  });

  test('without ignore: "git", what git ignores stays off the branch', async () => {
    const from = plant(repository({ '.gitignore': '.env\ndeps/\n', 'docs/a': '1' }), {
      '.env': 'SECRET',
      'deps/a': '',
    });
    const { ws, copy } = await editing(from, {}, { ignore: ['docs'] });
    plant(copy, { new: '' });
    expect(Object.keys(filesIn(from, (await ws.commit('repo', { branch: 'b' })).commit))).toEqual([
      '.gitignore',
      'docs/a',
      'new',
    ]);
  });

  test('takes no object that lies about its contents', async () => {
    const { ws, from, copy } = await editing(repository({ a: '1' }), WRITES);
    git(plant(copy, { a: 'honest', b: 'forged' }), 'add', '.');
    git(copy, 'commit', '-m', 'mine');
    const [honest, forged] = ['a', 'b'].map((name) =>
      git(copy, 'rev-parse', `HEAD:${name}`).trim().replace(/^../, '.git/objects/$&/'),
    );
    fs.rmSync(join(copy, honest));
    fs.copyFileSync(join(copy, forged), join(copy, honest));
    const before = snapshot(from);
    expect(await failureOf(() => ws.commit('repo', { branch: 'b' }))).toMatchObject(
      coded('invalid_state'),
    );
    expect(snapshot(from)).toEqual(before);
  });

  test.each([
    ['nothing else', () => {}, false],
    ['a later change', (copy) => plant(copy, { a: '4' }), true],
    [
      'a stash',
      (copy) => git(plant(copy, { a: '4' }), 'stash') + git(plant(copy, { a: '3' }), 'status'),
      true,
    ],
    [
      'a commit on another branch',
      (copy) =>
        git(copy, 'branch', 'side', git(copy, 'commit-tree', '-m', 'x', 'HEAD^{tree}').trim()),
      true,
    ],
    ['a repository of its own', (copy) => git(copy, 'init', 'inner'), true],
  ])('what it committed counts as stored, with %s', async (_, more, stays) => {
    const { ws, copy, workspaces } = await editing(repository({ a: '1' }), WRITES);
    git(plant(copy, { a: '2' }), 'commit', '-am', 'mine');
    plant(copy, { a: '3' });
    await ws.commit('repo', { branch: 'b' });
    more(copy);
    await ws.deliver();
    await ws.close();
    expect(fs.existsSync(copy)).toBe(stays);
    await workspaces.reap(inDays(2));
    expect((await workspaces.get(ws.id)).checkpoint !== undefined).toBe(stays);
  });

  test('a directory becomes a file and a file a directory', async () => {
    const { ws, from, copy } = await editing(repository({ 'a/x': '1', b: '2' }));
    move(copy, 'a', 'c');
    move(copy, 'b', 'a');
    move(copy, 'c', 'b');
    expect(filesIn(from, (await ws.commit('repo', { branch: 'b' })).commit)).toEqual({
      a: '2',
      'b/x': '1',
    });
  });
});
