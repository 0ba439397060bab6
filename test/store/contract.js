// What every Store must do. `describeStore()` gives an empty one.
import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { isWine } from '../support/platform.js';
import { all, everythingIn, storeFrom } from './describe.js';

async function* chunksOf(bytes, size = 300_000) {
  const reused = Buffer.alloc(size);
  for (let at = 0; at < bytes.length; at += size)
    yield reused.subarray(0, bytes.copy(reused, 0, at));
}

const put = (store, key, bytes) =>
  store.put(key, chunksOf(Buffer.from(bytes)), { size: Buffer.byteLength(bytes) });
const get = async (store, key) => Buffer.concat(await all(await store.get(key)));

export function storeContract(describeStore) {
  const open = () => storeFrom(describeStore());

  test('an empty store has nothing', async () => {
    const store = await open();
    expect(await all(store.ids())).toEqual([]);
    expect(await all(store.list('a'))).toEqual([]);
    expect(await store.readRecord('a')).toBeUndefined();
    expect(await store.get('a/x')).toBeUndefined();
    await store.delete(['a/x']);
    await store.deleteRecord('a', '');
  });

  test('a record is written and deleted only at the expected version', async () => {
    const store = await open();
    const first = await store.writeRecord('a', 'one', null);
    expect(await store.writeRecord('a', 'other', null)).toBeUndefined();
    const second = await store.writeRecord('a', 'twö', first);
    expect(await store.writeRecord('a', 'stale', first)).toBeUndefined();
    await store.deleteRecord('a', first);
    expect(await store.readRecord('a')).toEqual({ text: 'twö', version: second });
    await store.deleteRecord('a', second);
    expect(await store.writeRecord('a', 'back', second)).toBeUndefined();
    expect(await everythingIn(store)).toEqual([]);
  });

  test('of six writers at one version, one wins', async () => {
    const store = await open();
    let version = null;
    for (let round = 0; round < 2; round++) {
      const texts = Array.from({ length: 6 }, (_, i) => `${round} ${i}`);
      const versions = await Promise.all(
        texts.map((text) => store.writeRecord('a', text, version)),
      );
      expect(versions.filter(Boolean)).toHaveLength(1);
      version = versions.find(Boolean);
      expect(await store.readRecord('a')).toEqual({
        text: texts[versions.indexOf(version)],
        version,
      });
    }
  });

  test.each([0, 5, 8 * 2 ** 20, 16 * 2 ** 20, 36 * 2 ** 20 + 1])(
    'an object of %i bytes reads back',
    async (size) => {
      const store = await open();
      const bytes = randomBytes(size);
      await put(store, 'a/deep/er/x', bytes);
      expect((await get(store, 'a/deep/er/x')).equals(bytes)).toBe(true);
    },
  );

  test('a range of an object reads back, both ends included', async () => {
    const store = await open();
    const bytes = randomBytes(9 * 2 ** 20);
    await put(store, 'a/large', bytes);
    await put(store, 'a/small', bytes.subarray(0, 100));
    for (const [key, start, end] of [
      ['a/small', 0, 0],
      ['a/small', 10, 99],
      ['a/large', 8e6, bytes.length - 1],
    ]) {
      const part = Buffer.concat(await all(await store.getRange(key, { start, end })));
      expect(part.equals(bytes.subarray(start, end + 1))).toBe(true);
    }
    expect(await store.getRange('a/none', { start: 0, end: 1 })).toBeUndefined();
  });

  test('names stay as they are, and runs stay apart', async () => {
    const store = await open();
    const keys = ['a/d/a b+c%20&#.txt', 'a/d/日記', 'a/d/run.json'];
    for (const key of [...keys, 'ab/d/x']) await put(store, key, key);
    await store.writeRecord('a', '{}', null);
    expect((await all(store.list('a'))).sort()).toEqual(keys.toSorted());
    expect((await all(store.ids())).sort()).toEqual(['a', 'ab']);
    for (const key of keys) expect(String(await get(store, key))).toBe(key);
    await store.delete(keys);
    expect(await all(store.list('a'))).toEqual([]);
    expect(await all(store.list('ab'))).toEqual(['ab/d/x']);
  });

  test.each([1, 20 * 2 ** 20])('a put that fails after %i bytes leaves nothing', async (size) => {
    const store = await open();
    async function* failing() {
      yield Buffer.alloc(size);
      throw new Error('cut');
    }
    await expect(store.put('a/d/x', failing(), { size: size + 1 })).rejects.toThrow('cut');
    expect(await store.get('a/d/x')).toBeUndefined();
    expect(await all(store.list('a'))).toEqual([]);
  });

  // Wine cannot delete a file that is still open.
  test.skipIf(isWine)(
    'an unfinished put cannot be read, but is listed and can be deleted',
    async () => {
      const store = await open();
      let reached;
      let cut;
      const stalled = new Promise((resolve) => {
        reached = resolve;
      });
      async function* stalling() {
        yield Buffer.alloc(9 * 2 ** 20);
        await new Promise((_, reject) => {
          cut = reject;
          reached();
        });
      }
      const putting = store.put('a/d/x', stalling(), { size: 20 * 2 ** 20 });
      await stalled;
      expect(await store.get('a/d/x')).toBeUndefined();
      const keys = await all(store.list('a'));
      expect(keys).toHaveLength(1);
      await store.delete(keys);
      expect(await all(store.list('a'))).toEqual([]);
      cut(new Error('cut'));
      await expect(putting).rejects.toThrow();
    },
  );
}
