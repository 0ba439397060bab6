import { execFileSync } from 'node:child_process';
import nodeFs from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { isLinux, isWindows } from '../support/platform.js';
import { failureOf, plant, refused, scratch, setUp } from '../support/scratch.js';

const HARMLESS = [
  'constants',
  'Dirent',
  'Stats',
  '_toUnixTimestamp',
  'F_OK',
  'R_OK',
  'W_OK',
  'X_OK',
];

test('every member is an own, enumerable property, and only harmless ones are Node’s', () => {
  const { fs } = setUp();
  for (const [ours, theirs] of [
    [fs, nodeFs],
    [fs.promises, nodeFs.promises],
  ]) {
    expect(Object.keys(ours)).toEqual(Object.keys(theirs));
    const spread = { ...theirs, ...ours };
    const shared = Object.keys(theirs).filter(
      (name) => theirs[name] !== undefined && spread[name] === theirs[name],
    );
    expect(shared.filter((name) => !HARMLESS.includes(name))).toEqual([]);
    expect(
      Object.keys(ours).filter((name) => String(ours[name]?.toString?.()).includes('cannot guard')),
    ).toEqual([]);
  }
});

test('members ignore `this`', async () => {
  const { readFileSync, createReadStream, promises } = setUp({ a: 'A' }).fs;
  const { readFile } = promises;
  expect([readFileSync('a', 'utf8'), await readFile('a', 'utf8')]).toEqual(['A', 'A']);
  expect(await createReadStream('a', 'utf8').toArray()).toEqual(['A']);
});

test('a member that a newer Node adds throws, and never passes through', () => {
  const script = `const real = require('node:fs');
    real.readSecretSync = real.promises.readSecret = () => 'unguarded';
    const { fs } = require('rootguard').openRoot('.');
    for (const call of [fs.readSecretSync, fs.promises.readSecret]) try { call(); } catch (error) { console.log(error.message); }`;
  expect(String(execFileSync(process.execPath, ['-e', script]))).toMatch(
    /cannot guard fs.readSecretSync.*\n.*cannot guard fs.readSecret,/,
  );
});

test('results are real Stats, Dirent and Dir instances, equal to Node’s', async () => {
  const { fs, dir } = setUp({ 'd/a': 'A' });
  // Under Wine, Node's first stat of a file moves its access time.
  nodeFs.statSync(join(dir, 'd/a'));
  for (const options of [undefined, { bigint: true }]) {
    expect(await fs.promises.stat('d/a', options)).toStrictEqual(
      nodeFs.statSync(join(dir, 'd/a'), options),
    );
  }
  const listed = { withFileTypes: true, recursive: true };
  expect(fs.readdirSync(dir, listed)).toStrictEqual(nodeFs.readdirSync(dir, listed));
  expect(fs.statSync('d')).toBeInstanceOf(nodeFs.Stats);
  expect(fs.opendirSync('d')).toBeInstanceOf(nodeFs.Dir);
  expect(Object.keys(fs.statfsSync('d')).sort()).toEqual(
    Object.keys(nodeFs.statfsSync(dir)).sort(),
  );
});

test('system errors equal Node’s in every form', async () => {
  const { fs, dir } = setUp({ file: '', 'full/a': '' });
  const [missing, file, full] = ['missing/x', 'file', 'full'].map((name) => join(dir, name));
  const calls = [
    ['readFile', missing],
    ['readFile', full],
    ['stat', missing],
    ['readdir', file],
    ['mkdir', file],
    ['rmdir', full],
    ['rename', missing, file],
    ['copyFile', missing, file],
    ['readlink', file],
    ['chmod', missing, 0],
    ['rm', full],
  ];
  const shape = ({ message, code, errno, syscall, path, dest }) => ({
    message,
    code,
    errno,
    syscall,
    path,
    dest,
  });
  for (const [name, ...args] of calls) {
    const wanted = shape(await failureOf(() => promisify(nodeFs[name])(...args)));
    for (const call of [fs[`${name}Sync`], promisify(fs[name]), fs.promises[name]]) {
      const got = shape(await failureOf(() => call(...args)));
      // Newer versions of Node add the path to this one error.
      expect(got).toEqual(
        got.syscall === 'read' ? { ...wanted, message: got.message, path: got.path } : wanted,
      );
    }
  }
});

