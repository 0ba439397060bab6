# The shipped binaries: fresh, and with the right imports. Also Windows' reparse points.
.ci/debian.sh llvm-19
ROOTGUARD_TESTS=all npx vitest run test/platforms/*.ci.test.js
