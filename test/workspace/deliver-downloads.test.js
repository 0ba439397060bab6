import fs from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { localStore } from 'rootguard/local-store';
import { describe, expect, test } from 'vitest';
import { isWindows } from '../support/platform.js';
import { failureOf, scratch } from '../support/scratch.js';
import { delivered, downloads, MB, request, VIDEO } from './downloads.js';
import { setUp, sha256, until } from './set-up.js';

const local = () => localStore({ dir: join(scratch(), 'store') });

/** A store with only the methods that one must have, which fills one buffer for all its chunks. */
function minimal() {
  const inner = local();
  const names = [
    'url',
    'ids',
    'readRecord',
    'writeRecord',
    'deleteRecord',
    'put',
    'list',
    'delete',
  ];
  async function* reusing(chunks) {
    const reused = Buffer.alloc(300_000);
    for await (const chunk of chunks)
      for (let at = 0; at < chunk.length; at += reused.length)
        yield reused.subarray(0, chunk.copy(reused, 0, at));
  }
  const get = (key) => inner.get(key).then((chunks) => chunks && reusing(chunks));
  return { ...Object.fromEntries(names.map((name) => [name, inner[name].bind(inner)])), get };
}

/** A local store that counts the bytes that it gives, and the reads that are still open. */
function counting() {
  const store = Object.assign(local(), { bytes: 0, open: 0 });
  const getRange = store.getRange.bind(store);
  store.getRange = async function* (...args) {
    store.open++;
    try {
      for await (const chunk of await getRange(...args)) {
        store.bytes += chunk.length;
        yield chunk;
      }
    } finally {
      store.open--;
    }
  };
  return store;
}

describe('downloads from the local store', () => downloads(local));
describe('downloads from a store without getRange', () => downloads(minimal));

test('a range reads only the blocks that it touches', async () => {
  const store = counting();
  const { workspaces, refs, artifacts } = await delivered(store, { video: VIDEO });
  await workspaces.read(refs.video, { start: VIDEO.length - 100 });
  expect(store.bytes).toBe(500);
  await workspaces.read(refs.video, { start: MB + 1, end: MB + 100 });
  await workspaces.serve(refs.video, request({}, 'HEAD'));
  expect([store.bytes, store.open]).toEqual([500 + MB, 0]);
  expect(artifacts[0]).not.toHaveProperty('blocks');
});

test('a range of a format 1 delivery is checked against the whole file', async () => {
  const { dir, id, refs, artifacts } = await delivered(undefined, { video: VIDEO });
  const path = join(dir, 'store', id, 'run.json');
  const old = JSON.parse(fs.readFileSync(path), (key, value) =>
    key === 'blocks' ? undefined : value,
  );
  fs.writeFileSync(path, JSON.stringify({ ...old, format: 1 }));
  const { workspaces } = setUp({ dir });
  const range = { start: MB - 5, end: MB + 4 };
  expect(await workspaces.read(refs.video, range)).toEqual(VIDEO.subarray(MB - 5, MB + 5));
  fs.writeFileSync(fileURLToPath(artifacts[0].url), Buffer.from(VIDEO).fill('damage', 3 * MB));
  expect((await failureOf(() => workspaces.read(refs.video, range))).code).toBe('corrupt');
});

test.each([{ start: -1 }, { end: 1.5 }, { start: '1' }, { start: 2, end: 1 }, { ende: 1 }, 'utf8'])(
  'the range %j is invalid_option',
  async (range) => {
    const { workspaces, refs } = await delivered(undefined, { a: 'ABC' });
    expect((await failureOf(() => workspaces.read(refs.a, range))).code).toBe('invalid_option');
    const error = await failureOf(() => buffer(workspaces.stream(refs.a, range)));
    expect(error.code).toBe('invalid_option');
  },
);

