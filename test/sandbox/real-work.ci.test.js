// Real programs give the same results in a sandbox as outside.
import { spawn } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { plant, scratch } from '../support/scratch.js';
import { BACKENDS, finished, hasSandbox, startRun, useBackend } from './running.js';

const TREE = {
  'package.json':
    '{ "name": "p", "version": "1.0.0", "scripts": { "test": "node --test --test-reporter=dot" } }',
  'sum.test.js': "require('node:test')('adds', () => require('node:assert').equal(1 + 1, 2));",
  Makefile: 'main: main.o twice.o\n',
  'main.c': '#include <stdio.h>\nint twice(int);\nint main(void) { printf("%d\\n", twice(21)); }\n',
  'twice.c': 'int twice(int n) { return 2 * n; }\n',
  'server.js': `const { once } = require('node:events'), fs = require('node:fs'), net = require('node:net');
    (async () => {
      const server = require('node:http').createServer((asked, answer) => asked.pipe(answer)).listen(0);
      await once(server, 'listening');
      for (const host of ['localhost', '127.0.0.1']) {
        const answer = await fetch(\`http://\${host}:\${server.address().port}\`, { method: 'POST', body: host });
        console.log(await answer.text());
      }
      await once(net.createServer((socket) => socket.end('unix')).listen('s.sock'), 'listening');
      console.log(\`\${await once(net.connect('s.sock'), 'data')}\`);
      const changed = once(fs.watch('.'), 'change');
      fs.writeFileSync('watched', '');
      console.log(await changed, Object.keys(require('node:os').networkInterfaces()).length > 0);
      process.exit();
    })();`,
  'work.py': `import concurrent.futures, multiprocessing, os, pty, socket, sqlite3, sys, tempfile
from multiprocessing import shared_memory
if __name__ == '__main__':
    print(sys.prefix != sys.base_prefix)
    for method in 'fork', 'spawn', 'forkserver':
        with multiprocessing.get_context(method).Pool(2) as pool: print(pool.map(abs, [-1, -2]))
    with multiprocessing.Manager() as manager: print(manager.list([3]))
    memory = shared_memory.SharedMemory(create=True, size=9); print(memory.size); memory.unlink()
    with tempfile.TemporaryFile() as file: print(file.write(b'x'))
    print(sqlite3.connect('db').execute('pragma journal_mode=wal').fetchall())
    master, slave = pty.openpty(); os.write(master, b'typed\\n'); print(os.read(slave, 9))
    with socket.socket() as probe: probe.bind(('', 0)); port = probe.getsockname()[1]
    with socket.socket() as server:
        server.bind(('', port)); server.listen()
        socket.create_connection(('localhost', port)).close(); print(server.accept()[0].recv(1))
`,
};

const LIST = "find . -mindepth 1 -printf '%p %y %m %n %l\\n' | sort";
const JOBS = {
  'a shell': `mkdir s; cd s; umask 027; mkdir -p a/b/; mkfifo p; (echo piped >p &); cat p; cat <<END >a/f
here
END
    ln a/f hard; ln -s a/f soft; cp -a a c; mv c a/b; install -m 751 a/f x; sed -i s/h/H/ x; truncate -s 2 hard
    diff <(cat x) <(echo Here); touch -hd @1000 soft; stat -c %Y soft; flock x true; timeout 0.01 sleep 9 || echo $?
    nice -n 1 cat /dev/stdin <x; for bad in 'mkdir a' 'rmdir a' 'rm a' 'cat x/' 'ln -s x x' 'mv a a/b'; do $bad 2>&1 || :; done; ${LIST}`,
  git: `git init -qb main g; cd g; seq 9 >f; git add .; git commit -qm one; git checkout -qb side; seq 10 >f
    git commit -qam two; git checkout -q main; echo g >g; git add .; git stash -q; git stash pop -q; git commit -qm three
    git merge -q --no-edit side; git gc -q; git clone -q . ../clone; git -C ../clone fsck; git log --format='%H %s'`,
  'npm test': 'npm test --no-update-notifier; npm pack --silent; tar tzf p-1.0.0.tgz | sort',
  'a Node server with its client': 'node server.js',
  'Python with a venv and multiprocessing':
    '/usr/bin/python3 -m venv --without-pip v; v/bin/python work.py',
  'make with gcc': 'make -sj2; ./main; make -q && echo fresh',
  tar: `mkdir -p t/d u; echo x >t/d/f; ln t/d/f t/h; ln -s d t/l; chmod 750 t/d; touch -d @5000 t/h
    tar czf t.tgz --owner=1234 --group=1234 -C t .; tar xpzf t.tgz -C u --xattrs; cd u; stat -c %Y h; ${LIST}`,
};

const env = Object.fromEntries(
  ['AUTHOR', 'COMMITTER'].flatMap((role) => [
    [`GIT_${role}_NAME`, 'Test'],
    [`GIT_${role}_EMAIL`, 'test@example.com'],
    [`GIT_${role}_DATE`, '2020-01-01T00:00:00Z'],
  ]),
);

const results = new Map();

function outside(script) {
  const { PATH, LANG } = process.env;
  const options = { cwd: plant(scratch(), TREE), env: { ...env, PATH, LANG, HOME: scratch() } };
  return finished(
    spawn('bash', ['-ec', script], { ...options, stdio: ['ignore', 'pipe', 'pipe'] }),
  );
}

describe.skipIf(!hasSandbox).each(BACKENDS)('under %s', (backend) => {
  useBackend(backend);

  test.each(Object.entries(JOBS))('%s', async (_, script) => {
    if (!results.has(script)) results.set(script, await outside(script));
    expect(results.get(script)).toMatchObject({
      code: 0,
      stderr: '',
      stdout: expect.stringMatching(/./),
    });
    const { ws } = await startRun(TREE);
    const child = ws.spawn('bash', ['-ec', script], { cwd: 'work/repo', env });
    expect(await finished(child)).toEqual(results.get(script));
  });
});
