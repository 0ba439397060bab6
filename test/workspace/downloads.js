// Ranges and `serve`, on any store. `openStore()` gives an empty one.

import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { all } from '../store/describe.js';
import { failureOf } from '../support/scratch.js';
import { inDays, setUp } from './set-up.js';

export const MB = 2 ** 20;
export const VIDEO = randomBytes(3 * MB + 500);

export const request = (headers, method) => new Request('http://localhost/', { headers, method });

/** Delivers `files` and closes the run. `refs` are by name. */
export async function delivered(store, files, manifest) {
  const { workspaces, create, dir } = setUp({ store });
  const planted = Object.entries(files).map(([name, data]) => [`outputs/${name}`, data]);
  const ws = await create({ outputs: { '**': {} }, ...manifest }, Object.fromEntries(planted));
  const { artifacts } = await ws.deliver();
  await ws.close();
  const refs = Object.fromEntries(artifacts.map(({ name, ref }) => [name, ref]));
  return { workspaces, dir, id: ws.id, artifacts, refs };
}

export function downloads(openStore) {
  test('a range is what Buffer.subarray gives, with its end included', async () => {
    const files = {
      video: VIDEO,
      even: VIDEO.subarray(0, 2 * MB),
      note: VIDEO.subarray(0, 9),
      empty: '',
    };
    const { workspaces, refs } = await delivered(await openStore(), files);
    const near = fc.tuple(
      fc.constantFrom(0, 9, MB, 2 * MB, VIDEO.length),
      fc.integer({ min: -1, max: 1 }),
    );
    const position = near.map(([edge, step]) => Math.max(edge + step, 0));
    const names = fc.constantFrom(...Object.keys(files));
    const property = fc.asyncProperty(names, position, position, async (name, a, b) => {
      const [start, end] = [Math.min(a, b), Math.max(a, b)];
      const bytes = Buffer.from(files[name]);
      const part = await workspaces.read(refs[name], { start, end });
      expect(part.equals(bytes.subarray(start, end + 1))).toBe(true);
      const rest = await buffer(workspaces.stream(refs[name], { start }));
      expect(rest.equals(bytes.subarray(start))).toBe(true);
    });
    await fc.assert(property, { seed: 19, numRuns: 50 });
  });

  test('no byte of a damaged block is given, and the other blocks can still be read', async () => {
    const store = await openStore();
    const { workspaces, refs, id } = await delivered(store, { video: VIDEO });
    const key = (await all(store.list(id))).find((each) => each.endsWith('/video'));
    async function replace(bytes) {
      await store.delete([key]);
      await store.put(key, [bytes], { size: bytes.length });
    }
    const codeOf = async (range) =>
      (await failureOf(() => workspaces.read(refs.video, range))).code;

    await replace(Buffer.from(VIDEO).fill('damage', MB + 9, MB + 15));
    expect(await codeOf({ start: MB, end: MB + 10 })).toBe('corrupt');
    expect(await workspaces.read(refs.video, { start: 3 * MB })).toEqual(VIDEO.subarray(3 * MB));
    let given = 0;
    const reading = async () => {
      for await (const chunk of workspaces.stream(refs.video)) given += chunk.length;
    };
    expect((await failureOf(reading)).code).toBe('corrupt');
    expect(given).toBeLessThanOrEqual(MB);
    const serving = () => workspaces.serve(refs.video, request({ range: `bytes=${MB}-` }));
    expect((await failureOf(serving)).code).toBe('corrupt');

    for (const size of [MB, VIDEO.length - 1]) {
      await replace(VIDEO.subarray(0, size));
      expect(await codeOf({ start: 3 * MB })).toBe('corrupt');
    }
    await replace(Buffer.concat([VIDEO, Buffer.from('more')]));
    expect(await codeOf()).toBe('corrupt');
  });

  test('serve gives a file whole or in part, then 404 once its run is removed', async () => {
    const { workspaces, refs, id } = await delivered(await openStore(), { video: VIDEO });
    const whole = await workspaces.serve(refs.video, request());
    expect([whole.status, whole.headers.get('content-length')]).toEqual([200, `${VIDEO.length}`]);
    expect(VIDEO.equals(await buffer(whole.body))).toBe(true);
    const tail = await workspaces.serve(refs.video, request({ range: 'bytes=-100' }));
    expect([tail.status, await buffer(tail.body)]).toEqual([206, VIDEO.subarray(-100)]);
    await workspaces.remove(id);
    expect((await workspaces.serve(refs.video, request())).status).toBe(404);
  });

  test('serve gives 410 for a file that has expired, even when nothing of its run is left', async () => {
    const store = await openStore();
    const { workspaces, refs } = await delivered(store, { a: 'A' }, { retain: 1 });
    await sleep(5);
    expect((await workspaces.serve(refs.a, request())).status).toBe(410);
    await workspaces.reap(inDays(2));
    expect((await workspaces.serve(refs.a, request())).status).toBe(410);
  });
}
