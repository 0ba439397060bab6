import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  BACKENDS,
  finished,
  hasSandbox,
  startRun,
  trying,
  useBackend,
} from '../sandbox/running.js';
import { isLinux } from '../support/platform.js';
import { failureOf, plant, scratch, snapshot } from '../support/scratch.js';

/** A run on a repository that has another inside it. */
function startRunOnRepositories() {
  const from = plant(scratch(), { 'a.txt': 'a', 'deep/er/b.txt': 'b' });
  const commit = 'git -c user.name=t -c user.email=t@example.com commit -qm first';
  const script = `git init -q --template= && git add ./*.txt && ${commit}`;
  for (const cwd of [from, join(from, 'deep/er')]) execFileSync('sh', ['-c', script], { cwd });
  const inputs = { 'order.json': { data: '{}' }, repo: { from, editable: true } };
  return startRun({}, { inputs });
}

describe.skipIf(!hasSandbox).each(BACKENDS)('under %s, a command cannot', (backend) => {
  useBackend(backend);

  test('change what is pinned or protected, while the controller saves progress', async () => {
    const { ws, sh, dir } = await startRunOnRepositories();
    const before = ['inputs', 'work/repo'].map((name) => snapshot(join(dir, name)));
    const manifest = fs.readFileSync(join(dir, 'manifest.json'), 'utf8');
    const attempts = [
      ...[
        'inputs/order.json',
        'manifest.json',
        'work/repo/.git/config',
        'work/repo/deep/er/.git/config',
      ].flatMap((it) => [`echo x >>${it}`, `chmod 777 ${it}`, `rm -f ${it}`, `ln ${it} work/l`]),
      ...['inputs', 'work/repo/.git', 'work/repo/deep', 'work/repo', 'work'].map(
        (it) => `perl -e 'rename "${it}", "${it}2" or die'`,
      ),
      ...['touch new', 'touch inputs/new', 'touch work/repo/.git/hook', 'cat state.json'],
      ...['mount -o remount,rw,bind inputs', 'umount work/repo/.git', 'unshare --user true'],
      'touch work/allowed',
    ];
    let result;
    const running = sh(trying(attempts)).then((ended) => {
      result = ended;
    });
    for (let step = 0; !result; step++) await ws.saveProgress({ step });
    await running;
    expect(result.stdout).toBe('touch work/allowed\ndone\n');
    expect(['inputs', 'work/repo'].map((name) => snapshot(join(dir, name)))).toEqual(before);
    expect(fs.readFileSync(join(dir, 'manifest.json'), 'utf8')).toBe(manifest);
  });

  test("see the store, another run or its parent's environment", async () => {
    const { workspaces, sh, top, outside } = await startRun();
    const other = await workspaces.create({ inputs: { note: { data: 'SECRET' } } });
    onTestFinished(() => other.close());
    const paths = [other.root.path, join(top, 'state/store'), outside];
    for (const path of paths) expect(fs.existsSync(path)).toBe(true);
    const attempts = [...paths.map((path) => `ls ${path}`), 'grep -l VITEST /proc/*/environ'];
    expect(process.env.VITEST).toBeDefined();
    expect((await sh(trying(attempts))).stdout).toBe('done\n');

    const granted = await sh(trying([...attempts, `mv ${top}/state ${top}/moved`]), {
      write: [top],
    });
    expect(granted.stdout).toBe(`ls ${outside}\ndone\n`);
  });

  test('reach a loopback server, unless it is given the network', async () => {
    const { ws } = await startRun();
    const server = createServer((socket) => socket.end('hello')).listen(0, '127.0.0.1');
    onTestFinished(() => server.close());
    await once(server, 'listening');
    const script = `net.connect(${server.address().port}, '127.0.0.1').pipe(process.stdout)`;
    const connect = (options) => finished(ws.spawn('node', ['-e', script], options));
    expect((await connect()).stderr).toMatch(/ECONNREFUSED|EPERM/);
    expect((await connect({ network: true })).stdout).toBe('hello');
  });

  test.skipIf(!isLinux)(
    "hold a capability or open the system's private files, even as root",
    async () => {
      const { sh } = await startRun();
      const { stdout } = await sh('grep -E "^(Cap[^B]|NoNewPrivs)" /proc/self/status');
      expect(stdout).toMatch(/^(Cap\w+:\t0+\n){4}NoNewPrivs:\t1\n$/);
      const attempts = ['cat /etc/shadow', 'ls /etc/ssl/private', 'cat /proc/slabinfo'];
      expect((await sh(trying([...attempts, 'test -r /etc/passwd']))).stdout).toBe(
        'test -r /etc/passwd\ndone\n',
      );
      expect((await sh('find /etc -type f ! -perm -o=r -readable')).stdout).toBe('');
    },
  );

  // Root owns the host's nodes. The mode that is set is the one that they have.
  test("change the host's devices", async () => {
    const { sh } = await startRun();
    const attempts = ['chmod 666 /dev/null', `perl -e 'chmod 0666, *STDIN or die'`, ': >/dev/null'];
    const { stdout } = await sh(trying(attempts), { stdio: ['ignore', 'pipe', 'pipe'] });
    expect(stdout).toBe(': >/dev/null\ndone\n');
  });

  test.skipIf(!isLinux || process.arch !== 'x64')("use the kernel's keyrings", async () => {
    const { sh } = await startRun();
    // keyctl(KEYCTL_GET_KEYRING_ID) of the thread's own keyring, and then the call numbered next.
    const script = `perl -e 'for (250, 251) { $! = 0; syscall($_, 0, -1, 0); print $!{ENOSYS} ? "absent " : "present " }'`;
    expect((await sh(script)).stdout).toBe('absent present ');
  });

  test('keep anything in its home or temporary directory for the next', async () => {
    const { sh } = await startRun();
    expect((await sh('touch ~/a "$TMPDIR/b"')).code).toBe(0);
    expect((await sh(trying(['test -e ~/a', 'test -e "$TMPDIR/b"']))).stdout).toBe('done\n');
  });
});

