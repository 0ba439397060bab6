.ci/debian.sh zip
ROOTGUARD_TESTS=all npx vitest run test/archive/large.ci.test.js
