import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { finished, hasSandbox } from '../sandbox/running.js';
import { isLinux } from '../support/platform.js';
import { program } from '../support/programs.js';
import { snapshot } from '../support/scratch.js';
import { BIN, shellIn } from './shell.js';

const JOB = {
  'jobs/job.yaml': 'id: r\ninputs:\n  notes: { from: notes.txt }\noutputs:\n  out.txt:\n',
  'jobs/notes.txt': 'hello\n',
};
const sh = (script) => ['--', 'sh', '-c', script];

describe.skipIf(!hasSandbox)('rootguard run', () => {
  test('pins, runs, verifies and delivers, and prints a ref that get takes', async () => {
    const { rootguard, dir } = shellIn(JOB);
    const verify = ['--verify', 'grep HELLO outputs/out.txt'];
    const ran = await rootguard(
      'run',
      'jobs/job.yaml',
      ...verify,
      ...sh('tr a-z A-Z <inputs/notes >outputs/out.txt'),
    );
    expect(ran).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('Delivered 1 file (6 B)'),
    });
    expect(fs.readdirSync(join(dir, 'runs'))).toEqual([]);
    expect((await rootguard('get', ran.stdout.trim())).stdout).toBe('HELLO\n');
  });

  test('the verifier sees only the staged copies, and cannot change them', async () => {
    const { json } = shellIn(JOB);
    const verify =
      'test "$(ls outputs)" = out.txt && ! echo mended >outputs/out.txt && test -r inputs/notes';
    const script = 'echo noise; echo a >outputs/out.txt; touch outputs/extra';
    expect(await json('run', 'jobs/job.yaml', '--verify', verify, ...sh(script))).toMatchObject({
      code: 0,
      result: { id: 'r', status: 'delivered', artifacts: [{ size: 2 }], skipped: ['extra'] },
    });
  });

  test.each([
    [3, 'command_failed', 'failed', sh('touch outputs/out.txt; exit 9'), ''],
    [4, 'contract_violation', 'failed', sh('true'), ''],
    [4, 'verification_failed', 'failed', ['--verify', 'false', ...sh('touch outputs/out.txt')], ''],
    [124, 'timed_out', 'timed_out', sh('sleep 99'), 'timeout: 500ms'],
  ])('exits with %i for %s, and keeps the run', async (code, cause, status, args, more) => {
    const { json, workspaces } = shellIn({ ...JOB, 'jobs/job.yaml': JOB['jobs/job.yaml'] + more });
    expect(await json('run', 'jobs/job.yaml', ...args)).toMatchObject({
      code,
      result: { id: 'r', status, error: { code: cause } },
    });
    expect(await workspaces.get('r')).toMatchObject({ status, delivery: undefined });
  });

  test.each([
    ['SIGINT', 130, 'suspended'],
    ['SIGKILL', null, 'crashed'],
  ])(
    '%s leaves a run that resume finishes, with the same options',
    async (signal, code, status) => {
      const { start, rootguard, workspaces, dir } = shellIn(JOB, { TOKEN: 'SECRET' });
      const script =
        'test -e work/half || { touch work/half; echo ready; sleep 99; }; echo $TOKEN >outputs/out.txt';
      const child = start(
        'run',
        'jobs/job.yaml',
        '-e',
        'TOKEN',
        '--verify',
        'echo checked',
        ...sh(script),
      );
      await once(child.stdout, 'data');
      child.kill(signal);
      expect((await finished(child)).code).toBe(code);
      expect((await workspaces.get('r')).status).toBe(status);
      expect(JSON.stringify(snapshot(dir))).not.toContain('SECRET');

      const resumed = await rootguard('resume', 'r');
      expect(resumed).toMatchObject({ code: 0, stderr: expect.stringContaining('checked\n') });
      expect(`${await workspaces.read(resumed.stdout.trim())}`).toBe('SECRET\n');
    },
  );

  test.each([
    ['jobs/job.yaml', ['sh', 'agent.sh'], 3, 'Make your script an input'],
    ['jobs/job.yaml', ['echo a > outputs/out.txt'], 3, "needs a shell: -- sh -c 'echo a"],
    ['lost.yaml', ['true'], 2, '"inputs.a.from" leads to'],
  ])(
    'a newcomer who runs %s with %j is told what to do',
    async (manifest, command, code, advice) => {
      const { rootguard } = shellIn({
        ...JOB,
        'agent.sh': '',
        'lost.yaml': 'inputs: { a: { from: b } }',
      });
      expect(await rootguard('run', manifest, '--', ...command)).toMatchObject({
        code,
        stderr: expect.stringContaining(advice),
      });
    },
  );

  test('a stale input is refused, with the command that takes the new one', async () => {
    const manifest = 'id: r\ninputs:\n  a: { from: a, freshness: latest }\noutputs:\n  a:\n';
    const { rootguard, cwd, workspaces } = shellIn({ 'job.yaml': manifest, a: 'old' });
    await rootguard('run', 'job.yaml', ...sh('exit 1'));
    fs.writeFileSync(join(cwd, 'a'), 'new');
    expect(await rootguard('resume', 'r', '--', 'cp', 'inputs/a', 'outputs')).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('rootguard resume r --repin a'),
    });
    const { stdout } = await rootguard('resume', 'r', '--repin', 'a');
    expect(`${await workspaces.read(stdout.trim())}`).toBe('new');
  });

  test("resume leaves a program's progress alone, and wants a command for its run", async () => {
    const { rootguard, workspaces } = shellIn();
    const ws = await workspaces.create({ id: 'r' });
    await ws.saveProgress({ step: 3 });
    expect((await rootguard('resume', 'r', '--', 'true')).code).toBe(6);
    await ws.close();
    expect((await rootguard('resume', 'r')).stderr).toContain('no command to repeat');
    expect((await rootguard('resume', 'r', '--', 'false')).code).toBe(3);
    expect((await workspaces.inspect('r')).progress).toEqual({ step: 3 });
  });

  test("what the verifier writes is no edit, and ignored files keep the run's directory", async () => {
    const manifest = 'id: r\ninputs:\n  repo: { from: repo, editable: true, ignore: [dist] }\n';
    const { rootguard, json, cwd } = shellIn({ 'job.yaml': manifest, 'repo/a.txt': 'old\n' });
    const verify = ['--verify', 'cd work/repo && mkdir .cache && touch .cache/a && echo x >a.txt'];
    const { code, stderr } = await rootguard(
      'run',
      'job.yaml',
      ...verify,
      ...sh('echo 1 >work/repo/dist'),
    );
    expect(code).toBe(0);
    expect(stderr).toContain('ignored and so not among the edits: dist');
    expect(stderr).not.toContain('Review the edits');
    expect((await json('diff', 'r')).result.repo.files).toEqual([]);
    expect((await rootguard('apply', 'r', '--only', 'dist')).code).toBe(0);
    expect(snapshot(join(cwd, 'repo'))).toEqual({ 'a.txt': 'old\n', dist: '1\n' });
  });

  test('edits are shown, and reach the source only by apply', async () => {
    const manifest = 'id: r\ninputs:\n  repo: { from: repo, editable: true }\n';
    const { rootguard, cwd } = shellIn({ 'job.yaml': manifest, 'repo/a.txt': 'old\n' });
    await rootguard('run', 'job.yaml', '--cwd', 'work/repo', ...sh('echo new >a.txt'));
    expect((await rootguard('show', 'r')).stdout).toMatch(/modified {2}a\.txt\n.*-old\n\+new\n/s);
    expect((await rootguard('apply', 'r', '--dry-run')).stdout).toBe('modified  a.txt\n');
    expect(snapshot(join(cwd, 'repo'))).toEqual({ 'a.txt': 'old\n' });
    expect((await rootguard('apply', 'r')).code).toBe(0);
    expect(snapshot(join(cwd, 'repo'))).toEqual({ 'a.txt': 'new\n' });
  });
});

test.skipIf(!isLinux)('without a sandbox no run is made, and doctor says why', async () => {
  const { cwd, env, workspaces } = shellIn(JOB);
  const json = async (name, ...args) => {
    const words = ['--no-landlock', process.execPath, BIN, name, '--json', ...args];
    const { code, stdout } = await finished(spawn(program('as-in-docker'), words, { cwd, env }));
    return { code, result: JSON.parse(stdout) };
  };
  expect(await json('run', 'jobs/job.yaml', '--', 'true')).toMatchObject({
    code: 7,
    result: { error: { code: 'sandbox_unavailable' } },
  });
  expect(await workspaces.list()).toEqual([]);
  expect(await json('doctor')).toMatchObject({
    code: 7,
    result: {
      backend: { ok: true },
      sandbox: { ok: false, fix: expect.stringMatching(/Landlock/i) },
    },
  });
});
