ROOTGUARD_TESTS=all npx vitest run test/files/stress.ci.test.js