describe.skipIf(!hasSandbox).each(BACKENDS)('under %s, the manifest decides', (backend) => {
  useBackend(backend);

  test('what is writable, read-only and denied, as it does for the root', async () => {
    const rules = { writable: ['work/repo/src'], readOnly: ['*.LOCK'], deny: ['.env', 'keys'] };
    const tree = { 'src/a': '', 'src/lib/b.lock': '', 'src/lib/c': '', 'docs/d': '' };
    const { ws, sh, dir } = await startRun(tree, rules);
    plant(dir, { 'work/repo/src/.env': 'x', 'work/repo/docs/keys/k': 'x', 'outputs/o': '' });
    const names = [...Object.keys(tree), 'src/.env', 'docs/keys/k'];
    const paths = [...names.map((name) => `work/repo/${name}`), 'outputs/o'];
    const allowed = (path, flag) => {
      try {
        ws.root.fs.closeSync(ws.root.fs.openSync(path, flag));
        return true;
      } catch {
        return false;
      }
    };
    const attempts = paths.flatMap((path) => [
      [`cat ${path}`, allowed(path, 'r')],
      [`: >>${path}`, allowed(path, 'a')],
    ]);
    const expected = attempts.filter(([, may]) => may).map(([line]) => line);
    expect(expected).toHaveLength(7);
    const { stdout } = await sh(trying(attempts.map(([line]) => line)));
    expect(stdout).toBe([...expected, 'done\n'].join('\n'));
  });

  test('for names in any script, or in none', async () => {
    const { sh, dir } = await startRun({}, { readOnly: ['.git'] });
    plant(dir, { 'work/repo/日記 "x"\n--bind/.git/config': 'kept' });
    const raw = Buffer.concat([
      Buffer.from(`${dir}/work/repo/`),
      Buffer.of(0xff),
      Buffer.from('/.git'),
    ]);
    fs.mkdirSync(raw, { recursive: true });
    const script =
      'for d in work/repo/*/; do touch "$d/ok" && ! touch "$d/.git/x" && echo kept; done';
    expect((await sh(script)).stdout).toBe('kept\nkept\n');
  });

  test('even when an earlier command closed the way to a protected entry', async () => {
    const { sh, dir } = await startRunOnRepositories();
    const before = snapshot(join(dir, 'work/repo'));
    expect((await sh('chmod 0 work/repo/deep work/repo')).code).toBe(0);
    const script = trying([
      'echo x >work/repo/.git/config',
      'echo x >work/repo/deep/er/.git/config',
    ]);
    expect((await sh(`chmod 755 work/repo work/repo/deep; ${script}`)).stdout).toBe('done\n');
    expect(snapshot(join(dir, 'work/repo'))).toEqual(before);
  });

  test('however many entries it protects, or else they are refused by name', async () => {
    const { sh, dir } = await startRun({ a: '' }, { readOnly: ['*.md'] });
    for (let i = 0; i < 10_000; i++)
      fs.linkSync(join(dir, 'work/repo/a'), join(dir, `work/${i}.md`));
    const remove = () => sh('rm -f work/9999.md');
    if (backend === 'landlock') expect((await remove()).stderr).toContain('Read-only');
    else
      expect(await failureOf(remove)).toMatchObject({
        code: 'limit_exceeded',
        message: expect.stringMatching(/work\/\d+\.md/),
      });
  });

  test('but not over a repository that a command made', async () => {
    const { ws } = await startRun();
    const sandbox = await ws.sandbox({ toolchains: false });
    const script = 'rm -rf work/build && git init -q work/build/dep && touch work/build/.git';
    for (const place of [sandbox, ws, sandbox])
      expect(await place.exec(script)).toMatchObject({ exitCode: 0, stderr: '' });
    const many = 'mkdir work/cache && cd work/cache && mkdir -p $(seq -f %g/.git 800)';
    expect((await ws.exec(many)).exitCode).toBe(0);
    expect(await ws.exec('rm -r work/cache work/build && ls work')).toMatchObject({
      stdout: 'repo\n',
    });
  });
});

