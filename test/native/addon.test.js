// The addon's own invariant, which holds whatever TypeScript asks of it.
import load from 'node-gyp-build';
import { expect, test } from 'vitest';
import { Flag, Op, Stop } from '../../src/native/table.ts';
import { setUp } from '../support/scratch.js';

const addon = load('.');

test.each([0, Flag.Walk])(
  'no operation takes "..", an absolute path or a trailing slash (flags %i)',
  (flags) => {
    const { dir, outside } = setUp({ 'a/b': '' });
    const root = addon.run(Op.openRoot, undefined, dir, flags);
    const unclean = ['..', '../outside', 'a/../..', `/${outside}`, 'a/', 'a//b', './a', 'a\0b'];
    for (const operation of Object.values(Op).filter(
      (each) => each >= Op.readFile || each === Op.open,
    )) {
      const requests = unclean.flatMap((path) => [
        [operation, root, path, Flag.Read],
        [operation, root, 'a/b', Flag.Read, 0, 0, root, path],
      ]);
      const results = [
        ...requests.map((request) => addon.run(...request)),
        ...addon.runBatch(requests, false),
      ];
      expect(new Set(results)).toEqual(new Set([Stop.Unclean]));
    }
    addon.run(Op.close, root);
  },
);

test.each([0, Flag.Walk])(
  'a link is reported with its place and its text, never followed (flags %i)',
  (flags) => {
    const { dir } = setUp({ 'a/link': { link: '../b' }, 'b/c/d': 'D' });
    const root = addon.run(Op.openRoot, undefined, dir, flags);
    expect(addon.run(Op.readFile, root, 'a/link/c/d', 0, 100)).toEqual([2, '../b', 0]);
    expect(addon.run(Op.stat, root, 'a/link')).toEqual([0, '../b', 0]);
    expect(addon.run(Op.stat, root, `a/link${'/x'.repeat(30)}`)).toEqual([30, '../b', 0]);
    expect(addon.run(Op.rename, root, 'b/c/d', 0, 0, 0, root, 'a/link/e')).toEqual([1, '../b', 1]);
    addon.run(Op.close, root);
    expect(addon.run(Op.stat, root, 'a')).toBe(Stop.Closed);
  },
);
