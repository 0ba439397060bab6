// git in the copy.
import { execFileSync, spawn } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { hasGit, isWindows } from '../support/platform.js';
import { failureOf, plant, refused, scratch, snapshot } from '../support/scratch.js';
import { coded, inDays, setUp } from '../workspace/set-up.js';
import {
  addSubmodule,
  applyPatch,
  changed,
  editing,
  filesIn,
  filesOf,
  git,
  holds,
  read,
  repository,
} from './set-up.js';

function stubEnv(name, value) {
  vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

function twoCommits(...options) {
  const repo = repository({ a: '1', link: { link: 'a' } }, ...options);
  git(plant(repo, { a: '2' }), 'commit', '-am', 'second');
  git(repo, 'tag', '-am', 'v1', 'v1');
  return repo;
}

function after(repo, ...command) {
  git(repo, ...command);
  return repo;
}

function cloneOf(repo, ...options) {
  const clone = join(scratch(), 'clone');
  git(repo, 'clone', ...options, clone);
  return clone;
}

describe.skipIf(isWindows)('the copy has a repository that is whole and clean', () => {
  const sources = {
    'a repository': (repo) => [repo],
    'a packed repository': (repo) => [after(repo, 'gc')],
    'a detached HEAD': (repo) => [after(repo, 'checkout', '--detach')],
    'a worktree': (repo) => {
      const tree = join(scratch(), 'tree');
      git(repo, 'worktree', 'add', tree);
      return [tree];
    },
    'a submodule': (repo) => {
      const outer = repository({ x: '' });
      addSubmodule(outer, repo, 'sub');
      return [join(outer, 'sub')];
    },
    'a shared clone': (repo) => [cloneOf(repo, '--shared', repo), { gitDirs: [repo] }],
    'a shallow clone': (repo) => [cloneOf(repo, '--depth=1', `file://${repo}`)],
    'a repository with SHA-256': () => [twoCommits('--object-format=sha256')],
  };
  // git has had reftables since 2.45.
  if (hasGit && Number(/\.(\d+)/.exec(git('.', 'version'))[1]) >= 45) {
    sources['a repository with reftables'] = () => [twoCommits('--ref-format=reftable')];
    sources['a worktree with reftables'] = () =>
      sources['a worktree'](twoCommits('--ref-format=reftable'));
  }

  test.each(
    Object.keys(sources).flatMap((kind) => [
      [kind, []],
      [kind, ['*.pem']],
    ]),
  )('from %s, denying %j', async (kind, deny) => {
    const repo = twoCommits();
    const [from, input] = sources[kind](repo);
    const log = git(from, 'log', '--format=%H');
    const { ws, copy } = await editing(from, { deny }, input);
    plant(copy, { a: '3' });
    await ws.commit('repo', { branch: 'b' });
    expect(filesIn(from, 'b').a).toBe('3');
    const pristine = (await editing(from, { deny }, input)).copy;
    for (const path of [from, repo]) fs.rmSync(path, { recursive: true, force: true });
    git(pristine, 'diff-index', '--quiet', 'HEAD');
    git(pristine, 'fsck', '--full');
    for (const each of [pristine, join(pristine, '../../inputs/repo')])
      expect([
        git(each, 'log', '--format=%H'),
        git(each, 'status', '--short'),
        git(each, 'describe'),
      ]).toEqual([log, '', 'v1\n']);
  });

  test('with its submodules, and with what was staged', async () => {
    const from = repository({ a: '1' });
    addSubmodule(from, twoCommits(), 'sub');
    git(plant(from, { a: '2', b: '', 'sub/a': '3' }), 'add', 'a');
    const { copy } = await editing(from);
    expect(git(copy, 'status', '--short')).toBe(git(from, 'status', '--short'));
    expect(git(join(copy, 'sub'), 'log')).toBe(git(join(from, 'sub'), 'log'));
  });

  test.each([[[]], [['*.pem']]])(
    'with a name that rootguard reserves, denying %j',
    async (deny) => {
      const from = repository({ '.rootguard/a': '' });
      const { copy } = await editing(from, { deny });
      expect([git(copy, 'status', '--short'), git(copy, 'log')]).toEqual(['', git(from, 'log')]);
    },
  );

  test('before the first commit, and for an input that is not editable', async () => {
    const from = plant(scratch(), { a: '1' });
    git(from, 'init');
    expect(git((await editing(from)).copy, 'status', '--short')).toBe('?? a\n');
    const ws = await setUp().create({ inputs: { repo: { from: twoCommits() } } });
    expect(git(join(ws.path, 'inputs/repo'), 'log', '--format=%s')).toBe('second\nfirst\n');
  });

  test('with files under a filter that is not there', async () => {
    const from = repository({ '.gitattributes': '*.bin filter=lfs\n' });
    for (const [key, value] of Object.entries({
      clean: 'tr a-z A-Z',
      smudge: 'tr A-Z a-z',
      required: 'true',
    }))
      git(from, 'config', `filter.lfs.${key}`, value);
    git(plant(from, { 'a.bin': 'large' }), 'add', '.');
    git(from, 'commit', '-m', 'large');
    const { ws, copy } = await editing(from, { allowGitWrites: true });
    git(copy, 'reset', '--hard');
    expect([git(copy, 'status', '--short'), await changed(ws)]).toEqual(['', []]);
    plant(copy, { 'b.bin': 'new', text: 't' });
    const { commit, skipped } = await ws.commit('repo', { branch: 'b' });
    expect([filesIn(from, commit), skipped]).toEqual([
      { ...filesIn(from, 'HEAD'), text: 't' },
      ['b.bin'],
    ]);
  });

  test('while its pack is replaced sooner than it can be looked at', async () => {
    const from = twoCommits();
    git(from, 'repack', '-adq');
    const packs = join(from, '.git/objects/pack');
    let name = fs.readdirSync(packs)[0].split('.')[0];
    let turn = 0;
    let timer;
    // In every turn of the event loop, but never under the feet of git itself.
    const repack = () => {
      timer = setImmediate(repack);
      if (process.getActiveResourcesInfo().includes('ProcessWrap')) return;
      const next = `pack-${`${turn++}`.padStart(40, '0')}`;
      for (const end of ['.pack', '.idx'])
        fs.renameSync(join(packs, name + end), join(packs, next + end));
      name = next;
    };
    repack();
    const { copy } = await editing(from).finally(() => clearImmediate(timer));
    expect(git(copy, 'rev-list', 'HEAD')).toBe(git(from, 'rev-list', 'HEAD'));
  });

  test('while git gc runs in the source', async () => {
    const from = twoCommits();
    const script =
      'while :; do git commit -q --allow-empty -m more; git branch -f side/x; git gc -q --prune=now; done';
    const env = {
      ...process.env,
      EMAIL: 'test@example.com',
      GIT_AUTHOR_NAME: 'test',
      GIT_COMMITTER_NAME: 'test',
    };
    const gc = spawn('sh', ['-c', script], { cwd: from, env, detached: true, stdio: 'ignore' });
    onTestFinished(() => {
      process.kill(-gc.pid, 'SIGKILL');
      return new Promise((resolve) => gc.on('close', resolve));
    });
    for (let i = 0; i < 6; i++) {
      const { copy } = await editing(from);
      git(copy, 'fsck', '--full');
      expect(git(copy, 'status', '--short')).toBe('');
    }
  });
});

describe.skipIf(isWindows)('git in the copy', () => {
  test.skipIf(process.getuid?.() === 0)(
    'an ignored directory that cannot be read is left behind',
    async () => {
      const from = plant(repository({ '.gitignore': 'data/\n' }), {
        'data/db/table': '',
        'data/key': '',
        'data/open': '',
      });
      for (const path of ['data/db', 'data/key']) fs.chmodSync(join(from, path), 0);
      const { copy } = await editing(from).finally(() =>
        fs.chmodSync(join(from, 'data/db'), 0o700),
      );
      expect(fs.readdirSync(join(copy, 'data'))).toEqual(['open']);
    },
  );

  test('an agent commits under the user’s name, or else under one of ours', async () => {
    stubEnv('HOME', scratch());
    const from = twoCommits();
    const authorOfCommit = async () => {
      const { ws, copy } = await editing(from, { allowGitWrites: true });
      for (const repo of [from, copy]) git(repo, 'status');
      execFileSync('git', ['commit', '-q', '--allow-empty', '-m', 'x'], {
        cwd: copy,
        env: { PATH: process.env.PATH },
      });
      expect((await ws.apply('repo')).files).toEqual([]);
      return git(copy, 'log', '-1', '--format=%an');
    };
    expect(await authorOfCommit()).toBe('rootguard\n');
    git(from, 'config', 'user.name', 'a "quoted" \\ #name');
    expect(await authorOfCommit()).toBe('a "quoted" \\ #name\n');
  });

  test('the index is fresh after a restore too', async () => {
    const { ws, copy, workspaces, resume } = await editing(twoCommits());
    await ws.close();
    await workspaces.reap(inDays(2));
    await resume(ws.id);
    expect(git(copy, 'status', '--short')).toBe('');
  });

  test('ws.root removes a repository that the run made, and changes none', async () => {
    const { ws, copy } = await editing(twoCommits(), { readOnly: ['kept'] });
    for (const path of ['build/dep', 'other', 'kept']) git(copy, 'init', path);
    const { rmSync, writeFileSync } = ws.root.fs;
    plant(copy, { via: { link: '.git' } });
    for (const call of [
      () => writeFileSync('work/repo/other/.git/config', ''),
      () => rmSync('work/repo/kept/.git', { recursive: true }),
      () => rmSync('work/repo/.git/config'),
      () => rmSync('work/repo/via/config'),
      () => rmSync('work/repo', { recursive: true }),
      () => rmSync('inputs/repo/.git', { recursive: true }),
      () =>
        ws.root.sub('work', { readOnly: ['.git'] }).fs.rmSync('repo/other', { recursive: true }),
    ])
      expect(await failureOf(call)).toMatchObject(refused('read_only'));
    rmSync('work/repo/build', { recursive: true });
    ws.root.sub('work').fs.rmSync('repo/other/.git', { recursive: true });
    expect([fs.existsSync(join(copy, 'build')), fs.readdirSync(join(copy, 'other'))]).toEqual([
      false,
      [],
    ]);
  });

  test('git takes a diff of binary and Latin-1 files', async () => {
    const from = repository({
      binary: Buffer.of(0, 1, 2),
      latin: Buffer.from('a\xe7\xe3o\n', 'latin1'),
    });
    const { ws, copy } = await editing(from);
    plant(copy, {
      binary: Buffer.of(0, 255),
      latin: Buffer.from('n\xe3o\n', 'latin1'),
      new: Buffer.of(0),
    });
    applyPatch(from, (await ws.changes('repo')).diff);
    for (const name of ['binary', 'latin', 'new'])
      expect(fs.readFileSync(join(from, name))).toEqual(fs.readFileSync(join(copy, name)));
  });

  test('without git, only ignore: "git" on a repository is refused', async () => {
    const [from, plain] = [twoCommits(), plant(scratch(), { '.gitignore': 'a', a: '' })];
    stubEnv('PATH', scratch());
    expect(await failureOf(() => editing(from))).toMatchObject(
      coded('invalid_manifest', { message: expect.stringContaining('not installed') }),
    );
    const { ws, copy } = await editing(from, {}, { ignore: undefined });
    plant(copy, { a: '3' });
    await ws.apply('repo');
    expect([fs.readdirSync(copy), read(from, 'a')]).toEqual([['a', 'link'], '3']);
    expect((await editing(plain)).ws.root.fs.readdirSync('inputs/repo')).toEqual(['.gitignore']);
  });
});

describe.skipIf(isWindows)('a hostile .git', () => {
  const HOOKS =
    'applypatch-msg commit-msg fsmonitor-watchman post-checkout post-commit post-index-change post-merge post-rewrite pre-auto-gc pre-commit prepare-commit-msg reference-transaction';
  const PROGRAMS = `core.fsmonitor core.pager core.editor core.askPass core.sshCommand core.gitProxy core.alternateRefsCommand
    credential.helper diff.external diff.x.command diff.x.textconv filter.x.clean filter.x.smudge filter.x.process
    merge.x.driver gpg.program gpg.ssh.program gpg.ssh.defaultKeyCommand sequence.editor interactive.diffFilter
    pager.config pager.log pager.ls-files remote.origin.uploadpack remote.origin.receivepack uploadpack.packObjectsHook
    gc.recentObjectsHook trailer.x.cmd hook.x.command`;

  /** Names the program in every place where git takes one. */
  function arm(gitDir, program) {
    const section = (key, value) => {
      const [name, ...rest] = key.split('.');
      const last = rest.pop();
      return `[${name}${rest.length ? ` "${rest.join('.')}"` : ''}]\n${last} = ${value}\n`;
    };
    const settings = {
      ...Object.fromEntries(PROGRAMS.split(/\s+/).map((key) => [key, program])),
      'alias.version': `!${program}`,
      'submodule.sub.update': `!${program}`,
      'hook.x.event': 'reference-transaction',
      'commit.gpgSign': true,
      'log.showSignature': true,
    };
    fs.appendFileSync(
      join(gitDir, 'config'),
      Object.entries(settings)
        .map((each) => section(...each))
        .join(''),
    );
    const hooks = HOOKS.split(' ').map((name) => [`hooks/${name}`, { link: program }]);
    fs.rmSync(join(gitDir, 'hooks'), { recursive: true, force: true });
    plant(gitDir, {
      ...Object.fromEntries(hooks),
      'info/attributes': '*.x filter=x diff=x merge=x\n',
    });
  }

  test.each(['whole', 'partial'])(
    'in a %s clone or in the copy never runs a program on the host',
    async (kind) => {
      const tools = plant(scratch(), {
        git: '#!/bin/sh\necho "$0 $*" >> "$(dirname "$(realpath "$0")")/ran"\nexit 1\n',
      });
      const program = join(tools, 'git');
      fs.chmodSync(program, 0o755);
      const origin = repository({
        '.gitattributes': '* diff=x merge=x\n*.x filter=x\n',
        'a.x': '1',
        b: '1',
      });
      git(plant(origin, { b: '2' }), 'commit', '-am', 'second');
      git(origin, 'config', 'uploadpack.allowFilter', 'true');
      const from = cloneOf(
        origin,
        ...(kind === 'partial' ? ['--filter=blob:none'] : []),
        `file://${origin}`,
      );
      addSubmodule(from, twoCommits(), 'sub');
      for (const gitDir of ['.git', '.git/modules/sub']) arm(join(from, gitDir), program);
      plant(from, { 'a.x': 'dirty', 'sub/a': 'dirty', git: { link: program } });
      stubEnv('PATH', `.:${process.env.PATH}`);

      const manifest = {
        allowGitWrites: true,
        deny: ['*.pem'],
        inputs: {
          repo: { from, editable: true, ignore: 'git', gitHistory: true, freshness: 'latest' },
        },
      };
      const { create, workspaces, resume } = setUp();
      const ws = await create(manifest);
      const copy = join(ws.path, 'work/repo');
      const realGit = (cwd, ...args) => git(scratch(), '-C', cwd, ...args);
      realGit(plant(copy, { b: '3' }), 'commit', '-m', 'mine', 'b');
      const armCopy = () => ['.git', 'sub/.git'].map((gitDir) => arm(join(copy, gitDir), program));
      armCopy();
      plant(copy, { c: '', 'a.x': 'edited', 'sub/a': 'edited' });
      await ws.changes('repo', { ignored: true });
      await ws.commit('repo', { branch: 'one' });
      await ws.checkpoint();
      await ws.merge('repo');
      armCopy();
      await ws.apply('repo');
      await ws.repin('repo');
      armCopy();
      plant(copy, { late: '' });
      await ws.deliver();
      await ws.close();
      await workspaces.reap(inDays(2));
      await (await resume(ws.id)).commit('repo', { branch: 'two' });
      expect(fs.readdirSync(tools)).toEqual(['git']);

      for (const repo of [from, copy]) {
        execFileSync('sh', ['-c', 'git -C "$0" status || true', repo], { stdio: 'pipe' });
        expect(read(tools, 'ran')).not.toBe('');
        fs.rmSync(join(tools, 'ran'));
      }
    },
  );

  const pointers = {
    'a .git file': (other) => ({ '.git': `gitdir: ${other}/.git` }),
    'a .git link': (other) => ({ '.git': { link: `${other}/.git` } }),
    'a nested .git file': (other) => ({ 'sub/.git': `gitdir: ${other}/.git` }),
    "another worktree's directory": (other) => {
      git(other, 'worktree', 'add', join(scratch(), 'tree'));
      return { '.git': `gitdir: ${other}/.git/worktrees/tree` };
    },
    'a commondir': (other) => ({
      '.git/HEAD': read(other, '.git/HEAD'),
      '.git/commondir': `${other}/.git`,
    }),
    'an alternate': (other) => ({
      ...skeleton(other),
      '.git/objects/info/alternates': `${other}/.git/objects\n`,
    }),
    'a link for objects': (other) => ({
      ...skeleton(other),
      '.git/objects': { link: `${other}/.git/objects` },
    }),
    'a link for packs': (other) => ({
      ...skeleton(other),
      '.git/objects/pack': { link: `${other}/.git/objects/pack` },
    }),
    'links for refs': (other) => ({
      '.git/HEAD': read(other, '.git/HEAD'),
      '.git/objects': {},
      '.git/refs': { link: `${other}/.git/refs` },
    }),
  };
  const skeleton = (other) => ({ '.git/HEAD': git(other, 'rev-parse', 'HEAD'), '.git/refs': {} });

  test.each(Object.keys(pointers))(
    'with %s that leads to an unrelated repository reads and writes nothing there',
    async (kind) => {
      const other = repository({ secret: 'SECRET' });
      git(other, 'gc');
      const from = plant(scratch(), { a: '1', ...pointers[kind](other) });
      const before = snapshot(other);
      const { ws, copy, dir } = await editing(from, { allowGitWrites: true });
      const repo = fs.existsSync(join(copy, '.git')) ? copy : undefined;
      expect([holds(dir, 'SECRET', repo), holds(dir, 'secret', repo)]).toEqual([false, false]);
      plant(copy, { a: '2' });
      await failureOf(() => ws.commit('repo', { branch: 'b' }));
      await ws.apply('repo');
      expect([snapshot(other), read(from, 'a')]).toEqual([before, '2']);
    },
  );

  test('in an archive is not followed even if it points back, and one in the copy is not either', async () => {
    const other = repository({ secret: 'SECRET' });
    const tree = join(scratch(), 'tree');
    git(other, 'worktree', 'add', '--no-checkout', tree);
    const data = execFileSync('tar', ['-c', '-C', plant(tree, { a: '' }), '.']);
    const unpacked = await setUp().create({
      inputs: { repo: { data, extract: true, editable: true, gitDirs: [other] } },
    });
    expect(unpacked.root.fs.readdirSync('work/repo')).toEqual(['a']);

    const { ws, from, copy } = await editing(twoCommits(), { allowGitWrites: true });
    plant(copy, {
      '.git/HEAD': git(other, 'rev-parse', 'HEAD'),
      '.git/objects/info/alternates': `${other}/.git/objects\n`,
    });
    const { commit } = await ws.commit('repo', { branch: 'b' });
    expect([Object.keys(filesIn(from, commit)), holds(from, 'SECRET', from)]).toEqual([
      Object.keys(filesOf(from)),
      false,
    ]);
  });
});
