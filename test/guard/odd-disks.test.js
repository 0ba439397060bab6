import { execFileSync } from 'node:child_process';
import { constants } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  canMount,
  canMountExfat,
  canMountOddDisk,
  mountBind,
  mountExfat,
  mountOddDisk,
  mountTmpfs,
} from '../support/mounts.js';
import { program } from '../support/programs.js';
import { failureOf, plant, refused, scratch, setUp, snapshot } from '../support/scratch.js';

async function ordinaryWork({ fs, dir }) {
  fs.mkdirSync('sub/deep', { recursive: true });
  fs.writeFileSync('sub/a.txt', 'first');
  await fs.promises.writeFile('sub/a.txt', 'second');
  fs.copyFileSync('sub/a.txt', 'sub/deep/b.txt');
  fs.cpSync('sub', 'copy', { recursive: true });
  fs.renameSync('copy/a.txt', 'copy/deep/b.txt');
  expect(() => fs.writeFileSync('sub/a.txt', 'third', { flag: 'wx' })).toThrow(/EEXIST/);
  expect(await fs.promises.readFile('sub/a.txt', 'utf8')).toBe('second');
  fs.rmSync('sub', { recursive: true });
  expect(snapshot(dir)).toEqual({ copy: {}, 'copy/deep': {}, 'copy/deep/b.txt': 'second' });
}

describe.skipIf(!canMountOddDisk)('on FUSE', () => {
  test('a new inode number at each look-up is not taken for tampering', async () => {
    const place = setUp({}, undefined, mountOddDisk({ newInodes: true }));
    expect(place.fs.statSync('.').ino).not.toBe(place.fs.statSync('.').ino);
    await ordinaryWork(place);
  });

  test.each(['EPERM', 'ENOTSUP', 'EINVAL', 'ENOENT'])(
    'a disk that answers %s for what it lacks works',
    (lacks) => ordinaryWork(setUp({}, undefined, mountOddDisk({ lacks }))),
  );

  test('entries without a type are asked of their directory, and links stay links', () => {
    const tree = { 'd/f': '', out: { link: '../outside' } };
    const { fs } = setUp(tree, undefined, mountOddDisk({ noTypes: true }));
    const entries = fs.readdirSync('.', { recursive: true, withFileTypes: true });
    expect(
      entries.map((entry) => [entry.name, entry.isDirectory(), entry.isSymbolicLink()]),
    ).toEqual([
      ['d', true, false],
      ['out', false, true],
      ['f', false, false],
    ]);
  });
});

test.skipIf(!canMountExfat)(
  'on exFAT, work goes on and no other case gets round a rule',
  async () => {
    const disk = mountExfat();
    await ordinaryWork(setUp({}, undefined, disk));
    const { fs } = setUp(
      { 'Clé.txt': 'KEY', '.git/config': '' },
      { deny: ['clé.txt'], readOnly: ['.git'] },
      disk,
    );
    expect(fs.existsSync('.GIT/CONFIG')).toBe(true);
    expect(await failureOf(() => fs.readFileSync('CLÉ.TXT'))).toMatchObject(refused('denied'));
    expect(await failureOf(() => fs.writeFileSync('.GIT/CONFIG', ''))).toMatchObject(
      refused('read_only'),
    );
  },
);

test.skipIf(!canMount)(
  'a mount inside the root is part of it, and a full one says so',
  async () => {
    const { fs, dir } = setUp({ small: {}, 'app.json': '' });
    mountTmpfs('16k', join(dir, 'small'));
    mountBind(join(plant(scratch(), { file: 'old' }), 'file'), join(dir, 'app.json'));
    await fs.promises.writeFile('app.json', 'new');
    await fs.promises.copyFile('app.json', 'small/a');
    expect(await fs.promises.readFile('small/a', 'utf8')).toBe('new');
    const full = await failureOf(() => fs.promises.writeFile('small/b', Buffer.alloc(65536)));
    expect(full).toMatchObject({ code: 'ENOSPC', syscall: 'write' });
  },
);

test.skipIf(process.platform !== 'linux').each(['ENOSYS', 'EPERM'])(
  'where a filter answers openat2 with %s, the walk takes over',
  (code) => {
    const { dir } = setUp({ sub: {}, out: { link: '../outside' } });
    const script = `
    const { fs, backend } = require('rootguard').openRoot(process.argv[1]);
    fs.writeFileSync('sub/a.txt', 'A');
    fs.chmodSync('sub/a.txt', 0o600);
    fs.accessSync('sub/a.txt', fs.constants.R_OK);
    fs.promises.readFile('out/secret.txt').catch(({ reason }) =>
      console.log(backend, fs.readFileSync('sub/a.txt', 'utf8'), fs.statSync('sub/a.txt').mode.toString(8), reason));`;
    const output = execFileSync(program('without-openat2'), [
      constants.errno[code],
      process.execPath,
      '-e',
      script,
      dir,
    ]);
    expect(String(output)).toBe('walk A 100600 outside\n');
  },
);
