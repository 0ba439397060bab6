import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { isLinux } from '../support/platform.js';
import { failureOf, scratch } from '../support/scratch.js';
import { BACKENDS, finished, hasSandbox, startRun, useBackend } from './running.js';

async function open(options) {
  const run = await startRun({ 'a.txt': 'a' });
  // macOS has no loopback but the host's.
  return { ...run, sandbox: await run.ws.sandbox({ network: !isLinux, ...options }) };
}

/** Starts a server that answers with `word`, and gives its port. */
async function serve(sandbox, word, host = 'undefined') {
  const script = `http.createServer((_, r) => r.end('${word}')).listen(0, ${host}, function () { console.log(this.address().port) })`;
  return Number(await once(sandbox.spawn('node', ['-e', script]).stdout, 'data'));
}

const fetchIn = (sandbox, url) =>
  sandbox.exec(
    `perl -MIO::Socket::IP -e '$s = IO::Socket::IP->new("${url}") or die "$@"; print $s "GET / HTTP/1.0\\r\\n\\r\\n"; print +(<$s>)[-1]'`,
  );

describe.skipIf(!hasSandbox).each(BACKENDS)('a sandbox under %s', (backend) => {
  useBackend(backend);

  test('takes no home through a link that a command could have made', async () => {
    const { ws, sh, dir, outside } = await startRun();
    await sh(`ln -s '${outside}' work/home`);
    const refused = await failureOf(() => ws.sandbox({ home: join(dir, 'work/home') }));
    expect(refused).toMatchObject({ code: 'invalid_option', key: 'home' });

    const shared = scratch();
    await sh(`ln -s '${outside}' '${shared}/home'`, { write: [shared] });
    const { message } = await failureOf(() => ws.sandbox({ home: join(shared, 'home') }));
    expect(message).toContain('through a link that a command could have made');
  });

  test('keeps its home, temporary files and background processes until it closes', async () => {
    const { ws, sandbox } = await open({ env: { SHARED: 's', OWN: 'no' } });
    expect(sandbox.backend).toBe(backend);
    const first = await sandbox.exec(
      'echo h >~/h; echo t >"$TMPDIR/t"; mkfifo ~/f; cat ~/f >~/got & echo ~',
    );
    const script =
      'echo f >~/f; until [ -s ~/got ]; do sleep 0.01; done; cat ~/h "$TMPDIR/t" ~/got; echo $SHARED $OWN';
    expect((await sandbox.exec(script, { env: { OWN: 'o' } })).stdout).toBe('h\nt\nf\ns o\n');
    expect((await ws.exec(`cat ${first.stdout.trim()}/h`)).exitCode).toBe(1);

    await sandbox.exec('mkdir -p ~/a/b/c/d; touch ~/a/b/c/d/e; chmod 0 ~/a/b/c ~/a');
    const sleeping = finished(sandbox.spawn('sleep', ['99']));
    await sandbox.close();
    expect((await sleeping).signal).toBe('SIGKILL');
    expect(fs.existsSync(join(first.stdout.trim(), '..'))).toBe(false);
    expect((await failureOf(() => sandbox.exec('true'))).code).toBe('invalid_state');
  });

  test('goes on with the same home after its commands were ended', async () => {
    const { sandbox } = await open();
    await sandbox.exec('echo kept >~/note');
    const sleeping = finished(sandbox.spawn('sleep', ['99']));
    await sandbox.interrupt();
    expect((await sleeping).signal).toBe('SIGKILL');
    expect((await sandbox.exec('cat ~/note work/repo/a.txt')).stdout).toBe('kept\na');
  });

  test('takes a home that outlasts it', async () => {
    const home = scratch();
    const { sandbox } = await open({ home });
    await sandbox.exec('echo kept >~/note');
    await sandbox.close();
    expect(fs.readFileSync(join(home, 'note'), 'utf8')).toBe('kept\n');
  });

  test('lets one command reach the server of another, and the controller reach it by expose', async () => {
    const { sandbox } = await open();
    for (const host of ['undefined', '"localhost"']) {
      const port = await serve(sandbox, 'hello', host);
      expect((await fetchIn(sandbox, `localhost:${port}`)).stdout).toBe('hello');
      const exposed = await sandbox.expose(port);
      const url = `http://127.0.0.1:${exposed.port}`;
      expect(await (await fetch(url)).text()).toBe('hello');
      exposed.close();
      await expect(fetch(url)).rejects.toThrow('fetch failed');
    }
  });

  test.skipIf(!isLinux)("reaches no other sandbox's server, nor does its expose", async () => {
    const { ws, sandbox } = await open();
    const other = await ws.sandbox();
    await other.exec('true');
    const port = await serve(sandbox, 'private');
    expect((await fetchIn(other, `127.0.0.1:${port}`)).stderr).toContain('Connection refused');
    await expect(fetch(`http://127.0.0.1:${(await other.expose(port)).port}`)).rejects.toThrow(
      'fetch failed',
    );
  });

  test('signals one command with its children, and leaves the others', async () => {
    const { sandbox } = await open();
    const bystander = sandbox.spawn('cat');
    const child = sandbox.spawn('sh', [
      '-c',
      'trap "echo tidied; exit 5" TERM; (echo ready; exec sleep 99) & wait',
    ]);
    await once(child.stdout, 'data');
    child.kill();
    expect(await finished(child)).toMatchObject({ code: 5, stdout: 'tidied\n' });
    bystander.stdin.end('alive');
    expect((await finished(bystander)).stdout).toBe('alive');
  });

  test('runs a script with input, a directory, a timeout and a cap on its output', async () => {
    const { sandbox } = await open();
    expect(
      await sandbox.exec('cat - a.txt; echo e >&2; exit 3', { cwd: 'work/repo', input: 'in ' }),
    ).toEqual({
      exitCode: 3,
      signal: null,
      stdout: 'in a',
      stderr: 'e\n',
    });
    expect(await sandbox.exec("trap '' TERM; sleep 99", { timeout: 20 })).toMatchObject({
      exitCode: null,
      signal: 'SIGKILL',
    });
    expect(await sandbox.exec('seq 100000', { maxBuffer: 14 })).toMatchObject({
      stdout: '1\n2\n3\n4\n[588881 bytes left out]\n100000\n',
      truncated: true,
    });
    // All that the script wrote arrives, although the pipe stays open.
    expect((await sandbox.exec('sleep 99 & seq 100000')).stdout).toHaveLength(588_895);
    const signal = AbortSignal.timeout(20);
    expect((await failureOf(() => sandbox.exec('sleep 99', { signal }))).name).toBe('TimeoutError');
  });

  test('runs many commands at once, each with its own output', async () => {
    const { ws, sandbox } = await open({ toolchains: false });
    const numbers = Array.from({ length: 60 }, (_, i) => `${i}`);
    const run = (number, i) => finished((i % 3 ? sandbox : ws).spawn('printf', [number]));
    expect((await Promise.all(numbers.map(run))).map(({ stdout }) => stdout)).toEqual(numbers);
  });

  test('gives a terminal with a size, Ctrl-C and job control', async () => {
    const { sandbox } = await open();
    const shell = sandbox.spawn('bash', ['--norc', '-i'], { tty: { columns: 100, rows: 30 } });
    let screen = '';
    shell.stdout.on('data', (chunk) => {
      screen += chunk;
    });
    const type = async (keys, awaited) => {
      screen = '';
      shell.stdin.write(keys);
      await expect.poll(() => screen, { interval: 5 }).toMatch(awaited);
    };
    await type('stty size </dev/tty\n', '30 100');
    // It does not fork: a shell that waits in vfork for a stopped child never stops itself.
    const job =
      '$| = 1; $SIG{WINCH} = sub { print 8 * 8, "\\n" }; print 6 * 7, "\\n"; sleep 1 while 1';
    await type(`perl -e '${job}'\n`, /42\r/);
    shell.resize(120, 40);
    await type('', /64\r/);
    await type('\x1a', 'Stopped');
    await type('stty size\n', '40 120');
    await type('kill -9 %1; perl -e \'$| = 1; print 7 * 7, "\\n"; sleep 99\'\n', /49\r/);
    await type('\x03', /[$#] $/);
    await type('echo status $?\n', 'status 130');
    shell.stdin.write('exit 4\n');
    expect((await once(shell, 'close'))[0]).toBe(4);
  });

  test.each([
    ['a port', (sandbox) => sandbox.expose(0), 'from 1 to 65535'],
    ['a size', (sandbox) => sandbox.exec('true', { tty: { rows: 1 } }), 'columns, rows'],
    ['a script', (sandbox) => sandbox.exec(['ls']), 'as a string'],
    ["the sandbox's option", (sandbox) => sandbox.exec('true', { network: true }), 'no option'],
  ])('refuses %s that is wrong', async (_, use, advice) => {
    const { sandbox } = await open();
    expect(await failureOf(() => use(sandbox))).toMatchObject({
      code: 'invalid_option',
      message: expect.stringContaining(advice),
    });
  });
});
