[ -x .cache/seaweedfs/bin/weed ] || micromamba create -y -q -p "$PWD/.cache/seaweedfs" -c conda-forge seaweedfs
ROOTGUARD_TESTS=all npx vitest run test/store/s3.ci.test.js
