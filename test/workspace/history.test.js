import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { finished, hasSandbox } from '../sandbox/running.js';
import { hasGit, isWindows } from '../support/platform.js';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';
import { killInHistory } from './history-crashes.js';
import { checkRandomHistories } from './history-model.js';
import { coded, setUp } from './set-up.js';
import { lose, stateOf, storedOf, total } from './states.js';

const SOURCE = { '.gitignore': 'build/\n', 'a.txt': 'a\n', 'lib/b.txt': 'b\n', 'build/o': 'o' };

async function withCopy(manifest = {}, tree = SOURCE) {
  const place = setUp();
  const source = plant(scratch(), tree);
  const inputs = { repo: { from: source, editable: true, ignore: 'git' } };
  const ws = await place.create({ inputs, ...manifest });
  return { ...place, ws, source, copy: join(ws.path, 'work/repo') };
}

async function forkOf(ws, options) {
  const fork = await ws.fork(options);
  onTestFinished(() => fork.close());
  return fork;
}

const read = (...names) => fs.readFileSync(join(...names), 'utf8');

describe('restore', () => {
  test('rewrites only what differs, with the present time, and can be undone', async () => {
    const { ws, copy } = await withCopy();
    fs.utimesSync(join(copy, 'a.txt'), 1000, 1000);
    const { ref } = await ws.checkpoint({ label: 'start' });
    const before = stateOf(ws);
    const untouched = fs.statSync(join(copy, 'lib/b.txt'));
    plant(ws.path, { 'work/repo/a.txt': 'A\n', 'outputs/new/report': 'r' });
    await ws.saveProgress({ turn: 1 });
    const after = stateOf(ws);

    const undone = await ws.restore(ref);
    expect([stateOf(ws), ws.progress]).toEqual([before, undefined]);
    expect(fs.statSync(join(copy, 'lib/b.txt')).ctimeMs).toBe(untouched.ctimeMs);
    expect(fs.statSync(join(copy, 'a.txt')).mtimeMs).toBeGreaterThanOrEqual(untouched.ctimeMs);
    expect(await ws.checkpoints()).toEqual([
      { ref, label: 'start', storedAt: expect.any(String) },
      { ref: undone.ref, label: 'before restore', storedAt: undone.storedAt },
    ]);
    await ws.restore(undone.ref);
    expect(stateOf(ws)).toEqual(after);
  });

  test('into an empty directory keeps the times, and the history', async () => {
    const { ws, copy, resume } = await withCopy();
    const { ref } = await ws.checkpoint();
    plant(copy, { 'a.txt': 'A\n' });
    fs.utimesSync(join(copy, 'a.txt'), 1000, 1234.5);
    await ws.checkpoint();
    await lose(ws);
    const again = await resume(ref);
    expect(fs.statSync(join(copy, 'a.txt')).mtimeMs).toBe(1_234_500);
    await again.restore(ref);
    expect(read(copy, 'a.txt')).toBe('a\n');
  });

  test.skipIf(isWindows)('leaves ignored and omitted paths alone', async () => {
    const { ws, copy } = await withCopy({ deny: ['.env'] });
    const { ref } = await ws.checkpoint();
    const alone = { 'build/o': 'rebuilt', 'new/build/p': 'p', 'new/.env': 'TOKEN' };
    plant(copy, { ...alone, 'new/c.txt': 'c' });
    execFileSync('mkfifo', [join(ws.path, 'work/pipe')]);
    await ws.restore(ref);
    expect(snapshot(copy)).toMatchObject(alone);
    expect([
      fs.existsSync(join(copy, 'new/c.txt')),
      fs.existsSync(join(ws.path, 'work/pipe')),
    ]).toEqual([false, true]);
  });

  test('an ignored file in the way is saved first', async () => {
    const { ws, copy } = await withCopy();
    plant(copy, { '.gitignore': '', 'build/o': 'revealed' });
    const { ref } = await ws.checkpoint();
    plant(copy, { '.gitignore': 'build/\n', 'build/o': 'ignored again' });
    const undone = await ws.restore(ref);
    expect(read(copy, 'build/o')).toBe('revealed');
    await ws.restore(undone.ref);
    expect(read(copy, 'build/o')).toBe('ignored again');
  });

  test('what no checkpoint has is never overwritten', async () => {
    const { ws, copy } = await withCopy();
    plant(copy, { out: 'a file' });
    const { ref } = await ws.checkpoint();
    fs.rmSync(join(copy, 'out'));
    plant(copy, { 'out/build/p': 'ignored', 'a.txt': 'A\n' });
    let events = 0;
    const onProgress = ({ phase, bytes }) => {
      if (phase === 'checkpoint' && bytes > 0 && !events++) plant(copy, { 'a.txt': 'late\n' });
    };
    const { displaced } = await ws.restore(ref, { onProgress });
    expect([read(copy, 'out'), read(copy, 'a.txt')]).toEqual(['a file', 'a\n']);
    expect(snapshot(join(ws.path, displaced, 'work/repo'))).toMatchObject({
      'a.txt': 'late\n',
      'out/build/p': 'ignored',
    });
  });

  test.skipIf(isWindows)('brings back modes, through directories that are read-only', async () => {
    const { ws, copy } = await withCopy();
    fs.chmodSync(join(copy, 'lib'), 0o555);
    const { ref } = await ws.checkpoint();
    const before = stateOf(ws);
    plant(copy, { 'lib/b.txt': 'B\n', 'shut/inner/c': 'c' });
    fs.chmodSync(join(copy, 'a.txt'), 0o700);
    fs.chmodSync(join(copy, 'shut/inner'), 0o500);
    await ws.restore(ref);
    const after = stateOf(ws);
    fs.chmodSync(join(copy, 'lib'), 0o755);
    expect(after).toEqual(before);
  });

  test('what was applied stays applied, so undoing it shows as a change', async () => {
    const { ws, copy, source } = await withCopy();
    const { ref } = await ws.checkpoint();
    plant(copy, { 'a.txt': 'A\n' });
    await ws.apply('repo');
    await ws.restore(ref);
    expect(read(source, 'a.txt')).toBe('A\n');
    expect((await ws.changes('repo')).diff).toContain('-A\n+a\n');
    const fork = await forkOf(ws, { from: ref });
    expect((await fork.changes('repo')).diff).toContain('-A\n+a\n');
  });

  test.each(['repin', 'merge'])("across a %s, a person's edit is not reverted", async (call) => {
    const { ws, copy, source, resume } = await withCopy();
    const { ref } = await ws.checkpoint();
    const { manifest } = ws;
    plant(source, { 'a.txt': 'by a person\n' });
    await ws[call]('repo');
    const fork = await forkOf(ws, { from: ref });
    const undone = await ws.restore(ref);
    for (const run of [ws, fork]) {
      expect(run.manifest.inputs).toEqual(manifest.inputs);
      expect((await run.apply('repo')).files).toEqual([]);
    }
    expect([read(copy, 'a.txt'), read(source, 'a.txt')]).toEqual(['a\n', 'by a person\n']);
    await ws.close();
    const again = await resume(ws.id);
    await again.restore(undone.ref);
    expect([read(copy, 'a.txt'), (await again.changes('repo')).files]).toEqual([
      'by a person\n',
      [],
    ]);
  });

  test.skipIf(!hasGit)("rewinds the copy's repository", async () => {
    const source = plant(scratch(), SOURCE);
    const git = (cwd, ...args) =>
      execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], {
        cwd,
        encoding: 'utf8',
      });
    for (const args of [
      ['init', '-q'],
      ['add', '.'],
      ['commit', '-qm', 'first'],
    ])
      git(source, ...args);
    const inputs = { repo: { from: source, editable: true, ignore: 'git' } };
    const ws = await setUp().create({ inputs, allowGitWrites: true });
    const copy = join(ws.path, 'work/repo');
    const { ref } = await ws.checkpoint();
    plant(copy, { 'a.txt': 'A\n' });
    git(copy, 'commit', '-qam', 'second');
    git(copy, 'gc', '-q');
    const fork = await forkOf(ws);
    await ws.restore(ref);
    const seenIn = (cwd) => [
      git(cwd, 'log', '--format=%s'),
      git(cwd, 'status', '-s'),
      git(cwd, 'fsck'),
    ];
    expect(seenIn(copy)).toEqual(['first\n', '', '']);
    await lose(ws);
    expect(seenIn(join(fork.path, 'work/repo'))).toEqual(['second\nfirst\n', '', '']);
  });

  test.skipIf(!hasSandbox)("ends the run's commands, and later ones run", async () => {
    const { ws } = await withCopy();
    const { ref } = await ws.checkpoint();
    const ended = finished(ws.spawn('sleep', ['600']));
    await ws.restore(ref);
    expect((await ended).code).not.toBe(0);
    expect((await finished(ws.spawn('cat', ['work/repo/a.txt']))).stdout).toBe('a\n');
  });

  test('a bad ref, an abort or a damaged store changes nothing', async () => {
    const { ws, copy, dir, create } = await withCopy();
    const { ref } = await ws.checkpoint();
    const [pack] = [...storedOf(dir, ws).keys()].filter((path) => read(path).includes('build/\n'));
    const foreign = await (await create({})).checkpoint();
    plant(copy, { 'a.txt': 'A\n' });
    const before = stateOf(ws);
    for (const bad of [foreign.ref, `${ref}0`, ws.id, ''])
      for (const call of [
        () => ws.restore(bad),
        () => ws.fork({ from: bad }),
        () => ws.changes('repo', { since: bad }),
      ])
        expect(await failureOf(call)).toMatchObject(coded('not_found'));
    for (const call of [
      () => ws.restore(),
      () => ws.checkpoint({ label: 3 }),
      () => ws.fork({ id: 'a/b' }),
    ])
      expect(await failureOf(call)).toMatchObject(coded('invalid_option'));
    const aborter = new AbortController();
    const onProgress = ({ phase }) => phase === 'checkpoint' && aborter.abort();
    const aborted = await failureOf(() => ws.restore(ref, { onProgress, signal: aborter.signal }));
    expect(aborted.name).toBe('AbortError');
    fs.writeFileSync(pack, Buffer.alloc(fs.statSync(pack).size));
    expect(await failureOf(() => ws.restore(ref))).toMatchObject(coded('corrupt'));
    expect([stateOf(ws), ws.status, (await ws.checkpoints()).length]).toEqual([
      before,
      'running',
      1,
    ]);
    await ws.cancel();
    expect(await failureOf(() => ws.restore(ref))).toMatchObject(coded('invalid_state'));
  });

  test('each undo goes one checkpoint further back', async () => {
    const { ws, copy } = await withCopy();
    for (const turn of ['1', '2', '3']) {
      await ws.checkpoint();
      await ws.checkpoint();
      plant(copy, { 'a.txt': turn });
    }
    for (const expected of ['2', '1', 'a\n']) {
      await ws.undo();
      expect(read(copy, 'a.txt')).toBe(expected);
    }
    expect(await failureOf(() => ws.undo())).toMatchObject(coded('not_found'));
  });
});

