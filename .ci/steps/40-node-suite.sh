.ci/fetch-node-tests.sh
ROOTGUARD_TESTS=all npx vitest run test/node-suite --maxConcurrency 3
