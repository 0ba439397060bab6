import { join } from 'node:path';
import { expect, test } from 'vitest';
import { failureOf, snapshot } from '../support/scratch.js';
import { setUp } from '../workspace/set-up.js';
import { file, zip } from './builders.js';

const UBER = Buffer.from('81626572', 'hex');

test("an input's extract takes unsafe and encoding, also when it is repinned", async () => {
  const extract = { unsafe: 'skip', encoding: 'cp437' };
  const data = zip([file(UBER, 'one'), file('../x')]);
  const ws = await setUp().create({ inputs: { upload: { data, extract } } });
  expect(snapshot(join(ws.path, 'inputs/upload'))).toEqual({ über: 'one' });
  expect(ws.manifest.inputs.upload.skipped).toEqual(['../x']);

  await ws.repin('upload', { data: zip([file(UBER, 'two'), file('/y')]) });
  expect(snapshot(join(ws.path, 'inputs/upload'))).toEqual({ über: 'two' });
  expect(ws.manifest.inputs.upload.skipped).toEqual(['/y']);
});

test.each([
  [{ unsafe: true }, /inputs\.upload\.extract\.unsafe/],
  [{ encodin: 'gbk' }, /Did you mean "encoding"/],
  ['skip', /an object with any of: unsafe, encoding/],
])('extract: %j is invalid_manifest', async (extract, message) => {
  const creating = () => setUp().create({ inputs: { upload: { data: zip([]), extract } } });
  expect(await failureOf(creating)).toMatchObject({
    code: 'invalid_manifest',
    message: expect.stringMatching(message),
  });
});
