.ci/debian.sh xfsprogs btrfs-progs
ROOTGUARD_HISTORY_KILLS=30 ROOTGUARD_HISTORY_RUNS=15 ROOTGUARD_TESTS=all npx vitest run test/workspace/history.ci.test.js
