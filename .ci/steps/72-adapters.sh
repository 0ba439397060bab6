# The adapters and their examples, in a project of their own that has the frameworks and the packed
# package. Some of the frameworks need a newer Node.
source scripts/cache.sh
use_node 24
PATH=$PWD/node_modules/.bin:$PATH
project=$cache/adapters
mkdir -p "$project"
rm -rf "$project"/{src,test,examples,docs}
cp -r --parents src/adapters src/files/media.ts test/{adapters,support} examples docs vitest.config.js "$project"
cp test/adapters/project/* "$project"
cp tsconfig.json "$project/tsconfig.base.json"
tarball=$project/$(npm pack --silent --ignore-scripts --pack-destination "$project")
cd "$project"
npm ci --ignore-scripts --no-audit --loglevel error
npm install --no-save --ignore-scripts --no-audit --loglevel error "$tarball"
tsc --noEmit
ROOTGUARD_TESTS=all vitest run test/adapters
