import { expect, test } from 'vitest';
import { isLinux } from '../support/platform.js';
import { failureOf, refused, setUp, snapshot } from '../support/scratch.js';
import { CHANGES } from './writers.js';

const SHOT = 'Shot 9.15\u202fAM.png';

test.each([
  ['Shot 9.15 AM.png', SHOT],
  ["Ann's files/a b", 'Ann\u2019s files/a\u00a0b'],
  // Other systems' disks take these two for the same name by themselves.
  ...(isLinux ? [['r\u00e9sum\u00e9.txt', 're\u0301sume\u0301.txt']] : []),
])('%s finds its one look-alike', async (typed, exact) => {
  const { root, dir } = setUp({ [exact]: 'old' });
  expect(await root.read(typed, 'utf8')).toMatchObject({ data: 'old', path: exact });
  const { version, path } = await CHANGES.edit(root, typed);
  expect(path).toBe(exact);
  await root.write(typed, 'newer', { ifVersion: version });
  expect(snapshot(dir)[exact]).toBe('newer');
  expect(() => root.fs.readFileSync(typed)).toThrow(/^ENOENT/);
});

test('an exact name wins', async () => {
  const { root } = setUp({ [SHOT]: 'narrow', 'Shot 9.15 AM.png': 'plain' });
  expect(await root.read('Shot 9.15 AM.png', 'utf8')).toEqual({
    data: 'plain',
    version: expect.any(String),
  });
});

test('two look-alikes are named, and never chosen between', async () => {
  const lookAlikes = ['a\u00a0b', 'a\u202fb'];
  const { root } = setUp(Object.fromEntries(lookAlikes.map((name) => [name, ''])));
  const error = await failureOf(() => root.read('a b'));
  expect(error).toMatchObject({ code: 'ENOENT', path: 'a b', lookAlikes });
  expect(error.message).toContain('a\\u202fb');
});

test('the rules hold for a look-alike', async () => {
  const tree = { [SHOT]: 'old', 'a\u00a0b': 'old' };
  const { root } = setUp(tree, { deny: [SHOT], readOnly: ['a\u00a0b'] });
  const error = await failureOf(() => root.read('Shot 9.15 AM.png'));
  expect(error.message).toBe("ENOENT: no such file or directory, open 'Shot 9.15 AM.png'");
  await expect(CHANGES.edit(root, 'a b')).rejects.toMatchObject(refused('read_only'));
});
