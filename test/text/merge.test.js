import { spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hasConflictMarkers, mergeLines } from '../../src/text/merge.ts';
import { hasGit } from '../support/platform.js';
import { plant, scratch } from '../support/scratch.js';

const labels = { ours: 'agent', theirs: 'source é' };
const bytes = (text) => Buffer.from(text, 'latin1');
const merge = (...texts) => mergeLines(...texts.map(bytes), labels);

function mergedByGit(cwd, [base, ours, theirs]) {
  plant(cwd, { base: bytes(base), ours: bytes(ours), theirs: bytes(theirs) });
  const names = ['-L', labels.ours, '-L', 'base', '-L', labels.theirs, 'ours', 'base', 'theirs'];
  const { stdout, status } = spawnSync('git', ['merge-file', '-p', ...names], { cwd });
  return [stdout.toString('latin1'), status];
}

test.skipIf(!hasGit)(
  'a merge gives the bytes and the number of conflicts that git merge-file gives',
  () => {
    const cwd = scratch();
    // What each side does with each line. No line repeats, so there is only one shortest diff.
    const fate = fc.constantFrom(...'........dcCiI');
    const texts = fc
      .tuple(
        fc.array(fc.tuple(fate, fate), { maxLength: 25, size: 'max' }),
        fc.constantFrom('\n', '\r\n'),
        fc.tuple(fc.boolean(), fc.boolean(), fc.boolean()),
      )
      .map(([fates, ending, isCut]) =>
        [-1, 0, 1].map((side) => {
          const lines = fates.flatMap((pair, i) => {
            const [kept, own, shared] = [`l\xe9 ${i}`, `side ${side} ${i}`, `both ${i}`];
            const made = { d: [], c: [own], C: [shared], i: [own, kept], I: [shared, kept] };
            return made[pair[side]] ?? [kept];
          });
          return lines.join(ending) + (lines.length === 0 || isCut[side + 1] ? '' : ending);
        }),
      );
    const seen = { clean: 0, conflicting: 0 };
    const property = fc.property(texts, (three) => {
      const { merged, conflicts } = merge(...three);
      expect([merged.toString('latin1'), conflicts]).toEqual(mergedByGit(cwd, three));
      expect(hasConflictMarkers(merged, labels)).toBe(conflicts > 0);
      seen[conflicts > 0 ? 'conflicting' : 'clean']++;
    });
    fc.assert(property, { seed: 12, numRuns: Number(process.env.ROOTGUARD_RUNS ?? 150) });
    expect(Math.min(seen.clean, seen.conflicting)).toBeGreaterThan(10);
  },
);

test('the same insertion among repeated lines is made once', () => {
  const base = 'top\n1\n2\n3\na\n}\n\nb\n}\n\nend\n';
  const ours = base.replace('b\n}\n\n', 'b\n}\n\nc\n}\n\n');
  const theirs = ours.replace('top', 'TOP');
  expect(merge(base, `${ours}more\n`, theirs)).toEqual({
    merged: bytes(`${theirs}more\n`),
    conflicts: 0,
  });
});

test('binary and huge contents are merged only if one side left them alone', () => {
  expect(merge('a\0', 'b\0', 'c\0')).toEqual({ unmergeable: 'binary' });
  expect(merge('a\0', 'a\0', 'c\0').merged).toEqual(bytes('c\0'));
  expect(merge('\n'.repeat(1_000_001), 'b', 'c')).toEqual({ unmergeable: 'too_large' });
});

test.each([
  ['a\n<<<<<<< agent\r\nb', true],
  ['\ufeff<<<<<<< agent\n', true],
  ['a\n>>>>>>> source é', true],
  ['<<<<<<< HEAD\n=======\n>>>>>>> main\n', false],
  ['quoted: <<<<<<< agent\n<<<<<<< agents\n', false],
])('conflict markers in %j: %s', (text, expected) => {
  expect(hasConflictMarkers(Buffer.from(text), labels)).toBe(expected);
});
