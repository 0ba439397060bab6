// Real packages on root.fs. Each does the same work on node:fs for comparison, and then meets a
// rule, which proves that the guard was in use.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import nodeFs from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { globby, globbySync } from 'globby';
import graceful from 'graceful-fs';
import git from 'isomorphic-git';
import http from 'isomorphic-git/http/node';
import { expect, onTestFinished, test } from 'vitest';
import webpack from 'webpack';
import { isWindows } from '../support/platform.js';
import { failureOf, plant, refused, scratch, setUp, snapshot } from '../support/scratch.js';

const author = { name: 'Test', email: 'test@example.com', timestamp: 1e9, timezoneOffset: 0 };

/** Serves a new repository over git's HTTP protocol, on loopback. */
async function serveRepository(tree) {
  const dir = plant(scratch(), tree);
  const identity = ['-c', `user.name=${author.name}`, '-c', `user.email=${author.email}`];
  for (const args of [
    ['init', '-b', 'main'],
    ['add', '.'],
    ['commit', '-m', 'First'],
  ])
    execFileSync('git', [...identity, ...args], { cwd: dir });
  const server = createServer((request, response) => {
    const isListing = request.method === 'GET';
    const packer = spawn('git', [
      'upload-pack',
      '--stateless-rpc',
      ...(isListing ? ['--advertise-refs'] : []),
      dir,
    ]);
    response.setHeader(
      'content-type',
      `application/x-git-upload-pack-${isListing ? 'advertisement' : 'result'}`,
    );
    if (isListing) response.write('001e# service=git-upload-pack\n0000');
    else request.pipe(packer.stdin);
    packer.stdout.pipe(response);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => server.close());
  await once(server, 'listening');
  return `http://127.0.0.1:${server.address().port}/repository`;
}

test.skipIf(isWindows)('isomorphic-git clones, commits and checks out', async () => {
  const url = await serveRepository({
    'README.md': 'Hello',
    'src/a.js': 'a',
    'src/link': { link: 'a.js' },
  });
  async function work(fs, dir) {
    await git.clone({ fs, http, dir, url });
    await git.branch({ fs, dir, ref: 'change', checkout: true });
    await fs.promises.writeFile(join(dir, 'src/b.js'), 'b');
    await git.add({ fs, dir, filepath: 'src/b.js' });
    const commit = await git.commit({ fs, dir, author, message: 'Second' });
    await git.checkout({ fs, dir, ref: 'main' });
    return {
      commit,
      status: await git.statusMatrix({ fs, dir }),
      files: await fs.promises.readdir(join(dir, 'src')),
    };
  }
  const { root, fs, dir, outside } = setUp();
  // The path is relative, so it can only have been found from the root.
  expect(await work(fs, 'clone')).toEqual(await work(nodeFs, scratch()));
  execFileSync('git', ['fsck', '--strict'], { cwd: join(dir, 'clone'), stdio: 'pipe' });
  expect(await failureOf(() => git.clone({ fs, http, dir: outside, url }))).toMatchObject(
    refused('outside'),
  );
  const frozen = root.sub('clone', { readOnly: ['.git'] }).fs;
  expect(await failureOf(() => git.branch({ fs: frozen, dir: '.', ref: 'new' }))).toMatchObject(
    refused('read_only'),
  );
});

test('globby finds the same files, less those that are denied', async () => {
  const tree = {
    'a.js': '',
    'src/b.js': '',
    'src/deep/c.js': '',
    'built/d.js': '',
    'secret.js': '',
    '.gitignore': 'built\n',
  };
  const { fs, dir } = setUp(tree, { deny: ['secret.js'] });
  const options = { cwd: dir, ignoreFiles: '.gitignore' };
  const unguarded = (await globby('**/*.js', options)).sort();
  expect(unguarded).toEqual(['a.js', 'secret.js', 'src/b.js', 'src/deep/c.js']);
  for (const find of [globby, globbySync]) {
    expect((await find('**/*.js', { ...options, fs })).sort()).toEqual(
      unguarded.filter((name) => name !== 'secret.js'),
    );
  }
});

test('webpack builds the same bundle, and cannot import from outside', async () => {
  const { fs, dir } = setUp({
    'package.json': '{}',
    'src/index.js':
      "import { name } from 'dependency'; import data from './data.json'; console.log(name, data);",
    'src/data.json': '[1]',
    'src/thief.js': "import '../../outside/secret.txt';",
    'node_modules/dependency/index.js': "export const name = 'dependency';",
  });
  async function build(fileSystem, entry, out) {
    const compiler = webpack({
      mode: 'none',
      context: dir,
      entry,
      output: { path: join(dir, out) },
    });
    Object.assign(compiler, {
      inputFileSystem: fileSystem,
      outputFileSystem: fileSystem,
      intermediateFileSystem: fileSystem,
    });
    const { errors } = (await promisify(compiler.run).call(compiler)).toJson();
    return {
      errors: errors.map(({ message }) => message),
      bundle: snapshot(join(dir, out))['main.js'],
    };
  }
  const built = await build(fs, './src/index.js', 'guarded');
  expect(built).toEqual({
    errors: [],
    bundle: (await build(nodeFs, './src/index.js', 'plain')).bundle,
  });
  expect((await build(nodeFs, './src/thief.js', 'plain')).bundle).toContain('SECRET');
  const theft = await build(fs, './src/thief.js', 'guarded');
  expect(theft.errors).toEqual([expect.stringContaining('Module not found')]);
  expect(theft.bundle).not.toContain('SECRET');
});

test('graceful-fs patches root.fs, and its calls and streams stay confined', async () => {
  const { fs, dir, outside } = setUp();
  expect(graceful.gracefulify(fs).readFile).toBe(fs.readFile);
  await promisify(fs.writeFile)('a', 'A');
  await once(fs.createReadStream('a').pipe(fs.createWriteStream('b')), 'close');
  expect(await promisify(fs.readdir)('.')).toEqual(['a', 'b']);
  expect(snapshot(dir)).toEqual({ a: 'A', b: 'A' });
  await expect(text(fs.createReadStream(join(outside, 'secret.txt')))).rejects.toMatchObject(
    refused('outside'),
  );
});

test('graceful-fs patched over the real fs does not unguard streams', () => {
  const { dir, outside } = setUp();
  const script = `require('graceful-fs').gracefulify(require('node:fs'));
    const { fs } = require('rootguard').openRoot(process.argv[1]);
    fs.createWriteStream(process.argv[2]).on('error', ({ reason }) => console.log(reason));`;
  expect(
    String(execFileSync(process.execPath, ['-e', script, dir, join(outside, 'secret.txt')])),
  ).toBe('outside\n');
  expect(snapshot(outside)).toEqual({ 'secret.txt': 'SECRET' });
});
