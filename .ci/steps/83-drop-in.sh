# root.fs against each Node's own fs with wrong and odd arguments, and the published types.
export ROOTGUARD_TESTS=all
npx vitest run test/fs/{odd-arguments,types}.ci.test.js
for version in 22 24; do scripts/run-on/node.sh $version test/fs/odd-arguments.ci.test.js; done
scripts/run-on/node.sh 26 test/fs/{odd-arguments.ci,same-as-node,glob,mishaps}.test.js
