# The property tests on repositories at a larger size, and git's oldest and newest supported releases.
source scripts/cache.sh
ROOTGUARD_GIT_RUNS=30 ROOTGUARD_FAULT_RUNS=20 npx vitest run test/repositories/{same-as-git,faults}.test.js
for version in 2.34 2.56; do
  PATH=$(from_conda "git-$version" "git=$version")/bin:$PATH npx vitest run test/repositories/{copy,merge}.test.js
done
