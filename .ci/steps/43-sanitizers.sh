# The suite with the addon built under ASan and UBSan. Node starts slowly under them, so only the
# layers that call the addon are tested, unless ROOTGUARD_SANITIZE=all.
prebuild=$(mktemp -d)
trap 'rm -rf "$prebuild"' EXIT
mkdir -p "$prebuild/build/Release"
g++ -std=c++20 -O1 -g -shared -fPIC -fsanitize=address,undefined -fno-sanitize-recover=all \
  -DNAPI_VERSION=8 -DNAPI_DISABLE_CPP_EXCEPTIONS -Inative -Inode_modules/node-addon-api \
  -I"$(dirname "$(command -v node)")/../include/node" \
  native/*.cc native/posix/*.cc -o "$prebuild/build/Release/rootguard.node"

# node-gyp-build looks here first. Node itself leaves memory to the system at exit.
export ROOTGUARD_PREBUILD=$prebuild ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"
export LD_PRELOAD
node -e "require('./').openRoot('.'); require('assert').match(fs.readFileSync('/proc/self/maps', 'utf8'), /libubsan/)"
if [ "${ROOTGUARD_SANITIZE:-}" = all ]; then
  npx vitest run
else
  npx vitest run test/{archive,files,fs,guard,native,race,tools,tree}/ test/workspace/{pin,checkpoint,deliver,disks}.test
fi
