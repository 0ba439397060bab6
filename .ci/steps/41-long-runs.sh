# The races, the property tests and the trees at their full size.
export ROOTGUARD_TESTS=all ROOTGUARD_RACE_ROUNDS=5000 ROOTGUARD_PROPERTY_RUNS=2000 ROOTGUARD_WORKERS=500
# One file at a time, so that a race has both cores.
npx vitest run test/race --maxWorkers 1
npx vitest run test/native/lifetime test/tree test/fs/same-as-node test/guard/rules-hold
