import { randomUUID } from 'node:crypto';
import { availableParallelism } from 'node:os';

const { ROOTGUARD_RESULTS, ROOTGUARD_TESTS } = process.env;
const report = ['json', { outputFile: `${ROOTGUARD_RESULTS}/${randomUUID()}.json` }];

/** @type {import('vitest/config').ViteUserConfig} */
export default {
  test: {
    // Files named *.ci.test.js are slow or need root, a server or a download. CI's steps name them.
    include: ['test/**/*.test.js'],
    exclude: ROOTGUARD_TESTS === 'all' ? [] : ['test/**/*.ci.test.js'],
    // Many tests wait for a sync or a process, which leaves room for one more.
    maxWorkers: availableParallelism() + 1,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 10_000 } },
    reporters: ROOTGUARD_RESULTS ? ['default', report] : ['default'],
    // Tests load the built package as its users do.
    server: { deps: { external: [/\/dist\//] } },
  },
};
