import nodeFs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { openRoot } from 'rootguard';
import { expect, test } from 'vitest';
import { CALLS, NAMES, paths, perform, sequences, trees } from '../support/operations.js';
import { hasSymlinks, isLinux } from '../support/platform.js';
import { plant, scratch, snapshot } from '../support/scratch.js';

const RUNS = Number(process.env.ROOTGUARD_PROPERTY_RUNS ?? 300);
const SEED = Number(process.env.ROOTGUARD_SEED ?? 2027);

/**
 * Node's recursive rm and mkdir are JavaScript or C++ loops over spelt paths, whose answers to
 * dots and trailing slashes differ between its own forms and versions.
 */
function isUnsettled({ call, first }) {
  return /^(rm( -r)?|mkdir -p)$/.test(call) && /(^|\/)\.\.?(\/|$)|\/$/.test(first);
}

test.skipIf(!hasSymlinks || !isLinux)(
  'random calls on trees full of links give what node:fs gives',
  { timeout: 600_000 },
  async () => {
    const top = scratch(process.env.ROOTGUARD_TEST_DIR ?? '/dev/shm');
    const [ours, theirs] = [join(top, 'ours/root'), join(top, 'theirs/root')];
    const tally = { values: 0, errors: 0, refusals: 0 };
    const property = fc.asyncProperty(
      trees(NAMES),
      sequences(CALLS, paths(NAMES)),
      async (tree, steps) => {
        for (const dir of [ours, theirs]) {
          nodeFs.rmSync(dir, { recursive: true, force: true });
          plant(dir, { '.': {}, ...tree });
        }
        const root = openRoot(ours, { hardLinks: 'allow' });
        for (const step of steps.filter((each) => !isUnsettled(each))) {
          const got = await perform(root.fs, CALLS, step);
          // node:fs would really go outside, so it sits such a step out. The trees must still agree.
          if (got.reason === 'outside') {
            tally.refusals++;
            continue;
          }
          const sparesDest = step.call.startsWith('copyFile') && got.code === 'EISDIR';
          // Node deletes the destination when the source is a directory. We leave it.
          if (sparesDest && nodeFs.statSync(`${theirs}/${step.first}`).isDirectory()) continue;
          const wanted = await perform(nodeFs, CALLS, step, (path) => `${theirs}/${path}`);
          if (step.call === 'realpath' && wanted.value)
            wanted.value = wanted.value.replace(theirs, ours);
          // For a link that leads nowhere, the forms of Node's recursive mkdir disagree on the code.
          // Kernels differ on which of two faults a rename with a trailing slash reports.
          const isLoose =
            step.call === 'mkdir -p' ||
            (step.call === 'rename' && /\/\.?( |$)/.test(`${step.first} ${step.second}`));
          if (isLoose && got.code && wanted.code) wanted.code = got.code;
          expect({ step, ...got }).toEqual({ step, ...wanted });
          tally[got.code ? 'errors' : 'values']++;
        }
        root.close();
        expect(snapshot(ours)).toEqual(snapshot(theirs));
      },
    );
    await fc.assert(property, { seed: SEED, numRuns: RUNS });
    expect(tally.values).toBeGreaterThan(RUNS * 2);
    expect(tally.errors).toBeGreaterThan(RUNS * 2);
    expect(tally.refusals).toBeLessThan(tally.errors);
  },
);
