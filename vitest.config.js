import { randomUUID } from 'node:crypto';
import { defineConfig } from 'vitest/config';

const { ROOTGUARD_RESULTS, ROOTGUARD_TESTS } = process.env;
const report = ['json', { outputFile: `${ROOTGUARD_RESULTS}/${randomUUID()}.json` }];

export default defineConfig({
  test: {
    // Files named *.ci.test.js are slow or need root, a server or a download. CI's steps name them.
    include: ['test/**/*.test.js'],
    exclude: ROOTGUARD_TESTS === 'all' ? [] : ['test/**/*.ci.test.js'],
    maxWorkers: '100%',
    testTimeout: 60_000,
    reporters: ROOTGUARD_RESULTS ? ['default', report] : ['default'],
    // Tests load the built package as its users do.
    server: { deps: { external: [/\/dist\//] } },
  },
});
