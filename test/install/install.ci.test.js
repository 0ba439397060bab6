// The package as a user gets it: packed, and installed in an empty project with no compiler.
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { buildSync } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import webpack from 'webpack';
import { plant, scratch } from '../support/scratch.js';

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

// .ci/steps/81-install.sh fetches these.
const { PNPM, BUN, NFT } = process.env;
const top = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'rootguard-install-')));
const bin = join(top, 'bin');
let tarball;
let packed;

const inherited = Object.entries(process.env).filter(([name]) => !/^(npm_|PREBUILDS)/.test(name));
const env = { ...Object.fromEntries(inherited), PATH: bin };

function run(cwd, command, ...args) {
  return execFileSync(command, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
}

const project = () => plant(scratch(), { 'package.json': '{ "private": true }' });

function installed(...how) {
  const dir = project();
  run(dir, 'npm', 'install', '--prefer-offline', '--no-audit', ...how);
  return dir;
}

/** Runs the first example of the README that was installed, as it stands and with `require`. */
function expectReadmeToRun(dir) {
  const readme = fs.readFileSync(join(dir, 'node_modules/rootguard/README.md'), 'utf8');
  const [, example] = /```js\n(.*?)```/s.exec(readme);
  const required = example.replace(/^import (.*) from (.*);$/gm, 'const $1 = require($2);');
  expect(required).toContain("require('rootguard')");
  plant(dir, { 'example.mjs': example, 'example.cjs': `(async () => {\n${required}})();` });
  for (const name of ['example.mjs', 'example.cjs']) {
    const output = run(scratch(), 'node', join(dir, name));
    for (const [, line] of example.matchAll(/console\.log.*\/\/ → (.*)/g)) {
      expect(output).toContain(line);
    }
  }
}

const READER = `import { openRoot } from 'rootguard';
  console.log(openRoot('.').fs.readFileSync('a.txt', 'utf8'));`;

/** Runs a program that reads a.txt, from another directory. */
function read(program) {
  const cwd = plant(scratch(), { 'a.txt': 'contents' });
  return spawnSync('node', [program], { cwd, env, encoding: 'utf8' });
}

function expectRefusalToLoad({ status, stdout, stderr }, ...phrases) {
  expect({ status, stdout }).toEqual({ status: 1, stdout: '' });
  const always = ['addon_unavailable', 'rootguard.node', `${process.platform}-${process.arch}`];
  for (const phrase of [...always, ...phrases]) expect(stderr).toContain(phrase);
}

beforeAll(() => {
  fs.mkdirSync(bin);
  for (const name of ['node', 'npm', 'sh', 'git', 'basename', 'sed', 'uname']) {
    const path = execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim();
    fs.symlinkSync(path, join(bin, name));
  }
  [packed] = JSON.parse(
    run('.', 'npm', 'pack', '--json', '--ignore-scripts', '--pack-destination', top),
  );
  tarball = join(top, packed.filename);
});
afterAll(() => fs.rmSync(top, { recursive: true }));

test('the whole install takes under 10 MB of disk', () => {
  const modules = join(installed(tarball), 'node_modules');
  const paths = fs.readdirSync(modules, { recursive: true });
  const blocks = paths.reduce((sum, path) => sum + fs.lstatSync(join(modules, path)).blocks, 0);
  expect(blocks * 512).toBeLessThan(10_000_000);
});

test('npx rootguard mcp serves a directory', async () => {
  const served = plant(scratch(), { 'a.txt': 'contents' });
  const client = new Client({ name: 'test', version: '1' });
  const args = ['exec', '--no', '--', 'rootguard', 'mcp', served];
  await client.connect(
    new StdioClientTransport({ command: 'npm', args, env, cwd: installed(tarball) }),
  );
  try {
    const { content } = await client.callTool({
      name: 'read_text_file',
      arguments: { path: 'a.txt' },
    });
    expect(content).toEqual([{ type: 'text', text: 'contents' }]);
  } finally {
    await client.close();
  }
});

test('each package that is bundled has its licence beside it', () => {
  const dist = join(installed(tarball), 'node_modules/rootguard/dist');
  const { devDependencies } = JSON.parse(fs.readFileSync('package.json', 'utf8'));
  const imports = run('.', 'git', 'grep', '--no-index', '-hE', "(from |import\\()'[@a-z]", 'src');
  const bundled = Object.keys(devDependencies).filter(
    (name) => new RegExp(`'${name}['/]`).test(imports) && !name.startsWith('@aws-sdk/'),
  );
  const licences = fs.readFileSync(join(dist, 'THIRD-PARTY-LICENSES.txt'), 'utf8');
  expect(bundled).toContain('zod');
  for (const name of [...bundled, 'ajv']) expect(licences).toContain(`\n${name} (`);
});

test('npm installs the tarball, and neither it nor a dependency has an install script', () => {
  const dir = installed(tarball);
  expectReadmeToRun(dir);
  expect(fs.readFileSync(join(dir, 'package-lock.json'), 'utf8')).not.toContain('hasInstallScript');
  expect(run(dir, join(dir, 'node_modules/.bin/rootguard'), '--version')).toContain(packed.version);
});

test('import and require give the same things, from each entry', () => {
  const program = `import { createRequire } from 'node:module';
    for (const name of ['rootguard', 'rootguard/tools', 'rootguard/local-store'])
      console.log(createRequire(import.meta.url)(name) === (await import(name)));`;
  const dir = plant(installed(tarball), { 'both.mjs': program });
  expect(run(dir, 'node', 'both.mjs')).toBe('true\n'.repeat(3));
});

test('npm installs it with --ignore-scripts', () => {
  expectReadmeToRun(installed('--ignore-scripts', tarball));
});

test('pnpm installs it', () => {
  const dir = project();
  run(dir, 'node', PNPM, 'add', '--store-dir', join(top, 'store'), tarball);
  expectReadmeToRun(dir);
});

test('npm installs it from a git URL', () => {
  const repository = scratch();
  for (const path of run('.', 'git', 'ls-files', '-co', '--exclude-standard').trim().split('\n')) {
    fs.cpSync(path, join(repository, path));
  }
  const git = (...args) =>
    run(repository, 'git', '-c', 'user.name=test', '-c', 'user.email=', ...args);
  git('init');
  git('add', '.');
  git('commit', '--message', 'All');
  expectReadmeToRun(installed(`git+file://${repository}`));
});

test('Bun runs it', () => {
  const dir = installed(tarball);
  fs.copyFileSync('test/install/smoke.js', join(dir, 'smoke.mjs'));
  expect(run(dir, BUN, 'smoke.mjs')).toBe('ok\n');
});

test("a binary that cannot load gives the loader's reason, and the remedy works", () => {
  const dir = plant(installed(tarball), { 'read.mjs': READER });
  const prebuilds = join(dir, 'node_modules/rootguard/prebuilds');
  const [own, other] = process.arch === 'x64' ? ['x64', 'arm64'] : ['arm64', 'x64'];
  fs.writeFileSync(join(prebuilds, `linux-${own}/rootguard.glibc.node`), 'x'.repeat(100));
  expectRefusalToLoad(read(join(dir, 'read.mjs')), 'invalid ELF header');

  for (const arch of [own, other]) fs.rmSync(join(prebuilds, `linux-${arch}`), { recursive: true });
  const failure = read(join(dir, 'read.mjs'));
  expectRefusalToLoad(failure, 'No native build was found');
  const [remedy] = /npm run .*$/m.exec(failure.stderr);
  const nodedir = resolve(process.execPath, '../..');
  const withCompiler = { ...env, PATH: process.env.PATH, npm_config_nodedir: nodedir };
  execFileSync('sh', ['-c', remedy], { cwd: dir, env: withCompiler, stdio: 'pipe' });
  expect(read(join(dir, 'read.mjs')).stdout).toBe('contents\n');
});

const esbuild = (format) => (dir, outfile, isExternal) => {
  const external = isExternal ? ['rootguard'] : [];
  const entryPoints = [join(dir, 'read.mjs')];
  buildSync({
    entryPoints,
    outfile,
    bundle: true,
    platform: 'node',
    format,
    external,
    logLevel: 'error',
  });
};

async function withWebpack(dir, outfile, isExternal) {
  const stats = await promisify(webpack)({
    mode: 'none',
    target: 'node',
    entry: join(dir, 'read.mjs'),
    output: { path: dir, filename: outfile.slice(dir.length + 1) },
    externals: isExternal ? { rootguard: 'commonjs rootguard' } : {},
  });
  expect(stats.toJson().errors).toEqual([]);
}

describe.each([
  ['esbuild, as an ES module', 'bundle.mjs', esbuild('esm')],
  ['esbuild, as CommonJS', 'bundle.cjs', esbuild('cjs')],
  ['webpack', 'bundle.cjs', withWebpack],
])('bundled by %s', (_, name, bundle) => {
  test('it works when it is external, and otherwise says so and runs nothing', async () => {
    const dir = plant(installed(tarball), { 'read.mjs': READER });
    await bundle(dir, join(dir, name), true);
    expect(read(join(dir, name)).stdout).toBe('contents\n');

    await bundle(dir, join(dir, name), false);
    fs.rmSync(join(dir, 'node_modules'), { recursive: true });
    expectRefusalToLoad(read(join(dir, name)), 'keep "rootguard" external');
  });
});

test('the files that Next.js and Vercel trace are enough, even for what loads late', async () => {
  const program = READER.replace("'.'", "'.', { deny: ['*.{pem,key}'] }");
  const dir = plant(installed(tarball), { 'read.mjs': program });
  const { nodeFileTrace } = createRequire(import.meta.url)(NFT);
  const { fileList } = await nodeFileTrace([join(dir, 'read.mjs')], { base: dir });
  const shipped = scratch();
  for (const path of fileList) fs.cpSync(join(dir, path), join(shipped, path));
  expect(read(join(shipped, 'read.mjs'))).toMatchObject({ stdout: 'contents\n', stderr: '' });

  expect([...fileList]).toContain(
    `node_modules/rootguard/prebuilds/linux-${process.arch}/rootguard-launcher`,
  );

  const loads = run('.', 'git', 'grep', '--no-index', '-h', 'load<', 'src');
  const late = [...loads.matchAll(/>\('([\w-]+)'\)/g)].map(([, name]) => name);
  expect(late).toContain('picomatch');
  expect(fs.readdirSync(join(shipped, 'node_modules'))).toEqual(expect.arrayContaining(late));
});
