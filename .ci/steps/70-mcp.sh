ROOTGUARD_TESTS=all npx vitest run test/mcp/extremes.ci.test.js