test('arguments are checked before paths; promise forms reject where the others throw', async () => {
  const { fs } = setUp();
  expect(() => fs.writeFile('../x', 7, () => {})).toThrow(
    expect.objectContaining({ code: 'ERR_INVALID_ARG_TYPE' }),
  );
  expect(() => fs.readFileSync('a\0b')).toThrow(
    expect.objectContaining({ code: 'ERR_INVALID_ARG_VALUE' }),
  );
  await expect(fs.promises.readFile(7)).rejects.toMatchObject({ code: 'ERR_INVALID_ARG_TYPE' });
  await expect(fs.promises.readFile('../x')).rejects.toMatchObject(refused('outside'));
});

test.skipIf(!isLinux)('names that are not UTF-8 survive listing, copying and removal', () => {
  const { fs, dir } = setUp({ from: {} }, { deny: ['\u00e9'] });
  const name = Buffer.from('caf\xe9 \xf0\x9f', 'latin1');
  fs.writeFileSync(Buffer.concat([Buffer.from('from/'), name]), 'bytes');
  fs.cpSync('from', 'to', { recursive: true });
  expect(nodeFs.readdirSync(join(dir, 'to'), 'buffer')).toEqual([name]);
  expect(fs.readdirSync('to', 'buffer')).toEqual([name]);
  expect(fs.readdirSync('to')).toEqual(nodeFs.readdirSync(join(dir, 'to')));
  expect(() => fs.writeFileSync(Buffer.from('\u00e9'), '')).toThrow(/denied/);
  fs.rmSync('to', { recursive: true });
  expect(nodeFs.readdirSync(dir)).toEqual(['from']);
});

test('text is decoded as Node decodes it, small or large', async () => {
  const large = Buffer.concat([Buffer.alloc(5e6, 'a\u00e9\u65e5\u{1f600}'), Buffer.of(0xff)]);
  const { fs, dir } = setUp({
    bom: '\ufeffa\r\n',
    broken: Buffer.of(0x61, 0xc3),
    empty: '',
    large,
  });
  for (const name of ['bom', 'broken', 'empty', 'large']) {
    for (const encoding of ['utf8', 'latin1', 'base64']) {
      const wanted = nodeFs.readFileSync(join(dir, name), encoding);
      expect([
        fs.readFileSync(name, encoding) === wanted,
        (await fs.promises.readFile(name, encoding)) === wanted,
      ]).toEqual([true, true]);
    }
  }
});

test('an aborted write changes nothing', async () => {
  const { fs } = setUp({ a: 'old' });
  const controller = new AbortController();
  const writing = fs.promises.writeFile('a', 'new', { signal: controller.signal });
  controller.abort();
  await expect(writing).rejects.toMatchObject({ name: 'AbortError', code: 'ABORT_ERR' });
  expect(fs.readFileSync('a', 'utf8')).toBe('old');
});

test('the members of newer Nodes work on every version', async () => {
  const { fs } = setUp({ a: 'A' });
  const disposable = await fs.promises.mkdtempDisposable('t-');
  fs.writeFileSync(join(disposable.path, 'x'), '');
  await disposable[Symbol.asyncDispose]();
  const { path, fd } = fs.mkstempSync('s-');
  fs.closeSync(fd);
  expect(fs.readdirSync('.')).toEqual(['a', path]);
  expect(await fs.openAsBlobSync('a').text()).toBe('A');
});

test.skipIf(isWindows)('root.fs is assignable to the type of node:fs', () => {
  const source = `import type * as nodeFs from 'node:fs';
    import { openRoot } from '${process.cwd()}/dist/index.js';
    export const fs: typeof nodeFs = openRoot('.').fs;
    // @ts-expect-error: so it is not merely "any"
    export const text: number = openRoot('.').fs.readFileSync('a', 'utf8');`;
  const dir = plant(scratch(), { 'check.mts': source });
  const tsc = join(
    dirname(createRequire(import.meta.url).resolve('typescript/package.json')),
    'bin/tsc',
  );
  const options = [
    '--ignoreConfig',
    '--noEmit',
    '--strict',
    '--skipLibCheck',
    '--module',
    'nodenext',
    '--types',
    'node',
  ];
  // By the Node on PATH: the compiler is a binary for this machine, even when the suite is emulated.
  expect(String(execFileSync(tsc, [...options, join(dir, 'check.mts')]))).toBe('');
});
