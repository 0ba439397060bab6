.ci/debian.sh chromium curl
ROOTGUARD_TESTS=all npx vitest run test/web-service/clients.ci.test.js
