import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { BACKENDS, finished, hasSandbox, startRun, useBackend } from '../sandbox/running.js';
import { failureOf, plant, scratch } from '../support/scratch.js';

const has = (program) => fs.existsSync(`/usr/bin/${program}`);

describe.skipIf(!hasSandbox).each(BACKENDS)('under %s, useful work', (backend) => {
  useBackend(backend);

  test('a shell turns an input into an output that is delivered', async () => {
    const { ws, workspaces, sh } = await startRun();
    const result = await sh(
      'tr a-z A-Z <inputs/order.json >work/a && mv work/a outputs/a.txt; ls -d [imow]*',
    );
    expect(result).toMatchObject({ code: 0, stdout: 'inputs\nmanifest.json\noutputs\nwork\n' });
    const { artifacts } = await ws.deliver();
    expect(`${await workspaces.read(artifacts[0].ref)}`).toBe('{"TOTAL":12}');
  });

  test.skipIf(!has('python3'))('Python has temporary files and processes', async () => {
    const { ws } = await startRun();
    const script = `
import json, multiprocessing, tempfile
tempfile.TemporaryFile().write(b'x')
total = json.load(open('inputs/order.json'))['total']
print(multiprocessing.Pool(1).apply(abs, [-total]), file=open('outputs/total', 'w'))`;
    const result = await finished(ws.spawn('/usr/bin/python3', ['-c', script]));
    expect(result).toMatchObject({ code: 0, stderr: '' });
    expect(ws.root.fs.readFileSync('outputs/total', 'utf8')).toBe('12\n');
  });

  test.skipIf(!has('npm'))('npm test runs in an editable input', async () => {
    const { ws } = await startRun({
      'package.json': '{"scripts":{"test":"node check.js"}}',
      'check.js': 'require("fs").writeFileSync("../../outputs/result", "passed")',
    });
    expect((await finished(ws.spawn('npm', ['test'], { cwd: 'work/repo' }))).code).toBe(0);
    expect(ws.root.fs.readFileSync('outputs/result', 'utf8')).toBe('passed');
  });

  test.skipIf(!has('git'))('git shows a diff, and commits only with allowGitWrites', async () => {
    const from = plant(scratch(), { 'a.txt': 'old\n' });
    const commit = 'git -c user.name=t -c user.email=t@example.com commit -qam change';
    execFileSync('sh', ['-c', `git init -q && git add . && ${commit}`], { cwd: from });
    const inputs = { repo: { from, editable: true } };
    for (const allowGitWrites of [false, true]) {
      const { sh } = await startRun({}, { inputs, allowGitWrites });
      const diff = await sh('echo new >a.txt && git diff', { cwd: 'work/repo' });
      expect(diff).toMatchObject({ code: 0, stdout: expect.stringContaining('-old\n+new\n') });
      expect((await sh(commit, { cwd: 'work/repo' })).code === 0).toBe(allowGitWrites);
    }
  });
});

