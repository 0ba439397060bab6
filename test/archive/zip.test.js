import { crc32 } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { hasSymlinks } from '../support/platform.js';
import { failureOf, setUp, snapshot } from '../support/scratch.js';
import { directory, file, symlink, tar, zip } from './builders.js';

const hex = (digits) => Buffer.from(digits, 'hex');
const joined = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));

async function treeOf(source, options) {
  const { root, dir } = setUp();
  await root.extract(source, '.', options);
  return snapshot(dir);
}

describe("a zip's names", () => {
  // The last byte of 表 is that of a backslash.
  const CP932 = hex('88ea9797955c2e747874');

  test.each([
    ['cp932', CP932, '一覧表.txt'],
    ['gbk', hex('b1a8b8e6'), '报告'],
    ['cp866', hex('8ee2e7f1e2'), 'Отчёт'],
    ['cp437', hex('81626572'), 'über'],
  ])('in %s need the option, and then come out right', async (encoding, bytes, name) => {
    const archive = zip([file(bytes, 'A')]);
    expect(await failureOf(() => treeOf(archive, { unsafe: 'skip' }))).toMatchObject({
      code: 'unsupported_format',
      message: expect.stringContaining('"encoding"'),
    });
    expect(await treeOf(archive, { encoding })).toEqual({ [name]: 'A' });
  });

  test('are UTF-8 by default, and in the given encoding even where they could be UTF-8', async () => {
    const archive = zip([file(hex('c2a1'), 'A')]);
    expect(await treeOf(archive)).toEqual({ '¡': 'A' });
    expect(await treeOf(archive, { encoding: 'gbk' })).toEqual({ 隆: 'A' });
  });

  test('that are marked as UTF-8, or repeated in it, need no encoding and ignore one', async () => {
    const extra = joined(hex('75700b000100000000'), '一覧');
    extra.writeUInt32LE(crc32(CP932), 5);
    const archive = zip([
      { ...file('日記', 'A'), flags: 0x800 },
      { ...file(CP932, 'B'), extra },
    ]);
    for (const encoding of [undefined, 'cp437'])
      expect(await treeOf(archive, { encoding })).toEqual({ 日記: 'A', 一覧: 'B' });
  });

  test.skipIf(!hasSymlinks)("and its links' targets are decoded alike", async () => {
    const { root } = setUp();
    await root.extract(zip([file(CP932, 'A'), symlink('l', CP932)]), '.', { encoding: 'cp932' });
    expect(root.fs.readFileSync('l', 'utf8')).toBe('A');
  });

  test('are refused if they are not valid in the encoding, or that is unknown', async () => {
    const archive = zip([file(hex('88'), 'A')]);
    const invalid = await failureOf(() => treeOf(archive, { encoding: 'cp932' }));
    expect(invalid.message).toMatch(/not valid cp932/);
    const unknown = await failureOf(() => treeOf(tar([]), { encoding: 'klingon' }));
    expect(unknown).toMatchObject({ code: 'invalid_option', key: 'encoding' });
  });

  test('may include "/" for the top', async () => {
    expect(await treeOf(zip([directory('/'), file('a', 'A')]))).toEqual({ a: 'A' });
  });
});

describe('bytes around a zip', () => {
  const plain = zip([file('a', 'A')]);
  const stored = (name, data) => ({ name, data, method: 0 });

  test('are passed over, in a stream too', async () => {
    const archive = joined('#!/bin/sh\n'.repeat(50_000), plain, '\r\n');
    expect(await treeOf(archive)).toEqual({ a: 'A' });
    expect(await treeOf([archive.subarray(0, 9), archive.subarray(9)])).toEqual({ a: 'A' });
  });

  test.each([
    ['two zips end to end', joined(plain, zip([file('b')]))],
    ['a zip that is cut after a zip inside it', zip([stored('in', plain)]).subarray(0, -70)],
    [
      'the same after a script',
      joined('#!', zip([stored('in', plain), file('b')])).subarray(0, -22),
    ],
    ['a damaged tar that holds a zip', tar([file('in.zip', plain)]).fill(1, 0, 1)],
    ['a web page', Buffer.from('<html>Not found</html>')],
  ])('%s is corrupt', async (_, archive) => {
    expect((await failureOf(() => treeOf(archive))).code).toBe('corrupt');
  });

  test('an endless stream that is no archive is refused after 16 MiB', async () => {
    let sent = 0;
    function* endless() {
      for (; ; sent++) yield Buffer.alloc(1 << 20, 'x');
    }
    expect((await failureOf(() => treeOf(endless()))).code).toBe('corrupt');
    expect(sent).toBeLessThanOrEqual(16);
  });
});
