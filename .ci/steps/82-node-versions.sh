# The shipped binary on each Node, under the tests that depend most on Node's version.
quick=(test/native/addon.test.js test/guard/paths.test.js test/fs/{members,descriptors}.test.js test/files/write.test.js)
PREBUILDS_ONLY=1 npx vitest run "${quick[@]}"
for version in 22 24 26; do scripts/run-on/node.sh $version "${quick[@]}" test/workspace/commands.test.js; done
