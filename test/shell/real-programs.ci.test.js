// Package managers and toolchains as they are installed on the machine, against servers on loopback.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import https from 'node:https';
import { join } from 'node:path';
import { openWorkspaces } from 'rootguard';
import { createTools } from 'rootguard/tools';
import { expect, onTestFinished, test } from 'vitest';
import { startRun } from '../sandbox/running.js';
import { canMount, mountTmpfs } from '../support/mounts.js';
import { plant, scratch } from '../support/scratch.js';
import { byName } from '../tools/set-up.js';
import { git, repository } from '../workspace/repository.js';
import { site } from './servers.js';
import { hasProgram, node, onEachBackend } from './set-up.js';

const MB = 2 ** 20;
const sh = (script, cwd) =>
  execFileSync('sh', ['-c', script], { cwd, encoding: 'utf8', stdio: 'pipe' });

/** An HTTPS server of an npm registry, a Python index and a git repository, and what trusts it. */
async function registry() {
  const dir = plant(scratch(), {
    'package/package.json': '{"name":"greet","version":"1.0.0"}',
    'package/index.js': 'module.exports = (name) => "Hello, " + name;',
    'greet.py': 'print("from pip")',
    'greet-1.dist-info/METADATA': 'Metadata-Version: 2.1\nName: greet\nVersion: 1\n',
    'greet-1.dist-info/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    'greet-1.dist-info/RECORD': '',
    'simple/greet/index.html': '<a href="/greet-1-py3-none-any.whl">greet-1-py3-none-any.whl</a>',
  });
  git(dir, 'clone', '--bare', repository({ README: 'from git\n' }), 'repo.git');
  sh(
    `git -C repo.git update-server-info && tar czf greet.tgz package &&
     python3 -m zipfile -c greet-1-py3-none-any.whl greet.py greet-1.dist-info &&
     openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert \\
       -subj /CN=test -addext subjectAltName=IP:127.0.0.1,DNS:localhost`,
    dir,
  );
  const [key, cert] = ['key', 'cert'].map((name) => fs.readFileSync(join(dir, name)));
  const serve = ({ url }, reply) => {
    const path = join(dir, url.replace(/\?.*/, '').replace(/\/$/, '/index.html'));
    if (!fs.existsSync(path)) return reply.writeHead(404).end();
    reply.setHeader('content-type', path.endsWith('.html') ? 'text/html' : 'text/plain');
    reply.end(fs.readFileSync(path));
  };
  const { host } = await site(serve, (handler) => https.createServer({ key, cert }, handler));
  const url = `https://${host}`;
  const version = { name: 'greet', version: '1.0.0', dist: { tarball: `${url}/greet.tgz` } };
  const packument = { 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': version } };
  plant(dir, { greet: JSON.stringify({ name: 'greet', ...packument }) });
  const trusted = join(dir, 'cert');
  const names = ['NODE_EXTRA_CA_CERTS', 'CURL_CA_BUNDLE', 'GIT_SSL_CAINFO', 'PIP_CERT'];
  names.push('npm_config_cafile');
  const env = Object.fromEntries(names.map((name) => [name, trusted]));
  Object.assign(env, { npm_config_registry: url, npm_config_fetch_retries: '0' });
  return { url, options: { network: [host], read: [trusted], env } };
}

const APP = {
  '.gitignore': 'node_modules\n',
  'package.json': '{"scripts":{"start":"node server.js","test":"node test.js"}}',
  'page.js': "module.exports = () => require('greet')('wrld');\n",
  'test.js': "require('assert').equal(require('./page')(), 'Hello, world');",
  'server.js': `const server = require('http').createServer((_, reply) => {
      delete require.cache[require.resolve('./page')];
      reply.end(require('./page')());
    });
    server.listen(0, () => console.log('port', server.address().port));`,
};

onEachBackend('real programs', () => {
  test('an agent installs a package, starts a server, fetches from it, edits and tests', async () => {
    const { options } = await registry();
    const { ws } = await startRun(APP);
    const sandbox = await ws.sandbox(options);
    const tools = byName(createTools(ws, { command: { sandbox } }));
    const run = (command, more) => tools.run_command({ command, ...more });

    expect(await run('cd work/repo && npm install --no-audit greet')).toContain('added 1 package');
    let said = await run('npm start', { background: true });
    while (!/port \d+/.test(said))
      said = await tools.read_command_output({ id: 1, waitSeconds: 50 });
    const inner = Number(/port (\d+)/.exec(said)[1]);
    expect(await run(`curl -s localhost:${inner}`)).toContain('Hello, wrld');
    expect(await run('npm test')).toContain('[Exit code 1.]');
    const edits = [{ oldText: 'wrld', newText: 'world' }];
    await tools.edit_file({ path: 'work/repo/page.js', edits });
    expect(await run('npm test')).toContain('[Exit code 0.]');

    const { port } = await sandbox.expose(inner);
    expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe('Hello, world');
    await tools.stop_command({ id: 1 });
    expect(await run(`curl -sf localhost:${inner}`)).not.toContain('Hello');
  });

  test("git, curl, pip and Node's fetch go through the list, over HTTPS", async () => {
    const { url, options } = await registry();
    const { ws } = await startRun();
    const scripts = {
      'from git': `git clone -q ${url}/repo.git && cat repo/README`,
      'from pip': `python3 -m pip -q install -i ${url}/simple -t lib greet && python3 lib/greet.py`,
      'print(': `curl -fsS ${url}/greet.py`,
      '"greet"': node(`fetch('${url}/greet').then((it) => it.text()).then(console.log)`),
    };
    const shell = await ws.sandbox(options);
    for (const [expected, script] of Object.entries(scripts)) {
      const result = await shell.exec(script, { cwd: 'outputs' });
      expect(result.stdout, result.stderr).toContain(expected);
    }
    const network = ['127.0.0.1:1'];
    const refused = await ws.exec(scripts['"greet"'], { ...options, network });
    expect(refused.exitCode).toBe(1);
  });

  test("python3, and cargo where there is one, are the controller's", async () => {
    const programs = ['python3 -c "import sys; print(sys.executable, sys.version)"'];
    if (hasProgram('rustup')) programs.push('cargo --version', 'rustc --print sysroot');
    const script = programs.join(' && ');
    const { ws } = await startRun();
    expect(await ws.exec(script)).toMatchObject({ stdout: sh(script, '/'), stderr: '' });
  });

  test("Maven runs, and Java's home is the sandbox's", async () => {
    const { ws } = await startRun();
    const { stdout } = await ws.exec(
      'mvn -B -v && echo && java -XshowSettings:properties -version 2>&1 | grep -c "user.home = $HOME$"',
    );
    expect(stdout).toMatch(/Apache Maven.*\n1\n$/s);
    const fields = '<groupId>a</groupId><artifactId>a</artifactId><version>1</version>';
    const pom = `<project><modelVersion>4.0.0</modelVersion>${fields}</project>`;
    await ws.root.write('work/pom.xml', pom);
    expect((await ws.exec('mvn -B -o validate', { cwd: 'work' })).stdout).toContain(
      'BUILD SUCCESS',
    );
  });

  test.each([
    ['with git ignoring it', 'git', 'r'],
    ['in a plain directory, for a run with a space in its name', undefined, 'my run'],
  ])("a copied .venv runs the copy's code, %s", async (_, ignore, id) => {
    const from = repository({ '.gitignore': '.venv\n', 'src/app.py': 'print("source")' });
    sh('python3 -m venv --without-pip .venv', from);
    const packages = sh('echo .venv/lib/*/site-packages', from).trim();
    plant(from, {
      [`${packages}/__editable__.app-1.pth`]: `${from}/src\n`,
      '.venv/bin/app': `#!${from}/.venv/bin/python\nimport app\n`,
    });
    fs.chmodSync(join(from, '.venv/bin/app'), 0o755);
    const { ws } = await startRun({}, { id, inputs: { repo: { from, editable: true, ignore } } });
    expect((await ws.changes('repo', { ignored: true })).files).toEqual([]);
    await ws.root.write('work/repo/src/app.py', 'print("copy")');
    const script = '.venv/bin/app; . .venv/bin/activate; app; python -c "import app"';
    for (const read of [[], [from]])
      expect((await ws.exec(script, { cwd: 'work/repo', read })).stdout).toBe('copy\n'.repeat(3));
  });

  test.each([
    [
      'a file in memory',
      'f = os.memfd_create("x")\nfor _ in range(200): os.write(f, bytes(2**20))',
      'memory',
    ],
    [
      'pages that ten processes share',
      'b = b"x" * 40 * 2**20\nany(os.fork() == 0 for _ in range(9))',
      undefined,
    ],
  ])('the memory limit judges %s by what it really takes', async (_, code, limit) => {
    const { ws } = await startRun({
      'a.py': `import os, time\n${code}\ntime.sleep(${limit ? 50 : 0.5})`,
    });
    const result = await ws.exec('python3 work/repo/a.py', { limits: { memory: 100 * MB } });
    expect([result.limit, result.stderr]).toEqual([limit, '']);
  });

  test.skipIf(!canMount)('with no limit, only the run that fills the volume is ended', async () => {
    const workspaces = openWorkspaces({ dir: mountTmpfs('48m') });
    const start = async () => {
      const ws = await workspaces.create({ outputs: { a: {} } });
      onTestFinished(() => ws.close());
      return ws;
    };
    const [filler, neighbour] = [await start(), await start()];
    const waiting = neighbour.spawn('sh', ['-c', 'echo a >outputs/a; cat'], {});
    const script = `echo a >outputs/a; head -c ${64 * MB} /dev/zero >work/big; sleep 50`;
    expect((await filler.exec(script)).limit).toBe('disk');
    expect((await filler.exec('rm work/big')).exitCode).toBe(0);
    expect([waiting.exitCode, waiting.signalCode]).toEqual([null, null]);
    for (const ws of [filler, neighbour]) expect((await ws.deliver()).artifacts).toHaveLength(1);
  });
});
