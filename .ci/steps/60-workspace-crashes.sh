ROOTGUARD_TESTS=all npx vitest run test/workspace/crashes.ci.test.js
