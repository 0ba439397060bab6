import { expect, test } from 'vitest';
import { arena, fingerprint, race } from '../race/race.js';
import { isWindows } from '../support/platform.js';
import { file, tar } from './builders.js';

const ROUNDS = 300;
const overwrite = true;

test.skipIf(isWindows).each([
  [
    'extracting into it',
    (root) => root.extract(tar([file('f'), file('new/g')]), 'd', { overwrite }),
  ],
  [
    'editing beneath it',
    (root) => root.edit('d/f', [{ oldText: 'd', newText: 'd!' }], { durable: false }),
  ],
])('%s never follows a directory that is being swapped for a link', async (name, run) => {
  const place = await arena();
  const counts = await race(place, name, { run: (_, __, root) => run(root) }, ROUNDS);
  expect(fingerprint(place.outside)).toEqual(place.before);
  expect(Math.min(counts.succeeded, counts.refused)).toBeGreaterThanOrEqual(ROUNDS / 50);
});
