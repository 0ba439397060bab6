import { once } from 'node:events';
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { failureOf, refused, setUp } from '../support/scratch.js';

test('no call takes a descriptor that this root did not open', async () => {
  const { root, fs, outside } = setUp({ 'sub/a': '' });
  const secret = join(outside, 'secret.txt');
  const [foreign, subs] = [nodeFs.openSync(secret, 'r+'), root.sub('sub').fs];
  const room = Buffer.alloc(6);
  const calls = {
    read: [room, 0, 6, 0],
    readv: [[room]],
    readFile: [],
    write: ['x'],
    writev: [[room]],
    writeFile: ['x'],
    appendFile: ['x'],
    fstat: [],
    fsync: [],
    fdatasync: [],
    ftruncate: [0],
    fchmod: [0o777],
    fchown: [0, 0],
    futimes: [1, 1],
    close: [],
  };
  const ofSub = subs.openSync('a', 'r+');
  for (const fd of [foreign, ofSub, 1]) {
    for (const [name, args] of Object.entries(calls)) {
      for (const call of [fs[`${name}Sync`], promisify(fs[name])]) {
        expect([name, (await failureOf(() => call(fd, ...args))).code]).toEqual([name, 'EBADF']);
      }
    }
    await expect(text(fs.createReadStream('', { fd }))).rejects.toMatchObject({ code: 'EBADF' });
  }
  const handle = await nodeFs.promises.open(secret);
  await expect(fs.promises.readFile(handle)).rejects.toMatchObject({
    code: 'ERR_INVALID_ARG_TYPE',
  });
  expect(() => fs.createReadStream('', { fd: handle })).toThrow();
  await handle.close();
  subs.closeSync(ofSub);
  expect(nodeFs.readFileSync(foreign, 'utf8')).toBe('SECRET');
  nodeFs.closeSync(foreign);
});

test('a descriptor has the rights of the path that it was opened on', async () => {
  const { fs } = setUp({ 'in/a': 'A' }, { readOnly: ['in'] });
  const handle = await fs.promises.open('in/a');
  const changes = [
    () => handle.chmod(0o777),
    () => handle.chown(0, 0),
    () => handle.utimes(1, 1),
    () => fs.fchmodSync(handle.fd, 0o777),
  ];
  for (const change of changes)
    expect(await failureOf(change)).toMatchObject(refused('read_only', { rule: 'in' }));
  expect(await handle.readFile('utf8')).toBe('A');
  await handle.close();
  expect(await failureOf(() => fs.openSync('in/a', 'r+'))).toMatchObject(refused('read_only'));
});

test('a number that is closed under a waiting read is not given to another file', async () => {
  const { fs, outside } = setUp({ a: 'inside' });
  for (let i = 0; i < 200; i++) {
    const fd = fs.openSync('a');
    const reading = promisify(fs.read)(fd, Buffer.alloc(6), 0, 6, 0);
    fs.closeSync(fd);
    const other = nodeFs.openSync(join(outside, 'secret.txt'));
    expect(String((await reading).buffer)).toBe('inside');
    nodeFs.closeSync(other);
  }
});

test('a stream that is under way outlives its root', async () => {
  const { root, fs, dir } = setUp();
  const stream = fs.createWriteStream('log');
  await once(stream, 'ready');
  root.close();
  await once(stream.end('last line'), 'close');
  expect(nodeFs.readFileSync(join(dir, 'log'), 'utf8')).toBe('last line');
});

test('a FileHandle reads, writes and streams', async () => {
  const { fs } = setUp();
  const handle = await fs.promises.open('a', 'w+');
  await handle.writeFile(['one\n', Buffer.from('two\n')]);
  await handle.write('ONE', 0);
  expect((await handle.stat()).size).toBe(8);
  const lines = [];
  for await (const line of handle.readLines({ start: 0 })) lines.push(line);
  expect(lines).toEqual(['ONE', 'two']);
  await handle.close();
  await expect(handle.stat()).rejects.toMatchObject({ code: 'EBADF' });
  expect(await text((await fs.promises.open('a')).readableWebStream({ autoClose: true }))).toBe(
    'ONE\ntwo\n',
  );
});

test('a read through a descriptor that fails or is aborted gives no bytes', async () => {
  const { fs } = setUp({ d: {}, large: Buffer.alloc(20e6) });
  const directory = await fs.promises.open('d');
  await expect(directory.readFile()).rejects.toMatchObject({ code: 'EISDIR' });
  await directory.close();
  const controller = new AbortController();
  const buffer = (size) => {
    controller.abort();
    return Buffer.alloc(size);
  };
  const reading = fs.promises.readFile('large', { signal: controller.signal, buffer });
  await expect(reading).rejects.toMatchObject({ name: 'AbortError' });
});
