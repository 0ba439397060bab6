// Ways in which a stand-in for node:fs can differ that real programs notice.
import { expect, test } from 'vitest';
import { isWindows } from '../support/platform.js';
import { failureOf, setUp } from '../support/scratch.js';

test.skipIf(isWindows)(
  'a call that Node answers at once still settles, and its handle closes',
  async () => {
    const handle = await setUp({ a: 'text' }).fs.promises.open('a');
    const calls = [handle.stat({ signal: AbortSignal.abort() }), handle.readv([])];
    expect(await Promise.allSettled(calls)).toHaveLength(2);
    await handle.close();
    expect(handle.fd).toBe(-1);
  },
);

test.skipIf(isWindows)(
  'throwIfNoEntry hides a missing entry, but not that lstat met a file',
  async () => {
    const { fs } = setUp({ file: '' });
    const options = { throwIfNoEntry: false };
    expect([fs.lstatSync('none', options), fs.statSync('', options)]).toEqual([
      undefined,
      undefined,
    ]);
    expect(await failureOf(() => fs.lstatSync('file/x', options))).toMatchObject({
      code: 'ENOTDIR',
    });
  },
);

test("an error's stack reaches the caller, from deep in a copy and across an await", async () => {
  const { fs } = setUp({ 'from/a/b/c': '', 'to/a/b/c': {} });
  const copier = () => fs.cpSync('from', 'to', { recursive: true });
  const looker = async () => void (await fs.promises.stat('none'));
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 4;
  const errors = [await failureOf(copier), await failureOf(looker)];
  Error.stackTraceLimit = stackTraceLimit;
  expect(errors[0].stack).toContain('copier');
  expect(errors[1].stack).toMatch(/^Error: ENOENT.*looker/s);
});

test('a handle still closes after a stream has refused its options', async () => {
  const handle = await setUp({ file: 'a' }).fs.promises.open('file');
  expect(() => handle.createReadStream({ start: 'x' })).toThrow(/"start"/);
  await handle.close();
  expect(handle.fd).toBe(-1);
});
