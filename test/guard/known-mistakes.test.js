// Mistakes that shipped in other guards.
import { execFileSync } from 'node:child_process';
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { fingerprint, startSwapping } from '../race/race.js';
import { isLinux, isWindows } from '../support/platform.js';
import { program } from '../support/programs.js';
import { failureOf, plant, refused, setUp } from '../support/scratch.js';

const ON_ONE_PATH = {
  readFile: [],
  writeFile: ['x'],
  appendFile: ['x'],
  stat: [],
  lstat: [],
  access: [],
  readdir: [],
  opendir: [],
  realpath: [],
  readlink: [],
  open: [],
  statfs: [],
  chmod: [0o777],
  utimes: [1, 1],
  lutimes: [1, 1],
  truncate: [],
  mkdir: [],
  rmdir: [],
  unlink: [],
  rm: [{ recursive: true }],
};

describe.skipIf(isWindows).each(['openat2', 'walk'])('on %s', (backend) => {
  beforeEach(() => void vi.stubEnv('ROOTGUARD_BACKEND', backend));
  afterEach(() => vi.unstubAllEnvs());

  async function expectAllFail(paths, { fs, top }) {
    const before = fingerprint(top);
    for (const path of paths) {
      const calls = Object.entries(ON_ONE_PATH).map(([name, rest]) => [name, path, ...rest]);
      for (const name of ['rename', 'link', 'copyFile', 'cp'])
        calls.push([name, path, 'new'], [name, 'file', path]);
      for (const [name, ...args] of [...calls, ['symlink', 'file', path]]) {
        await expect(async () => fs[`${name}Sync`](...args), `${name} ${args}`).rejects.toThrow(
          /^E|Cannot/,
        );
        await expect(fs.promises[name](...args), `${name} ${args}`).rejects.toThrow(/^E|Cannot/);
      }
    }
    expect(fingerprint(top)).toEqual(before);
  }

  test('a trailing slash does not follow a final link out (CVE-2026-39822)', () =>
    expectAllFail(
      ['out/', 'out//', 'out/.', 'via/'],
      setUp({ file: '', out: { link: '../outside' }, via: { link: 'out/' } }),
    ));

  test("a path that ends in ../ does not open the root's parent (CVE-2025-22873)", () =>
    expectAllFail(['..', '../', './../', 'd/../../', '../root/../'], setUp({ file: '', d: {} })));

  test('chmod never follows a link out, even one that appears meanwhile (CVE-2026-32282)', async () => {
    const { fs, dir, outside } = setUp({ f: '', link: { link: '../outside/secret.txt' } });
    const before = fingerprint(outside);
    expect(await failureOf(() => fs.chmodSync('link', 0o777))).toMatchObject(refused('outside'));
    await startSwapping(dir, ['f', 'link']);
    for (let i = 0; i < 3000; i++) await fs.promises.chmod('f', 0o777).catch(() => {});
    expect(fingerprint(outside)).toEqual(before);
  });

  test('entries of an open directory are not looked up again by path (CVE-2026-27139)', () => {
    const { fs, dir, outside } = setUp({ 'd/x': '' });
    plant(outside, { x: {} });
    const listing = fs.opendirSync('d');
    nodeFs.renameSync(join(dir, 'd'), join(dir, 'moved'));
    nodeFs.symlinkSync(outside, join(dir, 'd'));
    expect([listing.readSync().isFile(), listing.readSync()]).toEqual([true, null]);
  });

  test('exclusive create does not follow a dangling link (CVE-2025-0913)', async () => {
    const { fs, outside } = setUp({
      file: '',
      out: { link: '../outside/new' },
      in: { link: 'new' },
    });
    for (const name of ['out', 'in']) {
      expect(() => fs.writeFileSync(name, '', { flag: 'wx' })).toThrow(/EEXIST/);
      expect(() => fs.copyFileSync('file', name, fs.constants.COPYFILE_EXCL)).toThrow(/EEXIST/);
    }
    expect(await failureOf(() => fs.writeFileSync('out', ''))).toMatchObject(refused('outside'));
    expect(nodeFs.readdirSync(outside)).toEqual(['secret.txt']);
  });

  test("a concurrent rename never shows as the kernel's EAGAIN", async () => {
    const { fs, dir } = setUp({ 'a/b/f': 'same', 'c/b/f': 'same' });
    await startSwapping(dir, ['a', 'c']);
    const seen = new Set();
    for (let i = 0; i < 3000; i++)
      seen
        .add(fs.readFileSync('a/b/../b/f', 'utf8'))
        .add(await fs.promises.readFile('a/b/f', 'utf8'));
    expect([...seen]).toEqual(['same']);
  });

  test('a directory that can be searched but not read is passed through', () => {
    const { dir, top } = setUp({ 'closed/f': 'F' });
    for (const path of [top, dir, join(dir, 'closed')]) nodeFs.chmodSync(path, 0o311);
    onTestFinished(() =>
      [top, dir, join(dir, 'closed')].map((path) => nodeFs.chmodSync(path, 0o700)),
    );
    const script = `const { openRoot } = require('rootguard');
      openRoot('.').close();
      if (process.getuid() === 0) process.setuid(65534);
      const { fs } = openRoot(process.argv[1]);
      fs.promises.readdir('closed').catch(({ code }) => console.log(fs.readFileSync('closed/f', 'utf8'), code));`;
    expect(String(execFileSync(process.execPath, ['-e', script, dir]))).toBe('F EACCES\n');
  });
});

test.skipIf(!isLinux)(
  'the walk holds where O_DIRECTORY | O_NOFOLLOW follows a link, as in gVisor',
  () => {
    const { dir } = setUp({ out: { link: '../outside' } });
    const script = `const { fs } = require('rootguard').openRoot(process.argv[1]);
    for (const call of [() => fs.readdirSync('out'), () => fs.readFileSync('out/secret.txt')]) {
      try { console.log(call()); } catch ({ reason }) { console.log(reason); }
    }`;
    const preload = [
      process.env.LD_PRELOAD,
      program('follow-directory-links', ['-shared', '-fPIC']),
    ];
    const env = { ...process.env, ROOTGUARD_BACKEND: 'walk', LD_PRELOAD: preload.join(' ') };
    expect(String(execFileSync(process.execPath, ['-e', script, dir], { env }))).toBe(
      'outside\noutside\n',
    );
  },
);