describe('fork', () => {
  test('three attempts start from one state, and the best is applied', async () => {
    const { ws, copy, source, workspaces } = await withCopy({ owner: 'team' });
    plant(copy, { 'lib/b.txt': 'shared start\n' });
    await ws.saveProgress('planned');
    const attempts = await Promise.all([1, 2, 3].map((n) => forkOf(ws, { id: `try-${n}` })));
    for (const [i, attempt] of attempts.entries()) {
      expect(attempt.manifest).toEqual({ ...ws.manifest, id: attempt.id });
      expect(stateOf(attempt)).toEqual(stateOf(ws));
      await attempt.root.write('work/repo/a.txt', `attempt ${i}\n`);
    }
    await ws.close();
    await workspaces.remove(ws.id);
    await attempts[1].apply('repo');
    expect(snapshot(source)).toMatchObject({
      'a.txt': 'attempt 1\n',
      'lib/b.txt': 'shared start\n',
    });
    expect(await failureOf(() => attempts[2].apply('repo'))).toMatchObject(
      coded('version_conflict'),
    );
    expect((await workspaces.list({ owner: 'team' })).map(({ id }) => id)).toEqual([
      'try-1',
      'try-2',
      'try-3',
    ]);
  });

  test('from a checkpoint it has the present ignored files, and no denied one', async () => {
    const { ws, copy } = await withCopy({ deny: ['.env'] });
    const { ref } = await ws.checkpoint();
    plant(copy, { 'a.txt': 'A\n', 'build/o': 'rebuilt', '.env': 'TOKEN', 'c.txt': 'c' });
    const fork = await forkOf(ws, { from: ref });
    const expected = { ...snapshot(plant(scratch(), SOURCE)), 'build/o': 'rebuilt' };
    expect(snapshot(join(fork.path, 'work/repo'))).toEqual(expected);
    expect([await fork.checkpoints(), read(copy, 'a.txt')]).toEqual([[], 'A\n']);
  });

  test('an id that is taken is refused, and a stopped run keeps its status', async () => {
    const { ws, workspaces, dir } = await withCopy();
    await forkOf(ws, { id: 'taken' });
    for (const id of ['taken', ws.id])
      expect(await failureOf(() => ws.fork({ id }))).toMatchObject(coded('workspace_exists'));
    await ws.fail(new Error('stuck'));
    await (await workspaces.fork(ws.id, { id: 'later' })).close();
    expect((await workspaces.get(ws.id)).status).toBe('failed');
    expect(fs.readdirSync(join(dir, 'runs')).sort()).toEqual(['later', ws.id, 'taken']);
  });
});

