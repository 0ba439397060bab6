.ci/debian.sh zip unzip xz-utils bzip2 zstd binutils
.ci/fetch-archives.sh
ROOTGUARD_TESTS=all npx vitest run test/archive/{compressions,corpus}.ci.test.js