describe.skipIf(!hasSandbox).each(BACKENDS)('under %s, as a ChildProcess', (backend) => {
  useBackend(backend);

  test('it has streams, an exit code and arguments that stay text', async () => {
    const { ws } = await startRun();
    const child = ws.spawn('sh', ['-c', 'cat; echo "$0" >&2; exit 3', '$(x) \'"; --bind / /']);
    child.stdin.end('in');
    expect(child.stdio).toHaveLength(3);
    expect(await finished(child)).toMatchObject({
      code: 3,
      stdout: 'in',
      stderr: '$(x) \'"; --bind / /\n',
    });
  });

  test("its pid is the command's own, and its output can be opened by name", async () => {
    const { ws } = await startRun();
    const child = ws.spawn('sh', ['-c', 'echo a >/dev/stderr; exec cat']);
    expect(`${await once(child.stderr, 'data')}`).toBe('a\n');
    process.kill(child.pid, 'SIGKILL');
    expect((await once(child, 'exit'))[0]).toBe(137);
  });

  test('a file outside can be its output, and is no more open to it than that', async () => {
    const { ws, outside } = await startRun();
    const log = fs.openSync(join(outside, 'log'), 'w');
    const child = ws.spawn('sh', ['-c', `echo a >/dev/stdout; cat ${outside}/log`], {
      stdio: ['ignore', log, 'ignore'],
    });
    fs.closeSync(log);
    expect((await finished(child)).code).toBe(1);
    expect(fs.readFileSync(join(outside, 'log'), 'utf8')).toBe('a\n');
  });

  test('a file outside can be its input, and cannot be changed through that', async () => {
    const { ws, outside } = await startRun();
    const path = join(outside, 'secret.txt');
    const { mode } = fs.statSync(path);
    const input = fs.openSync(path);
    const script = 'cat; echo x >>/dev/stdin; chmod 600 /dev/stdin';
    const child = ws.spawn('sh', ['-c', script], { stdio: [input, 'pipe', 'ignore'] });
    fs.closeSync(input);
    expect((await finished(child)).stdout).toBe('SECRET');
    expect([fs.readFileSync(path, 'utf8'), fs.statSync(path).mode]).toEqual(['SECRET', mode]);
  });

  test('long arguments arrive whole', async () => {
    const { ws } = await startRun();
    const { stdout } = await finished(ws.spawn('printf', ['%s', 'é'.repeat(50_000)]));
    expect(stdout).toBe('é'.repeat(50_000));
  });

  test('a missing program exits with 127, whatever its name', async () => {
    const { ws } = await startRun();
    for (const name of ['no-such-program', 'A=b', '--version'])
      expect(await finished(ws.spawn(name, ['true']))).toMatchObject({ code: 127, stdout: '' });
  });

  test('shell, timeout, signal and an IPC channel work', async () => {
    const { ws } = await startRun();
    expect((await finished(ws.spawn('echo $((6 * 7))', { shell: true }))).stdout).toBe('42\n');
    expect((await finished(ws.spawn('sleep', ['99'], { timeout: 20 }))).signal).toBe('SIGTERM');
    const aborted = ws.spawn('sleep', ['99'], { signal: AbortSignal.abort() });
    expect((await once(aborted, 'error'))[0].name).toBe('AbortError');
    const stdio = ['ignore', 'ignore', 'inherit', 'ipc'];
    const node = ws.spawn(process.execPath, ['-e', 'process.send(7)'], { stdio });
    expect((await once(node, 'message'))[0]).toBe(7);
  });

  test('it inherits PATH and the locale, and nothing else', async () => {
    onTestFinished(() => vi.unstubAllEnvs());
    vi.stubEnv('API_TOKEN', 'SECRET').stubEnv('LC_TIME', 'C');
    const { ws } = await startRun();
    const env = JSON.parse('{"__proto__":"a","WITH-DASH":"two\\nlines"}');
    const { stdout } = await finished(ws.spawn('env', ['-0'], { env, toolchains: false }));
    const seen = stdout
      .split('\0')
      .filter((line) => !/^(GIT_CONFIG_NOSYSTEM|TAR_OPTIONS|LANG|LC_(?!TIME)|TZ=|$)/.test(line));
    expect(seen.map((line) => line.split('=')[0]).sort()).toEqual([
      'HOME',
      'LC_TIME',
      'PATH',
      'PWD',
      'TMPDIR',
      'WITH-DASH',
      '__proto__',
    ]);
    expect(seen).toContain('WITH-DASH=two\nlines');
  });

  test('its variables have no say over the programs that confine it', async () => {
    const { sh, outside } = await startRun();
    const env = { LD_DEBUG: 'libs', LD_DEBUG_OUTPUT: join(outside, 'trace') };
    await sh('true', { env });
    expect(fs.readdirSync(outside)).toEqual(['secret.txt']);
  });

  test.each([
    [{ netwrk: true }, 'Did you mean "network"'],
    [{ network: 'false' }, 'true, false or an array'],
    [{ read: '/srv' }, 'an array of paths'],
    [{ env: { A: 'x\0--bind\0/\0/' } }, 'free of NUL'],
    [{ uid: 0 }, 'no option "uid"'],
  ])('%j is refused', async (options, advice) => {
    const { ws } = await startRun();
    const error = await failureOf(() => ws.spawn('true', [], options));
    expect(error).toMatchObject({
      code: 'invalid_option',
      message: expect.stringContaining(advice),
    });
  });

  test('cwd must be a directory of the run', async () => {
    const { ws, outside } = await startRun();
    const codeOf = async (cwd) => (await failureOf(() => ws.spawn('true', [], { cwd }))).code;
    expect(await codeOf(outside)).toBe('EACCES');
    expect(await codeOf('work/none')).toBe('ENOENT');
    expect(await codeOf('manifest.json')).toBe('ENOTDIR');
  });
});