describe('the store', () => {
  test('since shows what has been done after a checkpoint', async () => {
    const { ws, copy, workspaces } = await withCopy();
    plant(copy, { 'a.txt': 'one\n', gone: 'gone\n' });
    const { ref } = await ws.checkpoint();
    plant(copy, { 'a.txt': 'two\n', 'build/o': 'rebuilt' });
    fs.rmSync(join(copy, 'gone'));
    const shown = await ws.changes('repo', { since: ref });
    expect(shown.files).toEqual([
      { path: 'a.txt', status: 'modified' },
      { path: 'gone', status: 'deleted' },
    ]);
    expect(shown.diff).toMatch(/-one\n\+two\n.*-gone\n/s);
    await ws.close();
    expect(await workspaces.changes(ws.id, 'repo', { since: ref })).toEqual(shown);
  });

  test('old checkpoints are pruned with their objects, and small packs are joined', async () => {
    const { dir, create, resume } = setUp();
    const ws = await create({ maxCheckpoints: 2 });
    const sizes = [];
    for (let turn = 0; turn < 140; turn++) {
      const churn = turn < 20 && { 'work/churn': randomBytes(100_000) };
      plant(ws.path, { [`work/kept/${turn}`]: `${turn}`, ...churn });
      await ws.checkpoint();
      sizes.push(total(storedOf(dir, ws)));
    }
    expect(Math.max(...sizes)).toBeLessThan(230_000);
    expect(storedOf(dir, ws).size).toBeLessThan(140);
    const state = stateOf(ws);
    await lose(ws);
    expect(stateOf(await resume(ws.id))).toEqual(state);
  }, 120_000);

  test('damage to a large pin reaches no diff, checkpoint or fork', async () => {
    const many = Object.fromEntries(Array.from({ length: 300 }, (_, i) => [`many/${i}`, `${i}`]));
    const { ws, copy, resume } = await withCopy({}, { ...SOURCE, ...many });
    await ws.checkpoint();
    plant(ws.path, { 'inputs/repo/a.txt': 'x\n' });
    await ws.checkpoint();
    plant(copy, { 'a.txt': 'A\n' });
    for (const call of [
      () => ws.changes('repo'),
      () => ws.fork(),
      () => ws.apply('repo'),
      () => ws.deliver(),
    ])
      expect(await failureOf(call)).toMatchObject(coded('corrupt'));
    await lose(ws);
    expect(read((await resume(ws.id)).path, 'inputs/repo/a.txt')).toBe('a\n');
  });

  test.each(['pack', 'layer'])('a checkpoint after the loss of a %s is whole', async (lost) => {
    const { ws, dir, resume } = await withCopy();
    const { ref } = await ws.checkpoint();
    for (const path of storedOf(dir, ws).keys())
      if (path.endsWith(ref.slice(-20)) === (lost === 'layer')) fs.rmSync(path);
    await ws.checkpoint();
    await lose(ws);
    expect((await resume(ws.id)).root.fs.readFileSync('work/repo/a.txt', 'utf8')).toBe('a\n');
  });
});

test.skipIf(isWindows)(
  'random histories restore exactly what was saved',
  () => checkRandomHistories(3),
  120_000,
);

test('kills lose no checkpoint and leave nothing half restored', () => killInHistory(3), 120_000);
