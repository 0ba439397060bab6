import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { isLinux } from '../support/platform.js';
import { failureOf, setUp, snapshot } from '../support/scratch.js';
import { compress, file, tar, tarHeader } from './builders.js';

const text = randomBytes(20_000).toString('hex');
const archive = tar([file('a', text), file('b', 'B')]);
const tree = { a: text, b: 'B' };

async function treeOf(source) {
  const { root, dir } = setUp();
  await root.extract(source, '.');
  return snapshot(dir);
}

describe.skipIf(!isLinux).each(['gzip', 'bzip2', 'xz', 'zstd'])('a tar in %s', (program) => {
  const pack = (bytes) => compress(program, bytes);

  test('may be several streams, and arrive in pieces of any size', async () => {
    const parts = [archive.subarray(0, 1000), Buffer.alloc(0), archive.subarray(1000)];
    const streams = parts.map(pack);
    expect(await treeOf(Buffer.concat(streams))).toEqual(tree);
    const lastByteApart = streams.flatMap((bytes) => [bytes.subarray(0, -1), bytes.subarray(-1)]);
    expect(await treeOf(lastByteApart)).toEqual(tree);
  });

  test('may be padded with zeros, as bsdtar does in a pipe', async () => {
    expect(await treeOf([pack(archive), Buffer.alloc(10_240)])).toEqual(tree);
  });

  test('needs no end blocks, but must hold its last file whole', async () => {
    expect(await treeOf(pack(archive.subarray(0, -1024)))).toEqual(tree);
    const error = await failureOf(() => treeOf(pack(archive.subarray(0, 2048))));
    expect(error).toMatchObject({ code: 'corrupt', message: expect.stringMatching(/cut short/) });
  });

  test('is corrupt if it is cut short or has a flipped bit', async () => {
    const { root, dir } = setUp();
    // Without end blocks, only the compression can tell.
    const whole = pack(archive.subarray(0, -1024));
    const flipped = (at) => whole.map((byte, i) => (i === at ? byte ^ 0x10 : byte));
    const damaged = [whole.subarray(0, -1), whole.subarray(0, -10), flipped(9000)];
    for (const bytes of [...damaged, flipped(whole.length - 3)])
      expect((await failureOf(() => root.extract(bytes, 'd'))).code).toBe('corrupt');
    expect(snapshot(dir)).toEqual({});
  });

  test.each([
    ['one huge file is stopped by its stated size', 2 ** 33 - 1, undefined],
    ['many files is stopped at maxBytes', 1 << 20, 3e6],
  ])('that is a bomb of %s', async (_, size, maxBytes) => {
    const [header, zeros] = [tarHeader({ name: 'a', size }), Buffer.alloc(1 << 20)].map(pack);
    let megabytes = 0;
    function* endless() {
      for (; ; megabytes++) yield* megabytes === 0 || maxBytes ? [header, zeros] : [zeros];
    }
    const error = await failureOf(() => setUp().root.extract(endless(), 'd', { maxBytes }));
    expect(error).toMatchObject({ code: 'limit_exceeded', maxBytes: maxBytes ?? 2 ** 32 });
    expect(megabytes).toBeLessThan(50);
  });

  test('whose stream stalls holds up no other, and then fails with its own error', async () => {
    const { root, dir } = setUp();
    const stalled = new PassThrough();
    stalled.write(pack(archive).subarray(0, 5000));
    const waiting = failureOf(() => root.extract(stalled, 'first'));
    await root.extract(pack(archive), 'second');
    const broken = new Error('connection reset');
    stalled.destroy(broken);
    expect(await waiting).toBe(broken);
    expect(fs.readdirSync(dir)).toEqual(['second']);
    expect(snapshot(join(dir, 'second'))).toEqual(tree);
  });
});

describe.skipIf(!isLinux)('the options of the compressors', () => {
  test.each([
    'xz -9',
    'xz --check=crc32',
    'xz -T2 --block-size=9000',
    'zstd --long=27',
    `zstd --no-check --stream-size=${archive.length}`,
    'pzstd -q',
  ])('%s is read', async (command) =>
    expect(await treeOf(compress(command, archive))).toEqual(tree),
  );

  test.each([
    ['xz --lzma2=dict=96MiB,mf=hc3', /dictionary of more than 64 MiB/],
    ['xz --check=sha256', /check other than/],
    ['xz --delta --lzma2', /filter other than/],
    ['zstd --long=28', /window of more than 128 MiB/],
    ['xz --format=lzma', /lzma format/],
  ])('%s is named as what cannot be read', async (command, message) => {
    expect(await failureOf(() => treeOf(compress(command, archive)))).toMatchObject({
      code: 'unsupported_format',
      message: expect.stringMatching(message),
    });
  });

  test('the CommonJS copy, which Jest loads, finds its thread', async () => {
    const { openRoot } = createRequire(import.meta.url)('../../dist/cjs/index.js');
    const root = openRoot(setUp().dir);
    for (const program of ['bzip2', 'xz', 'zstd'])
      expect(await root.extract(compress(program, archive), program)).toMatchObject({ files: 2 });
    root.close();
  });

  test('a compressed file that is no tar is named as such', async () => {
    const error = await failureOf(() => treeOf(compress('xz', Buffer.from('a,b\n'))));
    expect(error.message).toMatch(/xz stream holds no tar/);
  });
});
