import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { plant, scratch } from '../support/scratch.js';

const LINT = join(import.meta.dirname, '../../scripts/lint-layers.js');

test.each([
  ['tree/a.ts', "import { Op } from '../native/table.js';", /^$/],
  ['store/a.ts', "import { Op } from '../native/table.js';", /use a call from guard/],
  ['store/a.ts', 'yield [23, guard.handle, name];', /reaches the addon/],
  ['guard/a.ts', "await import('../tree/walk.js');", /higher layer/],
  ['misc/a.ts', '', /no layer/],
])('the lint of layers on %s with %j', (path, text, said) => {
  const { stderr, status } = spawnSync(process.execPath, [
    LINT,
    plant(scratch(), { [path]: text }),
  ]);
  expect(String(stderr)).toMatch(said);
  expect(status).toBe(stderr.length > 0 ? 1 : 0);
});
