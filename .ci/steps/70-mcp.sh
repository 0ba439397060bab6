ROOTGUARD_TESTS=all npx vitest run test/mcp/large-tree.ci.test.js