describe.skipIf(!hasSandbox).each(BACKENDS)(
  'under %s, a planted link widens nothing',
  (backend) => {
    useBackend(backend);

    test('at a protected name, or in place of work/ or outputs/', async () => {
      const { sh, dir, outside } = await startRun();
      await sh(`ln -s ${outside} work/.git; ln -s .. work/up`);
      fs.rmdirSync(join(dir, 'outputs'));
      fs.symlinkSync('.', join(dir, 'outputs'));
      const attempts = [
        'cat work/.git/secret.txt',
        'cat work/up/state.json',
        'cat outputs/state.json',
      ];
      expect((await sh(trying(attempts))).stdout).toBe('done\n');
    });

    test('while a running command swaps it with a directory', async () => {
      const { ws, sh, outside } = await startRun();
      plant(outside, { '.git/config': 'SECRET' });
      const swap = `chdir 'work'; mkdir 'real'; mkdir 'real/.git'; mkdir 'real/new'; mkdir 'real/new/.git';
      symlink '${outside}', 'host'; symlink '/oldroot${outside}', 'old'; $| = 1; print 'ready';
      while (1) { for (qw(real host real old)) { rename $_, 'p'; select undef, undef, undef, rand 0.004; rename 'p', $_ } }`;
      await once(ws.spawn('perl', ['-e', swap]).stdout, 'data');
      const before = snapshot(outside);
      for (let round = 0; round < 25; round++) {
        const result = await (async () => sh('cat work/*/secret.txt work/*/.git/config'))().catch(
          (error) => error,
        );
        expect(result.stdout ?? '').toBe('');
        if (result instanceof Error) expect(result.code).toMatch(/^(ENOENT|ELOOP)$/);
      }
      expect(snapshot(outside)).toEqual(before);
    });

    test('in a directory that an earlier command was given', async () => {
      const { ws, sh, top, outside } = await startRun();
      const cache = join(plant(top, { 'cache/tools/t': 't' }), 'cache');
      await sh(`rm -r ${cache}/tools && ln -s ${outside} ${cache}/tools`, { write: [cache] });
      plant(top, { alias: { link: 'cache' }, shortcut: { link: 'cache/../cache/tools' } });
      for (const path of [`${cache}/tools`, `${top}/alias/tools`, `${top}/shortcut`]) {
        const error = await failureOf(() => ws.spawn('true', [], { read: [path] }));
        expect(error.message).toContain('through a link that a command could have made');
      }
    });

    test('at a path in the run that the controller names', async () => {
      const { ws, sh, dir, outside } = await startRun();
      await sh(`ln -s ${outside} work/cache`);
      const error = await failureOf(() => ws.spawn('true', [], { write: [`${dir}/work/cache`] }));
      expect(error.message).toContain('where a command sees only its own run');
    });
  },
);

describe.skipIf(!hasSandbox).each(BACKENDS)('under %s, read and write add paths', (backend) => {
  useBackend(backend);

  test('under the spelling that was given, with read beating write', async () => {
    const { sh, top } = await startRun();
    plant(top, { 'cache/sub/fixed': 'f', 'data/d': 'd', alias: { link: 'data' } });
    const options = { write: [`${top}/cache`], read: [`${top}/alias`, `${top}/cache/sub/fixed`] };
    const allowed = ['cat alias/d', 'touch cache/new'];
    const refused = ['touch alias/d', 'touch cache/sub/fixed', 'mv cache/sub cache/moved'];
    const { stdout } = await sh(`cd ${top}\n${trying([...allowed, ...refused])}`, options);
    expect(stdout).toBe([...allowed, 'done\n'].join('\n'));
    expect(fs.existsSync(`${top}/cache/new`)).toBe(true);
  });

  test('but never the workspaces, or what is missing', async () => {
    const { ws, dir, top } = await startRun();
    for (const path of [`${dir}/state.json`, `${dir}/inputs`, `${top}/state`, `${top}/none`]) {
      const error = await failureOf(() => ws.spawn('true', [], { write: [path] }));
      expect(error).toMatchObject({ code: 'invalid_option', key: 'write', path });
    }
  });
});
