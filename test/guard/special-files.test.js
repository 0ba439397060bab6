import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import nodeFs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isWindows } from '../support/platform.js';
import { failureOf, refused, setUp } from '../support/scratch.js';

describe('a file that is hard-linked to a store outside', () => {
  function linked(options) {
    const place = setUp({ other: 'other' }, options);
    const store = join(place.outside, 'secret.txt');
    nodeFs.linkSync(store, join(place.dir, 'index.js'));
    return { ...place, store };
  }

  test('can be read, but nothing of it can be changed in place', async () => {
    const { fs, store } = linked();
    const before = nodeFs.statSync(store, { bigint: true });
    const fd = fs.openSync('index.js', 'r');
    const changes = [
      () => fs.writeFileSync('index.js', ''),
      () => fs.promises.appendFile('index.js', 'x'),
      () => fs.truncateSync('index.js'),
      () => fs.openSync('index.js', 'r+'),
      () => fs.copyFileSync('other', 'index.js'),
      () => fs.chmodSync('index.js', 0o777),
      () => fs.utimesSync('index.js', 1, 1),
      () => fs.lchownSync('index.js', 1, 1),
      () => fs.fchmodSync(fd, 0o777),
    ];
    for (const change of changes)
      expect(await failureOf(change)).toMatchObject(refused('hard_link'));
    expect(nodeFs.statSync(store, { bigint: true })).toEqual(before);
    expect(fs.readFileSync('index.js', 'utf8')).toBe('SECRET');
    fs.unlinkSync('index.js');
    expect(await failureOf(() => fs.futimesSync(fd, 1, 1))).toMatchObject(refused('hard_link'));
    fs.closeSync(fd);
  });

  test('can be replaced by rename or cp', () => {
    const { fs, store } = linked();
    fs.cpSync('other', 'index.js');
    expect([fs.readFileSync('index.js', 'utf8'), nodeFs.readFileSync(store, 'utf8')]).toEqual([
      'other',
      'SECRET',
    ]);
  });

  test("can be written with 'allow', and not even read with 'deny', which a sub cannot loosen", async () => {
    const allowed = linked({ hardLinks: 'allow' });
    allowed.fs.writeFileSync('index.js', 'new');
    expect(nodeFs.readFileSync(allowed.store, 'utf8')).toBe('new');
    const { fs } = linked({ hardLinks: 'deny' }).root.sub('.', { hardLinks: 'allow' });
    for (const read of [
      () => fs.readFileSync('index.js'),
      () => fs.copyFileSync('index.js', 'c'),
      () => fs.cpSync('index.js', 'other'),
    ]) {
      expect(await failureOf(read)).toMatchObject(refused('hard_link'));
    }
    expect(fs.readFileSync('other', 'utf8')).toBe('other');
  });
});

test.skipIf(isWindows)(
  'FIFOs and sockets can be listed, stat’ed and removed; opening one is refused at once',
  async () => {
    const { fs, dir } = setUp({ a: '' });
    execFileSync('mkfifo', [join(dir, 'pipe')]);
    const server = createServer().listen(join(dir, 'socket'));
    onTestFinished(() => server.close());
    await once(server, 'listening');
    expect(
      fs
        .readdirSync('.', { withFileTypes: true })
        .map((entry) => [entry.isFIFO(), entry.isSocket()]),
    ).toEqual([
      [false, false],
      [true, false],
      [false, true],
    ]);
    expect(fs.statSync('pipe').isFIFO()).toBe(true);
    for (const name of ['pipe', 'socket']) {
      const opens = [
        () => fs.readFileSync(name),
        () => fs.promises.writeFile(name, 'x'),
        () => fs.promises.open(name, 'r+'),
        () => fs.copyFileSync(name, 'copy'),
        () => fs.copyFileSync('a', name),
      ];
      for (const open of opens)
        expect(await failureOf(open)).toMatchObject(refused('special_file'));
      expect(() => fs.readdirSync(name)).toThrow(/ENOTDIR/);
      fs.rmSync(name);
    }
  },
);

test.skipIf(isWindows)(
  'setuid and setgid are never set on a file, nor carried over to one',
  async () => {
    const { fs, dir } = setUp({ 'tree/s': 'old', plain: '' });
    const specialBits = (name) => nodeFs.statSync(join(dir, name)).mode & 0o6000;
    nodeFs.chmodSync(join(dir, 'tree/s'), 0o6755);
    fs.copyFileSync('tree/s', 'copy');
    fs.cpSync('tree', 'tree2', { recursive: true });
    fs.writeFileSync('new', '', { mode: 0o4755 });
    fs.chmodSync('plain', 0o6755);
    const handle = await fs.promises.open('handle', 'w', 0o2755);
    await handle.chmod(0o4755);
    await handle.close();
    fs.writeFileSync('tree/s', 'new bytes');
    expect(['copy', 'tree2/s', 'new', 'plain', 'handle', 'tree/s'].map(specialBits)).toEqual([
      0, 0, 0, 0, 0, 0,
    ]);
    fs.chmodSync('tree', 0o2755);
    expect(specialBits('tree')).toBe(0o2000);
  },
);
