// Node's own test/parallel/test-fs-* files, run on root.fs. .ci/fetch-node-tests.sh gets them.
import { describe, test } from 'vitest';
import { KNOWN_DIFFERENCES } from './known-differences.js';
import { runFile, testFiles } from './run-file.js';

describe.concurrent('on root.fs,', () => {
  test.for(testFiles().filter((name) => !KNOWN_DIFFERENCES[name]))(
    '%s passes',
    { retry: 1 },
    async (name, { expect, skip }) => {
      const { passed, skipped, output } = await runFile(name);
      expect(passed, output).toBe(true);
      skip(skipped, output);
    },
  );

  test.for(Object.entries(KNOWN_DIFFERENCES))(
    '%s fails for its known reason',
    async ([name, { shows }], { expect }) => {
      expect(await runFile(name)).toMatchObject({
        passed: false,
        output: expect.stringMatching(shows),
      });
    },
  );
});