describe('serve', () => {
  const DIGITS = '0123456789';
  const etag = `"${sha256(DIGITS)}"`;

  test('answers ranges and conditions as HTTP asks', async () => {
    const { workspaces, refs } = await delivered(undefined, { a: DIGITS, empty: '' });
    const whole = [200, null, DIGITS];
    const refused = (status, range = null) => [status, range, expect.not.stringContaining('012')];
    for (const [headers, expected, ref = refs.a] of [
      [{ range: 'bytes=2-4' }, [206, 'bytes 2-4/10', '234']],
      [{ range: 'bytes=7-' }, [206, 'bytes 7-9/10', '789']],
      [{ range: 'bytes=-2' }, [206, 'bytes 8-9/10', '89']],
      [{ range: 'bytes=-99' }, [206, 'bytes 0-9/10', DIGITS]],
      [{ range: `bytes=9-${'9'.repeat(400)}` }, [206, 'bytes 9-9/10', '9']],
      [{ range: 'bytes=10-' }, refused(416, 'bytes */10')],
      [{ range: 'bytes=-0' }, refused(416, 'bytes */10')],
      [{ range: 'bytes=4-2' }, whole],
      [{ range: 'bytes=0-1,4-5' }, whole],
      [{ range: 'lines=1-2' }, whole],
      [{ range: 'bytes=9-', 'if-range': etag }, [206, 'bytes 9-9/10', '9']],
      [{ range: 'bytes=9-', 'if-range': '"other"' }, whole],
      [{ 'if-none-match': `"other", W/${etag}` }, [304, null, '']],
      [{ 'if-none-match': '"other"' }, whole],
      [{ 'if-match': etag }, whole],
      [{ 'if-match': '"other"' }, refused(412)],
      [{}, [200, null, ''], refs.empty],
      [{ range: 'bytes=0-' }, refused(416, 'bytes */0'), refs.empty],
    ]) {
      const response = await workspaces.serve(ref, request(headers));
      const got = [response.status, response.headers.get('content-range'), await response.text()];
      expect([headers, got]).toEqual([headers, expected]);
    }
  });

  test('gives HEAD the headers of GET, and other methods 405', async () => {
    const { workspaces, refs } = await delivered(undefined, { 'out/a.csv': DIGITS });
    const ask = (method) => workspaces.serve(refs['out/a.csv'], request({}, method));
    const [get, head, post] = await Promise.all(['GET', 'HEAD', 'POST'].map(ask));
    expect(Object.fromEntries(get.headers)).toMatchObject({
      etag,
      'accept-ranges': 'bytes',
      'content-length': '10',
      'content-type': 'text/csv',
      'content-disposition': `attachment; filename="a.csv"; filename*=UTF-8''a.csv`,
      'x-content-type-options': 'nosniff',
    });
    expect([[...head.headers], head.body]).toEqual([[...get.headers], null]);
    expect([post.status, post.headers.get('allow')]).toEqual([405, 'GET, HEAD']);
  });

  test.skipIf(isWindows)('keeps any name a name', async () => {
    const name = `a"; filename=x.exe \\ it's 100% 报告😀.txt`;
    const { workspaces, refs } = await delivered(undefined, { [name]: '' });
    for (const filename of [undefined, 'a\r\nSet-Cookie: b=c']) {
      const { headers } = await workspaces.serve(refs[name], request(), { filename });
      const form = /^attachment; filename="[^"\\;%\n]+"; filename\*=UTF-8''([\w%.!~-]+)$/;
      const [, encoded] = form.exec(headers.get('content-disposition'));
      expect(decodeURIComponent(encoded)).toBe(filename ?? name);
    }
  });

  test('gives 404 for what is no ref, without saying where the store is', async () => {
    const { workspaces, refs, dir } = await delivered(undefined, { a: 'A' });
    for (const ref of [`${refs.a}x`, '../a', 'rootguard://%/x', null]) {
      const response = await workspaces.serve(ref, request());
      expect([response.status, await response.text()]).toEqual([
        404,
        expect.not.stringContaining(dir),
      ]);
    }
    const error = await failureOf(() => workspaces.serve(refs.a, { headers: {} }));
    expect(error).toMatchObject({ code: 'invalid_option', key: 'request' });
  });

  test('lets go of the file when the body is cancelled or the request aborted', async () => {
    const store = counting();
    const { workspaces, refs } = await delivered(store, { video: VIDEO });
    const client = new AbortController();
    const aborting = new Request('http://localhost/', { signal: client.signal });
    const cancelled = await workspaces.serve(refs.video, request());
    const aborted = await workspaces.serve(refs.video, aborting);
    expect(store.open).toBe(2);
    await cancelled.body.cancel();
    client.abort();
    await until(() => store.open === 0);
    await expect(buffer(aborted.body)).rejects.toThrow();
    expect(aborting.signal.aborted).toBe(true);
  });
});
