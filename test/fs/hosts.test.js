// Programs that change how modules load or what globals do.
import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { hasSymlinks } from '../support/platform.js';
import { plant, scratch } from '../support/scratch.js';

const HOME = join(import.meta.dirname, '../..');
const project = (files) => plant(scratch(), { 'node_modules/rootguard': { link: HOME }, ...files });
const run = (cwd, ...args) =>
  execFileSync(process.execPath, args, { cwd, encoding: 'utf8', stdio: 'pipe' });

test.skipIf(!hasSymlinks)('Jest loads it with its default settings', { timeout: 120_000 }, () => {
  const dir = project({
    'package.json': '{}',
    'root.test.js': `
      const { isRefusal, openRoot, RootguardError } = require('rootguard');
      test('a root', async () => {
        const root = openRoot(__dirname, { deny: ['*.{pem,key}'] });
        await root.write('a.txt', Buffer.from('one'));
        await root.fs.promises.appendFile('a.txt', new Uint8Array([33]));
        expect(root.fs.globSync('*.txt')).toEqual(['a.txt']);
        expect(await root.fs.promises.readFile('a.txt', 'utf8')).toBe('one!');
        expect(isRefusal(await root.read('a.pem').catch((error) => error))).toBe(true);
        await expect(root.write('a.txt', '', { ifVersion: null })).rejects.toBeInstanceOf(RootguardError);
        expect(require('rootguard/tools').createTools(root)).toBeTruthy();
        root.close();
      });`,
  });
  const jest = join(
    dirname(createRequire(import.meta.url).resolve('jest/package.json')),
    'bin/jest.js',
  );
  const report = JSON.parse(run(dir, jest, '--json', '--cacheDirectory', scratch()));
  expect(report).toMatchObject({ numPassedTests: 1, numFailedTests: 0 });
});

test.skipIf(!hasSymlinks)('import and require give the same classes', () => {
  const script = `import('rootguard').then((m) => console.log(m.Root === require('rootguard').Root))`;
  expect(run(project({}), '-e', script)).toBe('true\n');
});

test.skipIf(!hasSymlinks)('calls work while a sandbox blocks globals and loading', () => {
  const script = `
    const { fs } = require('rootguard').openRoot('.', { deny: ['*.{pem,key}'] });
    const { log } = console;
    process.stdout;
    const blocked = function () { throw new Error('blocked'); };
    process.getBuiltinModule = require('node:module')._load = blocked;
    for (const name of ['setImmediate', 'setTimeout', 'WeakRef', 'FinalizationRegistry', 'SharedArrayBuffer'])
      globalThis[name] = blocked;
    (async () => {
      await fs.promises.writeFile('large', 'é'.repeat(1e6));
      log((await fs.promises.readFile('large', 'utf8')).length);
      await (await fs.promises.open('large')).close();
      for (const path of ['../a', 'a.pem']) log(await fs.promises.stat(path).catch((e) => e.reason));
      log(await fs.promises.rm('.').catch((e) => e.code));
    })();`;
  expect(run(project({}), '-e', script)).toBe('1000000\noutside\ndenied\nERR_FS_EISDIR\n');
});
